use std::ffi::c_void;

use super::boundary::{call, release};
use crate::backend::HostQueue;
use crate::runtime::handle::Handle;

#[unsafe(no_mangle)]
extern "C" fn mgpuSetDefaultDevice(index: i32) {
    call!(mgpuSetDefaultDevice(index), |runtime| runtime.devices.choose(index));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamCreate() -> Handle {
    call!(mgpuStreamCreate(), |runtime| Ok(runtime
        .scheduler
        .create_stream(runtime.devices.current())
        .handle))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuStreamFromSycl(queue: *mut c_void) -> Handle {
    call!(mgpuStreamFromSycl(queue), |runtime| {
        // SAFETY: the caller passes a `sycl::queue`.
        Ok(unsafe { runtime.scheduler.adopt(HostQueue::Sycl(queue)) }?.handle)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mgpuStreamFromLevelZero(
    context: *mut c_void,
    device: *mut c_void,
    list: *mut c_void,
) -> Handle {
    call!(mgpuStreamFromLevelZero(context, device, list), |runtime| {
        // SAFETY: the caller passes an in-order immediate list, and keeps it.
        Ok(unsafe { runtime.scheduler.adopt(HostQueue::LevelZero { context, device, list }) }?
            .handle)
    })
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamSynchronize(stream: Handle) {
    release!(mgpuStreamSynchronize(stream), |runtime| runtime
        .synchronize(runtime.scheduler.stream(stream)?));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamDestroy(stream: Handle) {
    release!(mgpuStreamDestroy(stream), |runtime| runtime.scheduler.destroy_stream(stream));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamWaitEvent(stream: Handle, event: Handle) {
    release!(mgpuStreamWaitEvent(stream, event), |runtime| {
        let scheduler = runtime.scheduler;
        scheduler.stream_wait(scheduler.stream(stream)?, scheduler.event(event)?)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventCreate() -> Handle {
    call!(mgpuEventCreate(), |runtime| Ok(runtime.scheduler.create_event().handle()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventRecord(event: Handle, stream: Handle) {
    call!(mgpuEventRecord(event, stream), |runtime| {
        let scheduler = runtime.scheduler;
        let stream = scheduler.stream(stream)?;
        scheduler.record(scheduler.event(event)?, stream)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventSynchronize(event: Handle) {
    release!(mgpuEventSynchronize(event), |runtime| runtime
        .synchronize_event(runtime.scheduler.event(event)?));
}

/// An event's record goes by itself once it is complete, so only the handle is checked.
#[unsafe(no_mangle)]
extern "C" fn mgpuEventDestroy(event: Handle) {
    release!(mgpuEventDestroy(event), |runtime| runtime.scheduler.event(event).map(drop));
}
