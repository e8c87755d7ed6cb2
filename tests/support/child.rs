//! Starts a case's process and judges how it ended.

use std::fs::File;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use super::{CASE_VARIABLE, Mgpu, Target};

/// A child that hangs is ended by `SIGALRM` after this long.
const TIME_LIMIT_SECONDS: u32 = 300;
/// Every child prints this through C's buffered stdout before its case.
const FIRST_LINE: &std::ffi::CStr = c"earlier output";

pub struct Child {
    pub target: Target,
    case: String,
    variables: Vec<(String, String)>,
    scratch: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Outcome {
    pub status: ExitStatus,
    /// Without the line that every child starts with.
    pub stdout: String,
    pub stderr: String,
}

/// The child's side.
pub fn serve(body: &dyn Fn(&Mgpu)) {
    // SAFETY: both calls have no precondition beyond a C string.
    unsafe {
        libc::alarm(TIME_LIMIT_SECONDS);
        libc::puts(FIRST_LINE.as_ptr());
    }
    // A failed assertion must not wait, at exit, for a kernel that the case was to release.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        // SAFETY: as above.
        unsafe {
            libc::fflush(std::ptr::null_mut());
            libc::_exit(101)
        }
    }));
    body(Mgpu::get());
}

impl Child {
    pub(super) fn new(target: Target, case: &str, variables: Vec<(String, String)>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { target, case: case.to_owned(), variables, scratch }
    }

    /// A folder of this test's own, in which the child runs.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    /// The child's command, which sees none of the user's settings.
    pub fn command(&self) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        for (name, _) in std::env::vars() {
            let is_setting =
                name.starts_with("MGPU_") && !["MGPU_LIBRARY", "MGPU_SYCL_ROOT"].contains(&&*name);
            if is_setting || name.starts_with("STRICT_") || name == "ONEAPI_DEVICE_SELECTOR" {
                command.env_remove(name);
            }
        }
        let shared_cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("module-cache");
        command
            .env(CASE_VARIABLE, &self.case)
            .env("MGPU_CACHE_DIR", shared_cache)
            .envs(self.target.variables())
            .envs(self.variables.iter().cloned())
            .current_dir(self.scratch())
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self) -> Outcome {
        Outcome::of(&mut self.command())
    }

    pub fn run_with(&self, variables: &[(&str, &str)]) -> Outcome {
        Outcome::of(self.command().envs(variables.iter().copied()))
    }
}

impl Outcome {
    /// Runs a child's command. Whatever else happens, its first line must have arrived.
    pub fn of(command: &mut Command) -> Self {
        // Files, because a pipe would stay open for as long as any grandchild lives.
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let status = command.status().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(read_all);
        let first = format!("{}\n", FIRST_LINE.to_str().unwrap());
        let Some(stdout) = stdout.strip_prefix(&first) else {
            panic!("earlier output was lost; {status}\nstdout: {stdout}\nstderr: {stderr}");
        };
        for complaint in ["strict-driver:", "Warning:"] {
            assert!(!stderr.contains(complaint), "{status}\n{stderr}");
        }
        Self { status, stdout: stdout.to_owned(), stderr }
    }

    #[track_caller]
    pub fn assert_success(&self) {
        assert!(self.status.success(), "{}\n{}", self.status, self.stderr);
    }

    /// Success, with nothing printed.
    #[track_caller]
    pub fn assert_clean(&self) {
        self.assert_success();
        assert_eq!((&*self.stdout, &*self.stderr), ("", ""));
    }

    /// Status 1, and one message of the library's that holds each of `words`.
    #[track_caller]
    pub fn assert_error(&self, words: &[&str]) {
        let message = &self.stderr;
        assert_eq!(self.status.code(), Some(1), "{}\n{message}", self.status);
        assert!(message.starts_with("mgpu: "), "{message}");
        assert_eq!(message.matches("\n  try: ").count(), 1, "{message}");
        assert!(!message.contains("internal error"), "{message}");
        for word in words {
            assert!(message.contains(word), "no {word:?} in:\n{message}");
        }
    }
}

fn read_all(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
