//! The `MGPU_*` settings, read once.

use std::ffi::{CString, OsString};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use crate::backend::{Backend, DeviceKind};
use crate::error::{Error, ErrorKind, Result};

const DEFAULT_LOCAL_MEMORY: u64 = 32 << 10;

#[derive(Debug, PartialEq)]
pub struct Settings {
    pub device: Option<DeviceRequest>,
    /// `ONEAPI_DEVICE_SELECTOR` is set.
    pub oneapi_selector: bool,
    pub log: bool,
    pub profile: Option<Profile>,
    pub check: bool,
    pub cache_dir: Option<PathBuf>,
    pub build_flags: CString,
    pub force_mirror: bool,
    pub force_shared: bool,
    /// Bytes that a kernel's workgroup attributions share.
    pub local_memory: u64,
    pub emulate: Emulate,
    /// IMEX's variables.
    pub timing: Option<Timing>,
    pub large_registers: bool,
    pub vector_back_end: bool,
}

/// What to do about Xe built-ins that a device lacks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Emulate {
    /// Emulate them, and say so.
    Auto,
    On,
    Off,
}

/// How each launch is repeated to time it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub warmups: u32,
    pub runs: u32,
    pub flushes_cache: bool,
}

/// The parts of `MGPU_DEVICE`; a missing part matches anything.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct DeviceRequest {
    pub backend: Option<Backend>,
    pub kind: Option<DeviceKind>,
    pub index: Option<usize>,
}

#[derive(Debug, PartialEq)]
pub enum Profile {
    Table,
    TableAndTrace(PathBuf),
}

#[inline]
pub fn settings() -> Result<&'static Settings> {
    static SETTINGS: OnceLock<Result<Settings>> = OnceLock::new();
    SETTINGS
        .get_or_init(|| Settings::read(&Variables(&|name| std::env::var_os(name))))
        .as_ref()
        .map_err(Error::clone)
}

/// Read apart from the rest, because it also governs the report of a bad setting.
pub fn abort_on_error() -> bool {
    Variables(&|name| std::env::var_os(name)).abort_on_error().unwrap_or(false)
}

impl Settings {
    /// As with no variable set, which also means no disk cache.
    #[cfg(test)]
    pub fn unset() -> Self {
        Self::read(&Variables(&|_| None)).unwrap()
    }

    fn read(variables: &Variables) -> Result<Self> {
        variables.abort_on_error()?;
        let flags = variables.raw("MGPU_BUILD_FLAGS").unwrap_or_default();
        Ok(Self {
            device: variables.device()?,
            oneapi_selector: variables.word("ONEAPI_DEVICE_SELECTOR").is_some(),
            log: variables.switch("MGPU_LOG")?,
            profile: variables.profile(),
            check: variables.switch("MGPU_CHECK")?,
            cache_dir: variables.cache_dir(),
            // An environment value cannot hold a NUL.
            build_flags: CString::new(flags.into_vec()).unwrap_or_default(),
            force_mirror: variables.choice("MGPU_HOST_REGISTER", "auto", "mirror")?,
            force_shared: variables.choice("MGPU_ALLOC", "auto", "shared")?,
            local_memory: variables.local_memory()?,
            emulate: variables.emulate()?,
            timing: variables.timing()?,
            large_registers: variables.imex_switch("IMEX_ENABLE_LARGE_REG_FILE"),
            vector_back_end: variables.imex_switch("IMEX_USE_IGC_VECTOR_BACK_END"),
        })
    }
}

struct Variables<'a>(&'a dyn Fn(&str) -> Option<OsString>);

