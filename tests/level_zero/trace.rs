//! Reads the strict driver's record of its calls.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

use crate::support::Case;

pub const VARIABLE: &str = "STRICT_TRACE";

/// How often each function was called.
#[derive(Debug)]
pub struct Calls(pub BTreeMap<String, usize>);

impl Calls {
    fn parse(trace: &str) -> Self {
        let mut counts = BTreeMap::new();
        for (function, _) in trace.lines().filter_map(|line| line.split_once(' ')) {
            *counts.entry(function.to_owned()).or_default() += 1;
        }
        Self(counts)
    }

    pub fn read(path: &Path) -> Self {
        Self::parse(&fs::read_to_string(path).unwrap())
    }

    /// The calls that `body` makes, in the child of a [`traced`] case.
    pub fn during(body: impl FnOnce()) -> Self {
        let read = || fs::read_to_string(env::var_os(VARIABLE).unwrap()).unwrap();
        let before = read().len();
        body();
        Self::parse(&read()[before..])
    }

    pub fn count(&self, function: &str) -> usize {
        self.0.get(function).copied().unwrap_or(0)
    }

    pub fn functions(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

pub fn traced(case: Case) -> Case {
    case.judge(|child| {
        let path = child.scratch().join("trace");
        child.run_with(&[(VARIABLE, path.to_str().unwrap())]).assert_clean();
    })
}
