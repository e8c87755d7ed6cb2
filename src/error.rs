//! The one error type: a cause in words, and what to try.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why something failed, and what the user can do about it.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    cause: String,
    advice: String,
    out_of_memory: bool,
    device: Option<String>,
}

impl Error {
    #[cold]
    pub(crate) fn new(cause: impl Into<String>, advice: impl Into<String>) -> Self {
        Self(Box::new(Details {
            cause: cause.into(),
            advice: advice.into(),
            out_of_memory: false,
            device: None,
        }))
    }

    /// A driver call failed in a way that our own checks did not foresee.
    #[cold]
    pub(crate) fn driver(cause: impl Into<String>) -> Self {
        Self::new(
            cause,
            "run with MGPU_LOG=1 to see the calls, and with MGPU_CHECK=1 to find memory faults",
        )
    }

    #[cold]
    pub(crate) fn device_lost(cause: impl Into<String>) -> Self {
        Self::new(
            cause,
            "a kernel probably faulted or ran too long: see dmesg, and run with MGPU_CHECK=1",
        )
    }

    /// The runtime answers this kind of failure by releasing memory and trying again.
    #[cold]
    pub(crate) fn out_of_memory(cause: impl Into<String>) -> Self {
        let mut error = Self::new(cause, "free blocks sooner, or work on smaller pieces");
        error.0.out_of_memory = true;
        error
    }

    /// For a failure after a command was submitted, which a retry would run twice.
    #[cold]
    pub(crate) fn past_retrying(mut self) -> Self {
        self.0.out_of_memory = false;
        self
    }

    pub(crate) fn is_out_of_memory(&self) -> bool {
        self.0.out_of_memory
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