impl Variables<'_> {
    fn raw(&self, name: &str) -> Option<OsString> {
        (self.0)(name)
    }

    /// The value in lower case and trimmed. An empty one counts as unset.
    fn word(&self, name: &str) -> Option<String> {
        let word = self.raw(name)?.to_string_lossy().trim().to_lowercase();
        (!word.is_empty()).then_some(word)
    }

    fn bad(&self, name: &str, good: &str) -> Error {
        let value = self.raw(name).unwrap_or_default();
        Error::of(
            ErrorKind::Setting,
            format!("{name}={value:?} is not a valid setting"),
            format!("set {name} to {good}"),
        )
    }

    fn switch(&self, name: &str) -> Result<bool> {
        match self.word(name) {
            None => Ok(false),
            Some(word) => parse_switch(&word)
                .ok_or_else(|| self.bad(name, "1 or 0 (also on/off, true/false, yes/no)")),
        }
    }

    /// Whether the value is `other` rather than `default`.
    fn choice(&self, name: &str, default: &str, other: &str) -> Result<bool> {
        match self.word(name) {
            Some(word) if word == other => Ok(true),
            Some(word) if word != default => Err(self.bad(name, &format!("{default} or {other}"))),
            _ => Ok(false),
        }
    }

    fn abort_on_error(&self) -> Result<bool> {
        self.choice("MGPU_ON_ERROR", "exit", "abort")
    }

    fn device(&self) -> Result<Option<DeviceRequest>> {
        const GOOD: &str = "gpu, cpu, or one of sycl, level_zero and opencl with an optional \
                            :gpu, :cpu or :INDEX";
        self.word("MGPU_DEVICE")
            .map(|word| parse_device(&word).ok_or_else(|| self.bad("MGPU_DEVICE", GOOD)))
            .transpose()
    }

    fn profile(&self) -> Option<Profile> {
        match parse_switch(&self.word("MGPU_PROFILE")?) {
            Some(on) => on.then_some(Profile::Table),
            None => Some(Profile::TableAndTrace(self.raw("MGPU_PROFILE")?.into())),
        }
    }

    fn cache_dir(&self) -> Option<PathBuf> {
        match self.word("MGPU_CACHE_DIR").as_deref() {
            Some("off") => None,
            // Made absolute now, because the program may change its directory.
            Some(_) => std::path::absolute(self.raw("MGPU_CACHE_DIR")?).ok(),
            None => {
                let absolute =
                    |name| Some(PathBuf::from(self.raw(name)?)).filter(|path| path.is_absolute());
                let home_cache = || Some(absolute("HOME")?.join(".cache"));
                let cache = absolute("XDG_CACHE_HOME").or_else(home_cache)?;
                Some(cache.join("mgpu-oneapi"))
            }
        }
    }

    fn emulate(&self) -> Result<Emulate> {
        match self.word("MGPU_EMULATE").filter(|word| word != "auto").map(|it| parse_switch(&it)) {
            None => Ok(Emulate::Auto),
            Some(Some(true)) => Ok(Emulate::On),
            Some(Some(false)) => Ok(Emulate::Off),
            Some(None) => Err(self.bad("MGPU_EMULATE", "auto, on or off")),
        }
    }

    /// IMEX takes any value for "on". So do we, but for the words that mean "off".
    fn imex_switch(&self, name: &str) -> bool {
        self.word(name).is_some_and(|word| parse_switch(&word) != Some(false))
    }

    fn timing(&self) -> Result<Option<Timing>> {
        // As in IMEX, 0 stands for the default.
        let count = |name| match self.word(name).map(|word| word.parse()) {
            None | Some(Ok(0)) => Ok(100),
            Some(Ok(count)) => Ok(count),
            Some(Err(_)) => Err(self.bad(name, "a number of launches")),
        };
        let read = || {
            Ok(Timing {
                warmups: count("IMEX_PROFILING_WARMUPS")?,
                runs: count("IMEX_PROFILING_RUNS")?,
                flushes_cache: self.imex_switch("IMEX_ENABLE_CACHE_FLUSHING"),
            })
        };
        self.imex_switch("IMEX_ENABLE_PROFILING").then(read).transpose()
    }

    fn local_memory(&self) -> Result<u64> {
        const NAME: &str = "MGPU_LOCAL_MEMORY";
        const GOOD: &str = "a positive number of bytes, such as 16384 or 16k";
        self.word(NAME).map_or(Ok(DEFAULT_LOCAL_MEMORY), |word| {
            parse_bytes(&word).ok_or_else(|| self.bad(NAME, GOOD))
        })
    }
}

fn parse_switch(word: &str) -> Option<bool> {
    match word {
        "1" | "on" | "true" | "yes" => Some(true),
        "0" | "off" | "false" | "no" => Some(false),
        _ => None,
    }
}

