//! Runs cases against the built library, through its C ABI, on every target.
//!
//! An error ends the process, and a back end is chosen once, so each case runs in a child: this
//! same executable, told which case to run.

// Each test executable uses its own part of this.
#![allow(dead_code, unused_imports)]

mod child;
pub mod kernels;
mod library;
mod target;

use std::sync::Arc;

use libtest_mimic::{Arguments, Completion, Trial};

pub use child::{Child, Outcome};
pub use library::{Argument, Handle, Mgpu, NULL, exports};
pub use target::Target;

const CASE_VARIABLE: &str = "MGPU_TEST_CASE";

/// Judges a case, in the parent.
type Judge = Arc<dyn Fn(&Child) + Send + Sync>;

#[derive(Clone)]
pub struct Case {
    name: String,
    body: Arc<dyn Fn(&Mgpu) + Send + Sync>,
    variables: Vec<(String, String)>,
    applies: fn(&Target) -> bool,
    reason_to_skip: fn() -> Option<&'static str>,
    judge: Judge,
}

/// `case!(function)` is a case named after its function.
#[macro_export]
macro_rules! case {
    ($body:ident) => {
        $crate::support::Case::new(stringify!($body), $body)
    };
}

impl Case {
    /// By default the child runs once on every target, and must succeed with nothing on stderr.
    pub fn new(name: &str, body: impl Fn(&Mgpu) + Send + Sync + 'static) -> Self {
        Self {
            name: name.to_owned(),
            body: Arc::new(body),
            variables: Vec::new(),
            applies: |_| true,
            reason_to_skip: || None,
            judge: Arc::new(|child| child.run().assert_clean()),
        }
    }

    /// Tells apart several uses of one body.
    pub fn suffixed(mut self, suffix: &str) -> Self {
        self.name = format!("{}::{suffix}", self.name);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    /// For behaviour that only some targets have.
    pub fn only(mut self, applies: fn(&Target) -> bool) -> Self {
        self.applies = applies;
        self
    }

    /// For what this machine cannot show. The case then counts as ignored, with the reason.
    pub fn skipped_if(mut self, reason_to_skip: fn() -> Option<&'static str>) -> Self {
        self.reason_to_skip = reason_to_skip;
        self
    }

    /// The child must end with the library's error, and each of `words` in it.
    pub fn fails(self, words: &'static [&'static str]) -> Self {
        self.judge(move |child| child.run().assert_error(words))
    }

    /// Runs the child as often, and with what settings, `judge` likes.
    pub fn judge(mut self, judge: impl Fn(&Child) + Send + Sync + 'static) -> Self {
        self.judge = Arc::new(judge);
        self
    }
}

/// The `main` of a test executable with `harness = false`. Cases come in named groups.
pub fn run(groups: Vec<(&str, Vec<Case>)>) {
    let cases = groups.into_iter().flat_map(|(group, cases)| {
        cases.into_iter().map(move |case| Case { name: format!("{group}::{}", case.name), ..case })
    });
    let cases: Vec<_> = cases.collect();
    if let Ok(name) = std::env::var(CASE_VARIABLE) {
        let case = cases.iter().find(|case| case.name == name).expect("an unknown case");
        return child::serve(&*case.body);
    }

    let targets = Target::all();
    let mut trials = Vec::new();
    for case in cases {
        let before = trials.len();
        for target in targets.iter().filter(|target| (case.applies)(target)) {
            let (case, target) = (case.clone(), target.clone());
            trials.push(Trial::ignorable_test(
                format!("{}::{}", case.name, target.name),
                move || {
                    if let Some(reason) = (case.reason_to_skip)() {
                        return Ok(Completion::ignored_with(reason));
                    }
                    (case.judge)(&Child::new(target, &case.name, case.variables));
                    Ok(Completion::Completed)
                },
            ));
        }
        let is_narrowed = targets.len() == 1;
        assert!(is_narrowed || trials.len() > before, "{} applies to no target", case.name);
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
