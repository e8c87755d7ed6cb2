//! The `STRICT_*` variables, read once.

use std::env;
use std::fs::File;
use std::sync::LazyLock;

use level_zero_sys::*;

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(Settings::read);

pub struct Settings {
    pub devices: usize,
    /// Bytes on each device.
    pub memory: usize,
    /// Native binaries fit only the model that they were built for.
    pub device_id: u32,
    pub peer_access: bool,
    /// Kernels reach any writable host page.
    pub system_usm: bool,
    /// How many polls find work unfinished before it starts.
    pub polls: u32,
    pub failures: Vec<Failure>,
    pub trace: Option<File>,
    without: Vec<Feature>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Feature {
    InitDrivers,
    DefaultContext,
    PageMapping,
    ArgumentSizes,
    RelaxedLimits,
    IpVersion,
    FloatAtomics,
    KernelGroupSize,
    Fp64,
}

const FEATURES: [(&str, Feature); 9] = [
    ("init-drivers", Feature::InitDrivers),
    ("default-context", Feature::DefaultContext),
    ("page-mapping", Feature::PageMapping),
    ("argument-sizes", Feature::ArgumentSizes),
    ("relaxed-limits", Feature::RelaxedLimits),
    ("ip-version", Feature::IpVersion),
    ("float-atomics", Feature::FloatAtomics),
    ("kernel-group-size", Feature::KernelGroupSize),
    ("fp64", Feature::Fp64),
];

const CODES: [(&str, ze_result_t); 5] = [
    ("unknown", ZE_RESULT_ERROR_UNKNOWN),
    ("device-lost", ZE_RESULT_ERROR_DEVICE_LOST),
    ("out-of-device-memory", ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY),
    ("out-of-host-memory", ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY),
    ("unsupported", ZE_RESULT_ERROR_UNSUPPORTED_FEATURE),
];

/// One item of `STRICT_FAIL`: `FUNCTION:N[+][:CODE]`.
pub struct Failure {
    /// `None` counts every call.
    pub function: Option<String>,
    pub calls: std::ops::RangeInclusive<u64>,
    pub code: ze_result_t,
}

impl Failure {
    fn parse(text: &str) -> Self {
        let fields: Vec<_> = text.split(':').collect();
        let (function, call, code) = match fields[..] {
            [function, call] => (function, call, ZE_RESULT_ERROR_UNKNOWN),
            [function, call, code] => (function, call, named("STRICT_FAIL", code, &CODES)),
            _ => violation!("STRICT_FAIL takes FUNCTION:N[+][:CODE], not '{text}'"),
        };
        let first = parse_number("STRICT_FAIL", call.trim_end_matches('+'));
        let last = if call.ends_with('+') { u64::MAX } else { first };
        Self { function: (function != "*").then(|| function.into()), calls: first..=last, code }
    }
}

impl Settings {
    fn read() -> Self {
        let trace = env::var_os("STRICT_TRACE").map(|path| {
            let file = File::options().create(true).append(true).open(path);
            file.unwrap_or_else(|error| violation!("cannot open STRICT_TRACE: {error}"))
        });
        Self {
            devices: number("STRICT_DEVICES", 2) as usize,
            memory: (number("STRICT_MEMORY_MIB", 256) as usize) << 20,
            device_id: number("STRICT_DEVICE_ID", 0x56a0) as u32,
            peer_access: number("STRICT_PEER_ACCESS", 0) != 0,
            system_usm: number("STRICT_SYSTEM_USM", 0) != 0,
            polls: number("STRICT_POLLS", 8) as u32,
            failures: list("STRICT_FAIL", Failure::parse),
            trace,
            without: list("STRICT_WITHOUT", |name| named("STRICT_WITHOUT", name, &FEATURES)),
        }
    }

    pub fn has(&self, feature: Feature) -> bool {
        !self.without.contains(&feature)
    }

    /// The largest block without relaxed limits: Arc A's, or all the memory if that is less.
    pub fn largest_block(&self) -> usize {
        self.memory.min((4 << 30) - 8192)
    }
}

fn parse_number(variable: &str, text: &str) -> u64 {
    text.parse().unwrap_or_else(|_| violation!("{variable} needs a number, not '{text}'"))
}

fn number(variable: &str, default: u64) -> u64 {
    env::var(variable).map_or(default, |text| parse_number(variable, &text))
}

fn list<T>(variable: &str, parse: impl Fn(&str) -> T) -> Vec<T> {
    env::var(variable).unwrap_or_default().split_terminator(',').map(parse).collect()
}

fn named<T: Copy>(variable: &str, name: &str, table: &[(&str, T)]) -> T {
    let Some(&(_, value)) = table.iter().find(|entry| entry.0 == name) else {
        let names: Vec<_> = table.iter().map(|entry| entry.0).collect();
        violation!("{variable} takes {}, not '{name}'", names.join(", "))
    };
    value
}