fn parse_bytes(word: &str) -> Option<u64> {
    let kibibytes = word.strip_suffix('k').or_else(|| word.strip_suffix("kib"));
    let (digits, unit) = kibibytes.map_or((word, 1), |digits| (digits.trim_end(), 1024));
    let bytes = digits.parse::<u64>().ok()?.checked_mul(unit)?;
    (bytes > 0).then_some(bytes)
}

fn parse_device(word: &str) -> Option<DeviceRequest> {
    let kind_named = |word| DeviceKind::ALL.into_iter().find(|kind| kind.name() == word);
    let mut request = DeviceRequest { kind: kind_named(word), ..DeviceRequest::default() };
    if request.kind.is_some() {
        return Some(request);
    }
    let mut parts = word.splitn(2, ':').map(str::trim);
    let name = parts.next()?;
    request.backend = Some(Backend::ALL.into_iter().find(|it| it.name() == name)?);
    if let Some(detail) = parts.next() {
        request.kind = kind_named(detail);
        if request.kind.is_none() {
            request.index = Some(detail.parse().ok()?);
        }
    }
    Some(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(pairs: &[(&str, &str)]) -> Result<Settings> {
        let lookup = |name: &str| Some(pairs.iter().find(|pair| pair.0 == name)?.1.into());
        Settings::read(&Variables(&lookup))
    }

    #[test]
    fn case_and_spaces_are_ignored_except_in_paths_and_flags() {
        let settings = read(&[
            ("MGPU_DEVICE", " Level_Zero : 1 "),
            ("MGPU_ALLOC", "SHARED "),
            ("MGPU_CHECK", " On"),
            ("MGPU_LOCAL_MEMORY", "16 KiB"),
            ("MGPU_PROFILE", "My Trace.json"),
            ("MGPU_BUILD_FLAGS", " -DX "),
        ])
        .unwrap();
        let device = settings.device.unwrap();
        assert_eq!(device.backend, Some(Backend::LevelZero));
        assert_eq!(device.index, Some(1));
        assert!(settings.force_shared && settings.check);
        assert_eq!(settings.local_memory, 16384);
        let trace = Profile::TableAndTrace("My Trace.json".into());
        assert_eq!(settings.profile, Some(trace));
        assert_eq!(settings.build_flags.as_c_str(), c" -DX ");
    }

    #[test]
    fn an_empty_value_is_unset() {
        let empty = read(&[("MGPU_DEVICE", " "), ("MGPU_LOG", ""), ("MGPU_PROFILE", "")]);
        assert_eq!(empty.unwrap(), read(&[]).unwrap());
    }

    #[test]
    fn a_bad_value_lists_the_good_ones() {
        for (name, value, good) in [
            ("MGPU_DEVICE", "cuda", "level_zero"),
            ("MGPU_DEVICE", "sycl:", "level_zero"),
            ("MGPU_DEVICE", "opencl:-1", ":INDEX"),
            ("MGPU_DEVICE", "gpu:0", ":INDEX"),
            ("MGPU_LOG", "2", "1 or 0"),
            ("MGPU_ALLOC", "device", "shared"),
            ("MGPU_HOST_REGISTER", "map", "mirror"),
            ("MGPU_ON_ERROR", "ignore", "abort"),
            ("MGPU_LOCAL_MEMORY", "0", "16k"),
        ] {
            let error = read(&[(name, value)]).unwrap_err();
            assert!(error.to_string().contains(name), "{error}");
            assert!(error.advice().contains(good), "{}", error.advice());
        }
    }

    #[test]
    fn the_cache_follows_xdg() {
        let dir = |pairs| read(pairs).unwrap().cache_dir;
        let home = ("HOME", "/h");
        let (xdg, relative) = ([home, ("XDG_CACHE_HOME", "/x")], [home, ("XDG_CACHE_HOME", "x")]);
        let off = [home, ("MGPU_CACHE_DIR", " OFF ")];
        assert_eq!(dir(&xdg), Some("/x/mgpu-oneapi".into()));
        assert_eq!(dir(&relative), Some("/h/.cache/mgpu-oneapi".into()));
        assert_eq!(dir(&off), None);
        assert_eq!(dir(&[]), None);
    }
}
