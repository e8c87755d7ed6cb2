//! Chooses the platform and its default device.

use std::ffi::CStr;
use std::fmt::Write;

use crate::backend::{self, Backend, DeviceInfo, DeviceKind, Offer, Platform};
use crate::config::{DeviceRequest, Settings};
use crate::error::{Error, ErrorKind, Result};

pub struct Chosen {
    pub platform: Box<dyn Platform>,
    pub devices: Vec<DeviceInfo>,
    pub default: usize,
    /// Nobody asked for a CPU.
    pub fell_back_to_cpu: bool,
}

/// One back end. It is asked for its devices only when its turn comes, since that starts drivers.
struct Candidate {
    backend: Backend,
    offers: Option<Vec<Offer>>,
    /// How many devices lie before each remaining offer, for `MGPU_DEVICE`'s index.
    first_indices: Vec<usize>,
    failures: Vec<Error>,
}

pub fn choose(settings: &Settings) -> Result<Chosen> {
    let request = settings.device.unwrap_or_default();
    let follow_selector = settings.oneapi_selector && settings.device.is_none();
    let mut order = Backend::ALL;
    if !follow_selector && loaded_as_level_zero() {
        order.sort_by_key(|&backend| backend != Backend::LevelZero);
    }
    let allowed = |backend: &Backend| request.backend.is_none_or(|it| it == *backend);
    let mut candidates: Vec<_> = order.into_iter().filter(allowed).map(Candidate::new).collect();

    if follow_selector {
        for kind in DeviceKind::ALL {
            if let Some(chosen) = candidates[0].open(kind, None) {
                return Ok(chosen);
            }
        }
    }
    let wanted = |kind: &DeviceKind| request.kind.is_none_or(|it| it == *kind);
    for kind in DeviceKind::ALL.into_iter().filter(wanted) {
        for candidate in &mut candidates {
            if let Some(mut chosen) = candidate.open(kind, request.index) {
                let asked = request.kind.is_some() || request.index.is_some();
                chosen.fell_back_to_cpu = kind == DeviceKind::Cpu && !asked;
                return Ok(chosen);
            }
        }
    }
    Err(no_device(settings.device, &candidates))
}

impl Candidate {
    fn new(backend: Backend) -> Self {
        Self { backend, offers: None, first_indices: Vec::new(), failures: Vec::new() }
    }

    /// Opens the first platform that has a matching device and gives a context.
    fn open(&mut self, kind: DeviceKind, index: Option<usize>) -> Option<Chosen> {
        let offers = self.offers.get_or_insert_with(|| {
            let found = backend::discover(self.backend).map_err(|why| self.failures.push(why));
            let offers = found.unwrap_or_default();
            let mut count = 0;
            for offer in &offers {
                self.first_indices.push(count);
                count += offer.devices.len();
            }
            offers
        });
        loop {
            let (at, default) = offers.iter().enumerate().find_map(|(at, offer)| {
                let mut numbered = (self.first_indices[at]..).zip(&offer.devices);
                let default = numbered.position(|(number, device)| {
                    device.kind == kind && index.is_none_or(|index| index == number)
                })?;
                Some((at, default))
            })?;
            self.first_indices.remove(at);
            let Offer { devices, open } = offers.remove(at);
            match backend::signals::keeping_handlers(open) {
                Ok(platform) => {
                    return Some(Chosen { platform, devices, default, fell_back_to_cpu: false });
                }
                Err(why) => self.failures.push(why.context(&devices[default])),
            }
        }
    }
}

fn no_device(request: Option<DeviceRequest>, candidates: &[Candidate]) -> Error {
    let mut cause = match request {
        Some(_) => "no usable device matches MGPU_DEVICE".to_owned(),
        None => "no usable device".to_owned(),
    };
    for candidate in candidates {
        let name = candidate.backend.name();
        for failure in &candidate.failures {
            let _ = write!(cause, "\n  {name}: {failure}\n    fix: {}", failure.advice());
        }
        for device in candidate.offers.iter().flatten().flat_map(|it| &it.devices) {
            let _ = write!(cause, "\n  {name}: has {device}, which does not match");
        }
    }
    Error::of(ErrorKind::NoDevice, cause, "run `mgpu devices` to see what each back end finds")
}

/// Whether the program knows this library by the name of upstream's Level Zero one.
fn loaded_as_level_zero() -> bool {
    // SAFETY: the structure is plain data, and `dladdr` takes any address.
    let path = unsafe {
        let mut found: libc::Dl_info = std::mem::zeroed();
        let here = loaded_as_level_zero as *const libc::c_void;
        if libc::dladdr(here, &mut found) == 0 || found.dli_fname.is_null() {
            return false;
        }
        CStr::from_ptr(found.dli_fname).to_string_lossy()
    };
    let file_name = path.rsplit('/').next();
    file_name.is_some_and(|name| name.starts_with("libmlir_levelzero_runtime"))
}
