//! The module cache on disk.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use crate::modules::{stored_by, storing};
use crate::support::{Case, Child, Outcome, Target};

pub fn cases() -> Vec<Case> {
    let case = |name, judge: fn(&Child)| {
        let body = Case::new(name, |mgpu| {
            let value = std::env::var("VALUE").map_or(1, |it| it.parse().unwrap());
            assert_eq!(stored_by(mgpu, mgpu.load(&storing(value))), value);
        });
        body.judge(judge)
    };
    vec![
        case("a_second_process_builds_nothing", a_second_process_builds_nothing),
        case("content_and_flags_are_in_the_key", content_and_flags_are_in_the_key),
        case("the_device_is_in_the_key", the_device_is_in_the_key).only(Target::is_strict),
        case("a_damaged_entry_costs_a_rebuild", a_damaged_entry_costs_a_rebuild),
        case("an_unusable_folder_costs_a_rebuild", an_unusable_folder_costs_a_rebuild)
            .only(Target::is_opencl_cpu),
        case("the_size_is_bounded", the_size_is_bounded).only(Target::is_opencl_cpu),
        case("a_kill_during_a_write_leaves_no_entry", a_kill_during_a_write)
            .only(Target::is_opencl_cpu),
        case("off_and_the_default_folder", off_and_the_default_folder).only(Target::is_opencl_cpu),
    ]
}

fn folder(child: &Child) -> PathBuf {
    child.scratch().join("a cache")
}

fn files(folder: &Path) -> Vec<PathBuf> {
    fs::read_dir(folder).map_or(Vec::new(), |all| all.map(|it| it.unwrap().path()).collect())
}

/// Runs the child to success, and says whether its module came from the cache.
fn hits(child: &Child, variables: &[(&str, &str)]) -> bool {
    let mut command = child.command();
    command.env("MGPU_CACHE_DIR", folder(child)).env("MGPU_PROFILE", "1");
    let outcome = Outcome::of(command.envs(variables.iter().copied()));
    outcome.assert_success();
    assert!(outcome.stderr.contains("for 1 module(s)"), "{}", outcome.stderr);
    outcome.stderr.contains("1 of them from the disk cache")
}

fn a_second_process_builds_nothing(child: &Child) {
    assert_eq!([hits(child, &[]), hits(child, &[])], [false, true]);
    assert_eq!(files(&folder(child)).len(), 1);
}

fn content_and_flags_are_in_the_key(child: &Child) {
    assert!(!hits(child, &[]));
    assert!(!hits(child, &[("VALUE", "2")]));
    assert!(!hits(child, &[("MGPU_BUILD_FLAGS", "-cl-mad-enable")]));
    assert!(hits(child, &[]));
}

fn the_device_is_in_the_key(child: &Child) {
    assert!(!hits(child, &[]));
    assert!(!hits(child, &[("STRICT_DEVICE_ID", "1234")]));
    assert!(hits(child, &[]));
}

fn a_damaged_entry_costs_a_rebuild(child: &Child) {
    hits(child, &[]);
    let entry = files(&folder(child)).remove(0);
    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    // The last one passes our check, so it is the driver that refuses it.
    let key = blake3::Hash::from_hex(entry.file_stem().unwrap().as_encoded_bytes()).unwrap();
    let refused =
        [blake3::keyed_hash(key.as_bytes(), &[7; 256]).as_bytes(), &[7; 256][..]].concat();
    for damaged in [&[], &whole[..whole.len() / 2], &flipped, &refused] {
        fs::write(&entry, damaged).unwrap();
        assert!(!hits(child, &[]));
    }
    assert!(hits(child, &[]));
}

fn an_unusable_folder_costs_a_rebuild(child: &Child) {
    // Permissions would not stop root.
    for folder in ["/proc/self", "/dev/null/cache"] {
        child.run_with(&[("MGPU_CACHE_DIR", folder)]).assert_clean();
    }
    hits(child, &[]);
    let entry = files(&folder(child)).remove(0);
    fs::remove_file(&entry).and_then(|()| fs::create_dir(&entry)).unwrap();
    assert!(!hits(child, &[]));
    assert_eq!(files(&folder(child)), [entry]);
}

fn the_size_is_bounded(child: &Child) {
    fs::create_dir(folder(child)).unwrap();
    let plant = |name: String, hours_ago: u64| {
        let path = folder(child).join(name);
        let file = File::create(&path).unwrap();
        file.set_len(100 << 20).unwrap();
        file.set_modified(SystemTime::now() - Duration::from_secs(3600 * hours_ago)).unwrap();
        path
    };
    let entries = [1, 2, 3].map(|age| plant(format!("{age:064}.bin"), age));
    let (abandoned, foreign) = (plant("mgpu-partial-x".into(), 1), plant("notes.bin".into(), 9));
    hits(child, &[]);
    assert_eq!(entries.map(|entry| entry.exists()), [true, true, false]);
    assert_eq!([abandoned.exists(), foreign.exists()], [false, true]);
    assert!(hits(child, &[]));
}

fn a_kill_during_a_write(child: &Child) {
    use std::os::unix::process::{CommandExt, ExitStatusExt};
    // Makes sure that the test's own kernel is compiled, before files are limited.
    child.run().assert_clean();
    let mut command = child.command();
    command.env("MGPU_CACHE_DIR", folder(child));
    // Writing past this size raises a signal that kills the process, in the middle of the entry.
    let limit = libc::rlimit { rlim_cur: 100, rlim_max: 100 };
    // SAFETY: `setrlimit` may be called between a fork and an exec.
    unsafe {
        command.pre_exec(move || match libc::setrlimit(libc::RLIMIT_FSIZE, &limit) {
            0 => Ok(()),
            _ => Err(std::io::Error::last_os_error()),
        })
    };
    assert_eq!(command.output().unwrap().status.signal(), Some(libc::SIGXFSZ));
    assert_eq!(files(&folder(child)).len(), 1, "the process died before its write");
    assert_eq!([hits(child, &[]), hits(child, &[])], [false, true]);
}

fn off_and_the_default_folder(child: &Child) {
    let xdg = ("XDG_CACHE_HOME", child.scratch().to_str().unwrap());
    let off = [xdg, ("MGPU_CACHE_DIR", "Off")];
    assert_eq!([hits(child, &off), hits(child, &off)], [false, false]);
    assert!(files(child.scratch()).is_empty());
    hits(child, &[xdg, ("MGPU_CACHE_DIR", "")]);
    assert_eq!(files(&child.scratch().join("mgpu-oneapi")).len(), 1);
}
