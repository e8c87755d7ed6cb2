use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::event::Event;
use super::shim::{self, Shim, check, mgpu_sycl_argument};
use crate::backend::foreign::Handle;
use crate::backend::{self, Argument, ArgumentKind, Command, level_zero};
use crate::error::Result;
use crate::sync::{Mutex, MutexGuard, Rank};

// Arguments cross to the shim without conversion.
const _: () = {
    assert!(size_of::<Argument>() == size_of::<mgpu_sycl_argument>());
    assert!(offset_of!(Argument, bytes) == offset_of!(mgpu_sycl_argument, bytes));
    assert!(offset_of!(Argument, address) == offset_of!(mgpu_sycl_argument, address));
    assert!(ArgumentKind::Value as u32 == shim::MGPU_SYCL_VALUE);
    assert!(ArgumentKind::Pointer as u32 == shim::MGPU_SYCL_POINTER);
    assert!(ArgumentKind::Local as u32 == shim::MGPU_SYCL_LOCAL);
};

pub struct SyclQueue {
    shim: &'static Shim,
    handle: Handle<shim::mgpu_sycl_queue>,
    /// Over Level Zero, SYCL's wait for a queue holds a lock that submissions need.
    wait_stops_submissions: bool,
    /// The Level Zero list that runs its kernels. The adapter may put copies on others.
    list: Option<Handle>,
    /// Their count, locked for each of them.
    submissions: Mutex<u64>,
    has_copied: AtomicBool,
}

impl SyclQueue {
    pub fn new(
        shim: &'static Shim,
        queue: *mut shim::mgpu_sycl_queue,
        is_level_zero: bool,
    ) -> Result<Self> {
        let mut list = null_mut();
        if is_level_zero {
            // SAFETY: the queue is the shim's, and is over Level Zero.
            unsafe {
                check("look beneath a queue", shim.mgpu_sycl_immediate_list(queue, &mut list))
            }?;
        }
        Ok(Self {
            shim,
            handle: Handle(queue),
            wait_stops_submissions: is_level_zero,
            list: (!list.is_null()).then_some(Handle(list)),
            submissions: Mutex::new(Rank::DriverQueue, 0),
            has_copied: AtomicBool::new(false),
        })
    }

    /// The host's submissions do not take our lock, so the list beneath is left alone.
    pub fn shared_with_the_host(self) -> Self {
        Self { list: None, ..self }
    }

    #[inline(always)]
    fn begin_submission(&self) -> MutexGuard<'_, u64> {
        let mut submissions = self.submissions.lock();
        *submissions += 1;
        submissions
    }

    /// The caller has begun a submission.
    fn barrier(&self) -> Result<Box<dyn backend::Event>> {
        let mut handle = null_mut();
        // SAFETY: the queue is the shim's.
        unsafe { check("record an event", self.shim.mgpu_sycl_mark(self.handle.0, &mut handle)) }?;
        Ok(Event::boxed(self.shim, handle))
    }

    fn wait_for_queue(&self) -> Result<()> {
        // SAFETY: the queue is the shim's.
        unsafe { check("wait for a queue", self.shim.mgpu_sycl_finish(self.handle.0)) }
    }
}

impl backend::DriverQueue for SyclQueue {
    unsafe fn submit(
        &self,
        command: &Command,
        watch: bool,
    ) -> Result<Option<Box<dyn backend::Event>>> {
        let (shim, queue, mut handle) = (self.shim, self.handle.0, null_mut());
        let event = if watch { &raw mut handle } else { null_mut() };
        let _alone = self.begin_submission();
        // SAFETY: the caller keeps the memory and the kernel valid; SYCL copies the rest.
        unsafe {
            match *command {
                Command::Launch(ref launch) => {
                    let message = shim.mgpu_sycl_launch(
                        queue,
                        launch.kernel.0.cast(),
                        launch.grid.as_ptr(),
                        launch.group.as_ptr(),
                        launch.arguments.as_ptr().cast(),
                        launch.arguments.len(),
                        launch.is_cooperative,
                        event,
                    );
                    check("launch", message)
                }
                Command::Copy { to, from, bytes, crosses_bus } => {
                    // On a list that has never had a barrier, Intel's driver does a small copy on
                    // the host, and waits for the list's kernels inside the append.
                    if crosses_bus && !self.has_copied.swap(true, Relaxed) {
                        // One event for each queue, which may not be dropped before it completes.
                        std::mem::forget(self.barrier()?);
                    }
                    check(
                        "copy",
                        shim.mgpu_sycl_copy(queue, to.pointer(), from.pointer(), bytes, event),
                    )
                }
                Command::Fill { to, pattern, bytes } => {
                    let (value, width) = (pattern.as_ptr().cast(), pattern.len());
                    check(
                        "fill",
                        shim.mgpu_sycl_fill(queue, to.pointer(), value, width, bytes, event),
                    )
                }
            }
        }?;
        Ok(watch.then(|| Event::boxed(shim, handle)))
    }

    fn mark(&self) -> Result<Box<dyn backend::Event>> {
        let _alone = self.begin_submission();
        self.barrier()
    }

    unsafe fn wait_for(&self, event: &dyn backend::Event) -> Result<()> {
        let _alone = self.begin_submission();
        // SAFETY: an event of the same platform is one of the shim's.
        unsafe {
            let message = self.shim.mgpu_sycl_wait_for(self.handle.0, event.raw().0.cast());
            check("queue a wait", message)
        }
    }

    fn finish(&self) -> Result<()> {
        if !self.wait_stops_submissions {
            return self.wait_for_queue();
        }
        // So it comes only once no kernel is left. A long wait goes by an event, with no lock.
        let submissions = self.begin_submission();
        // SAFETY: the adapter uses the list only in calls that take our lock.
        if self.list.map_or(Ok(false), |list| unsafe { level_zero::finishes_soon(list) })? {
            return self.wait_for_queue();
        }
        let (event, so_far) = (self.barrier()?, *submissions);
        drop(submissions);
        event.wait()?;
        // Lets SYCL release what the finished commands held.
        let submissions = self.submissions.lock();
        if *submissions == so_far { self.wait_for_queue() } else { Ok(()) }
    }

    /// SYCL's own test is of no use. After a submission with no event, its first Level Zero
    /// adapter says "busy" without asking the driver, and its second races with submissions.
    fn is_idle(&self) -> Result<Option<bool>> {
        Ok(None)
    }
}
