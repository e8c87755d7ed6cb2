//! The back end's traits, over the machine.

use std::ffi::{CStr, CString, c_void};
use std::ops::Range;
use std::sync::Arc;

use super::Fake;
use super::machine::Work;
use crate::backend::{
    self, Address, Command, DeviceIndex, KernelLimits, MemoryKind, RawEvent, RawKernel, Source, Usm,
};
use crate::error::Result;

impl backend::Platform for Fake {
    fn create_queue(&self, device: DeviceIndex, _: bool) -> Result<Box<dyn backend::DriverQueue>> {
        Ok(Box::new(FakeQueue { fake: self.clone(), number: self.enter()?.add_queue(device) }))
    }

    fn context(&self) -> &dyn backend::Context {
        self
    }
}

impl backend::Context for Fake {
    fn allocate(&self, device: DeviceIndex, kind: MemoryKind, bytes: usize) -> Result<Address> {
        self.enter()?.allocate(device, kind, bytes)
    }

    unsafe fn free(&self, address: Address) -> Result<()> {
        self.enter().map(|mut machine| machine.free(address))
    }

    fn exceeds_block_limit(&self, _: DeviceIndex, _: usize) -> bool {
        false
    }

    fn build(&self, _: DeviceIndex, _: Source, _: &CStr) -> Result<Box<dyn backend::Program>> {
        self.enter()?.live_programs += 1;
        Ok(Box::new(Program(Arc::new(Code(self.clone())))))
    }

    fn locate(&self, address: Address) -> Result<Option<Usm>> {
        Ok(self.enter()?.locate(address.0))
    }

    fn map_pages(&self, pages: Range<usize>, _: bool) -> Option<Box<dyn Send + Sync>> {
        self.enter().ok()?.map(pages.clone());
        Some(Box::new(Mapping(self.clone(), Address(pages.start))))
    }

    fn reaches_peer(&self, _: DeviceIndex, _: DeviceIndex, kind: MemoryKind) -> bool {
        kind == MemoryKind::Host
    }
}

struct Mapping(Fake, Address);

impl Drop for Mapping {
    fn drop(&mut self) {
        crate::sync::assert_no_table_is_locked();
        self.0.machine().free(self.1);
    }
}

struct Code(Fake);

impl Drop for Code {
    fn drop(&mut self) {
        crate::sync::assert_no_table_is_locked();
        self.0.machine().live_programs -= 1;
    }
}

struct Program(Arc<Code>);

impl backend::Program for Program {
    fn binary(&self) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }

    fn kernel_names(&self) -> Result<Vec<String>> {
        Ok(["step", "chase", "gate"].map(str::to_owned).into())
    }

    fn kernel(
        &self,
        name: &CStr,
        follows_stored_pointers: bool,
    ) -> Result<Box<dyn backend::Kernel>> {
        drop(self.0.0.enter()?);
        assert_eq!(follows_stored_pointers, name == c"chase");
        Ok(Box::new(Kernel { code: self.0.clone(), name: name.to_owned() }))
    }
}

struct Kernel {
    code: Arc<Code>,
    name: CString,
}

impl backend::Kernel for Kernel {
    fn raw(&self) -> RawKernel {
        RawKernel(self.name.as_ptr().cast_mut().cast())
    }

    fn raw_program(&self) -> *mut c_void {
        Arc::as_ptr(&self.code).cast_mut().cast()
    }

    fn limits(&self) -> Result<KernelLimits> {
        drop(self.code.0.enter()?);
        Ok(KernelLimits { max_group_threads: 1024, required_group: None, static_local_bytes: 0 })
    }

    fn parameter_sizes(&self) -> Result<Vec<u32>> {
        Ok(if self.name.as_c_str() == c"gate" { Vec::new() } else { vec![8, 4] })
    }
}

struct FakeQueue {
    fake: Fake,
    number: usize,
}

impl FakeQueue {
    fn push(&self, work: Work) -> Result<Box<dyn backend::Event>> {
        let count = self.fake.enter()?.push(self.number, work);
        Ok(Box::new(Event { fake: self.fake.clone(), queue: self.number, count }))
    }
}

impl backend::DriverQueue for FakeQueue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let work = match *command {
            Command::Launch(ref launch) => match launch.arguments {
                // SAFETY: the handle is the kernel's name, and the second argument a word.
                [values, amount] => unsafe {
                    Work::Step {
                        values: values.address,
                        count: launch.grid[0],
                        amount: (amount.address as *const u32).read(),
                        is_indirect: CStr::from_ptr(launch.kernel.0.cast()) == c"chase",
                    }
                },
                [] => Work::Gate,
                // The library's own kernels for small copies.
                [sizes, pairs @ ..] => {
                    // SAFETY: the first argument has eight bytes.
                    let sizes = unsafe { (sizes.address as *const [u16; 4]).read() };
                    let mut machine = self.fake.enter()?;
                    machine.batches += 1;
                    for (pair, bytes) in pairs.chunks(2).zip(sizes).filter(|it| it.1 > 0) {
                        let (to, from) = (pair[0].address, pair[1].address);
                        machine.push(self.number, Work::Copy { to, from, bytes: bytes.into() });
                    }
                    return Ok(None);
                }
            },
            Command::Copy { to, from, bytes, .. } => Work::Copy { to: to.0, from: from.0, bytes },
            Command::Fill { to, pattern, bytes } => {
                Work::Fill { to: to.0, pattern: pattern.to_vec(), bytes }
            }
        };
        self.push(work).map(|event| watch.then_some(event))
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        self.push(Work::Mark)
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        // SAFETY: an event of this platform is one of ours, and its handle is its address.
        let event = unsafe { &*event.raw().0.cast::<Event>() };
        self.push(Work::Wait(event.queue, event.count)).map(drop)
    }

    fn finish(&self) -> Result<()> {
        let mut machine = self.fake.enter()?;
        let count = machine.length(self.number);
        machine.wait(self.number, count);
        Ok(())
    }

    fn is_idle(&self) -> Result<Option<bool>> {
        let mut machine = self.fake.enter()?;
        let count = machine.length(self.number);
        // Real back ends differ in whether they can tell.
        Ok(self.number.is_multiple_of(2).then(|| machine.poll(self.number, count)))
    }
}

struct Event {
    fake: Fake,
    queue: usize,
    count: usize,
}

impl backend::Event for Event {
    fn raw(&self) -> RawEvent {
        RawEvent(std::ptr::from_ref(self).cast_mut().cast())
    }

    fn is_complete(&self) -> Result<bool> {
        Ok(self.fake.enter()?.poll(self.queue, self.count))
    }

    fn wait(&self) -> Result<()> {
        self.fake.enter().map(|mut machine| machine.wait(self.queue, self.count))
    }

    fn device_times(&self) -> Result<Range<u64>> {
        self.fake.enter().map(|_| 0..1)
    }
}
