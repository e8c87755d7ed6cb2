use super::boundary::{call, release};
use crate::runtime::handle::Handle;

#[unsafe(no_mangle)]
extern "C" fn mgpuSetDefaultDevice(index: i32) {
    call!(mgpuSetDefaultDevice(index), |runtime| runtime.set_default_device(index));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamCreate() -> Handle {
    call!(mgpuStreamCreate(), |runtime| Ok(runtime.create_stream(runtime.current_device()).handle))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamSynchronize(stream: Handle) {
    release!(mgpuStreamSynchronize(stream), |runtime| runtime.synchronize(runtime.stream(stream)?));
}

/// A stream holds nothing, so only the handle is checked.
#[unsafe(no_mangle)]
extern "C" fn mgpuStreamDestroy(stream: Handle) {
    release!(mgpuStreamDestroy(stream), |runtime| runtime.identify(stream, "stream").map(drop));
}

#[unsafe(no_mangle)]
extern "C" fn mgpuStreamWaitEvent(stream: Handle, event: Handle) {
    release!(mgpuStreamWaitEvent(stream, event), |runtime| {
        runtime.stream_wait_event(runtime.stream(stream)?, event)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventCreate() -> Handle {
    call!(mgpuEventCreate(), |runtime| Ok(runtime.create_event()))
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventRecord(event: Handle, stream: Handle) {
    call!(mgpuEventRecord(event, stream), |runtime| {
        runtime.record_event(event, runtime.stream(stream)?)
    });
}

#[unsafe(no_mangle)]
extern "C" fn mgpuEventSynchronize(event: Handle) {
    release!(mgpuEventSynchronize(event), |runtime| runtime.synchronize_event(event));
}

/// An event's record goes by itself once it is complete, so only the handle is checked.
#[unsafe(no_mangle)]
extern "C" fn mgpuEventDestroy(event: Handle) {
    release!(mgpuEventDestroy(event), |runtime| runtime.identify(event, "event").map(drop));
}
