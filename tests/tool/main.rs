//! Tests the `mgpu` tool as a user runs it. What it lowers is tested in `spirv-tests/tool`.

mod cache;
mod calling;
mod devices;
mod inspect;
mod lowering_errors;
mod run;
mod scale;
mod verify;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use tempfile::TempDir;

const MGPU: &str = env!("CARGO_BIN_EXE_mgpu");

fn in_repository(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

/// A working folder with a module cache of its own.
struct Scratch(TempDir);

impl Scratch {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    fn command(&self, program: impl AsRef<OsStr>) -> Command {
        // `cargo test` leaves the library it has just built beside the test, not beside the tool.
        let library = env::current_exe().unwrap().with_file_name("libmgpu_oneapi.so");
        let mut command = Command::new(program);
        command
            .current_dir(&self.0)
            .env("MGPU_LIBRARY", library)
            .env("MGPU_DEVICE", "opencl:cpu")
            .env("MGPU_CACHE_DIR", self.path("cache"))
            .stdin(Stdio::null());
        command
    }

    fn mgpu(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(MGPU);
        command.args(arguments);
        command
    }
}

struct Outcome {
    status: Option<i32>,
    stdout: String,
    stderr: String,
}

trait Expect {
    fn outcome(&mut self) -> Outcome;

    /// Gives stdout.
    #[track_caller]
    fn succeeds(&mut self) -> String {
        let outcome = self.outcome();
        assert_eq!(outcome.status, Some(0), "{}{}", outcome.stdout, outcome.stderr);
        outcome.stdout
    }

    #[track_caller]
    fn json(&mut self) -> serde_json::Value {
        serde_json::from_str(&self.succeeds()).unwrap()
    }

    #[track_caller]
    fn fails_with(&mut self, words: &[&str]) {
        let Outcome { status, stderr, .. } = self.outcome();
        assert!(status == Some(1) && stderr.starts_with("mgpu: "), "{status:?}: {stderr}");
        assert_contains(&stderr, words);
    }
}

impl Expect for Command {
    fn outcome(&mut self) -> Outcome {
        let output = self.output().unwrap();
        Outcome {
            status: output.status.code(),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }
}

#[track_caller]
fn assert_contains(text: &str, words: &[&str]) {
    for word in words {
        assert!(text.contains(word), "{word:?} is not in:\n{text}");
    }
}

fn on_path(program: &str) -> PathBuf {
    let folders = env::var_os("PATH").unwrap();
    let mut candidates = env::split_paths(&folders).map(|folder| folder.join(program));
    let found = candidates.find(|path| Path::is_file(path));
    found.unwrap_or_else(|| panic!("{program} is not on PATH: run the tests through ./dev test"))
}
