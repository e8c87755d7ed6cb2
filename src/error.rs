//! The one error type: a kind, a cause in words, and what to try.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, and what the user can do about it.
///
/// After any error but [`ErrorKind::DeviceLost`] and [`ErrorKind::Closed`], later calls work.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

/// The class of an [`Error`], for a caller to match.
// `ffi/mgpu.h` numbers them in this order, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A handle, pointer, size or other argument is wrong.
    InvalidArgument,
    /// A module is damaged, or in a format that the library does not take.
    InvalidModule,
    /// The driver's compiler refused a module.
    BuildFailed,
    /// The request is sound, but this device or driver cannot serve it.
    Unsupported,
    OutOfMemory,
    /// A kernel or the host touched memory that it must not.
    MemoryFault,
    /// No driver or device was found that fits the settings.
    NoDevice,
    /// The device has stopped, and no later call on it will work.
    DeviceLost,
    /// The driver failed in a way that the library does not know.
    Driver,
    /// An `MGPU_*` variable has a bad value.
    Setting,
    /// A file or folder cannot be used.
    Io,
    /// The process is exiting, or is a forked child.
    Closed,
    /// A bug in the library.
    Internal,
}

#[derive(Clone, Debug)]
struct Details {
    kind: ErrorKind,
    cause: String,
    advice: String,
    may_retry: bool,
    device: Option<String>,
}

impl Error {
    /// An error of the kind [`ErrorKind::InvalidArgument`].
    #[cold]
    pub(crate) fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self::of(ErrorKind::InvalidArgument, cause, advice)
    }

    #[cold]
    pub(crate) fn of(kind: ErrorKind, cause: impl Into<String>, advice: impl Into<String>) -> Self {
        let (cause, advice) = (cause.into(), advice.into());
        let may_retry = kind == ErrorKind::OutOfMemory;
        Self(Box::new(Details { kind, cause, advice, may_retry, device: None }))
    }

    /// A driver call failed in a way that our own checks did not foresee.
    #[cold]
    pub(crate) fn driver(cause: impl Into<String>) -> Self {
        let advice =
            "run with MGPU_LOG=1 to see the calls, and with MGPU_CHECK=1 to find memory faults";
        Self::of(ErrorKind::Driver, cause, advice)
    }

    #[cold]
    pub(crate) fn device_lost(cause: impl Into<String>) -> Self {
        let advice =
            "a kernel probably faulted or ran too long: see dmesg, and run with MGPU_CHECK=1";
        Self::of(ErrorKind::DeviceLost, cause, advice)
    }

    /// The runtime answers this kind of failure by releasing memory and trying again.
    #[cold]
    pub(crate) fn out_of_memory(cause: impl Into<String>) -> Self {
        Self::of(ErrorKind::OutOfMemory, cause, "free blocks sooner, or work on smaller pieces")
    }

    /// For a failure after a command was submitted, which a retry would run twice.
    #[cold]
    pub(crate) fn past_retrying(mut self) -> Self {
        self.0.may_retry = false;
        self
    }

    /// Whether the same step may succeed once memory has been released.
    pub(crate) fn is_worth_retrying(&self) -> bool {
        self.0.may_retry
    }

    /// For a caller that knows better what a failure below it means.
    #[cold]
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Puts `context` in front of the cause.
    #[cold]
    pub(crate) fn context(mut self, context: impl fmt::Display) -> Self {
        self.0.cause = format!("{context}: {}", self.0.cause);
        self
    }

    /// Names the device, unless an inner caller already has.
    #[cold]
    pub(crate) fn on(mut self, device: impl fmt::Display) -> Self {
        self.0.device.get_or_insert_with(|| device.to_string());
        self
    }

    pub(crate) fn device(&self) -> Option<&str> {
        self.0.device.as_deref()
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What to try next.
    pub fn advice(&self) -> &str {
        &self.0.advice
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Error {}

/// Writes to stderr in one piece, so that threads do not interleave. A closed stderr is no error.
pub(crate) fn print_to_stderr(text: &str) {
    use std::io::Write;
    let _ = std::io::stderr().write_all(text.as_bytes());
}
