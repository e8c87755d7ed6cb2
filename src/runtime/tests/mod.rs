//! The owners together, on the in-memory back end.

// The locks of one build work only under the scheduler, and those of the other only without it.
#![cfg_attr(feature = "interleave", allow(dead_code))]

#[cfg(not(feature = "interleave"))]
mod allocator;
#[cfg(not(feature = "interleave"))]
mod failures;
#[cfg(feature = "interleave")]
mod interleaved;
#[cfg(not(feature = "interleave"))]
mod registry;
#[cfg(not(feature = "interleave"))]
mod scheduler;

use std::ffi::CStr;
use std::sync::LazyLock;

use super::devices::Devices;
use super::handle::ModuleHandle;
use super::programs::{Image, Modules};
use super::{HostRange, Parameters, Runtime, Shape, Stream, forever};
use crate::backend::fake::{Fake, KERNELS, gpu};
use crate::backend::{Address, DeviceIndex, DeviceInfo};
use crate::config::Settings;
use crate::error::Result;

static SPIRV: LazyLock<Vec<u8>> =
    LazyLock::new(|| match Image::read(KERNELS.as_bytes()).unwrap() {
        Image::Spirv(module) => bytemuck::cast_slice(module.words()).to_vec(),
        Image::Native(_) => unreachable!(),
    });

/// How a device reaches registered memory.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Mechanism {
    SystemUsm,
    Mapping,
    Mirror,
}

const MECHANISMS: [Mechanism; 3] = [Mechanism::SystemUsm, Mechanism::Mapping, Mechanism::Mirror];

/// A runtime of its own, on two devices. As with Intel's driver, only the first can map pages.
struct Rig {
    runtime: Runtime,
    fake: Fake,
    module: ModuleHandle,
}

impl std::ops::Deref for Rig {
    type Target = Runtime;

    fn deref(&self) -> &Runtime {
        &self.runtime
    }
}

impl Rig {
    fn new(mechanism: Mechanism) -> Self {
        Self::with(mechanism, Settings::unset(), 8)
    }

    fn with(mechanism: Mechanism, settings: Settings, most_queues: usize) -> Self {
        let second = DeviceInfo { system_memory: mechanism == Mechanism::SystemUsm, ..gpu() };
        let first =
            DeviceInfo { maps_host_pages: mechanism == Mechanism::Mapping, ..second.clone() };
        let fake = Fake::new(vec![first.clone(), second.clone()]);
        let devices = Devices::new(Box::new(fake.clone()), vec![first, second], DeviceIndex::FIRST);
        let modules = forever(Modules::default());
        let runtime = Runtime::new(forever(settings), modules, devices, None, most_queues);
        Self { runtime, fake, module: modules.load(&SPIRV).unwrap() }
    }

    fn stream(&self) -> Stream {
        self.scheduler.create_stream(DeviceIndex::FIRST)
    }

    fn launch(
        &self,
        name: &CStr,
        count: usize,
        stream: Stream,
        values: &[*const std::ffi::c_void],
    ) -> Result<()> {
        let kernel = self.programs.get_function(self.module, name, stream.device)?;
        let shape = Shape {
            grid: [count as isize, 1, 1],
            group: [1; 3],
            local_bytes: 0,
            is_cooperative: false,
        };
        // SAFETY: the callers pass each kernel's own parameters, and the back end checks the rest.
        unsafe { self.launcher.launch(kernel, &shape, stream, Parameters::of(values)) }
    }

    fn step(&self, values: Address, count: usize, amount: u32, stream: Stream) -> Result<()> {
        self.launch(
            c"step",
            count,
            stream,
            &[(&raw const values).cast(), (&raw const amount).cast()],
        )
    }

    /// As `step`, through a pointer that lies in a block.
    fn chase(&self, values: Address, amount: u32, stream: Stream) -> Result<()> {
        let table = self.allocator.allocate(stream, 8, true)?;
        // SAFETY: the block is shared, and new.
        unsafe { table.pointer::<Address>().write(values) };
        self.launch(c"chase", 1, stream, &[(&raw const table).cast(), (&raw const amount).cast()])
    }

    /// Any wait for what follows on the stream is a panic, until the gates are opened.
    fn close_gate(&self, stream: Stream) {
        self.launch(c"gate", 1, stream, &[]).unwrap();
    }

    fn open_gates(&self) {
        self.fake.machine().gates_are_open = true;
    }

    fn alloc(&self, bytes: usize, stream: Stream) -> Address {
        self.allocator.allocate(stream, bytes, false).unwrap()
    }

    fn write(&self, to: Address, values: &[u32], stream: Stream) -> Result<()> {
        // SAFETY: the slice is valid during the call.
        unsafe {
            self.transfers.copy(to, Address::of(values.as_ptr()), size_of_val(values), stream)
        }
    }

    fn read(&self, from: Address, count: usize, stream: Stream) -> Result<Vec<u32>> {
        let mut values = vec![0; count];
        // SAFETY: the vector is valid during the call.
        unsafe { self.transfers.copy(Address::of(values.as_mut_ptr()), from, 4 * count, stream) }?;
        Ok(values)
    }

    fn register(&self, start: Address, bytes: usize) -> Result<()> {
        self.addresses.register(HostRange { start: start.0, bytes, base: start.0 })
    }
}

/// Zeroed host memory that is never unmapped, unless the test does it.
fn pages(count: usize) -> Address {
    let (access, kind) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping disturbs nothing.
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), count * 4096, access, kind, -1, 0) };
    assert_ne!(pages, libc::MAP_FAILED);
    Address::of(pages)
}

fn words(address: Address, count: usize) -> Vec<u32> {
    // SAFETY: tests pass host memory of their own.
    unsafe { std::slice::from_raw_parts(address.pointer(), count) }.to_vec()
}

fn set_word(address: Address, value: u32) {
    // SAFETY: as above.
    unsafe { address.pointer::<u32>().write(value) }
}
