use std::ffi::c_void;
use std::fmt;

use bytemuck::Pod;

use super::{Arguments, Buffer, Device, Kernel, Shape, View, ViewMut, runtime};
use crate::backend::{Address, HostQueue};
use crate::error::{Error, Result};
use crate::runtime::{self, Parameters, Runtime};

/// Work for one device, done in order. A clone is the same stream, and dropping one waits for
/// nothing.
///
/// ```
/// # let stream = mgpu_oneapi::Device::preferred()?.stream();
/// let mut buffer = stream.upload(&[1.0f32, 2.0, 3.0, 4.0])?;
/// stream.fill(buffer.slice_mut(1..3)?, 0.5)?;
/// assert_eq!(stream.download(&buffer)?, [1.0, 0.5, 0.5, 4.0]);
/// # Ok::<(), mgpu_oneapi::Error>(())
/// ```
#[derive(Clone)]
pub struct Stream {
    pub(super) device: Device,
    pub(super) inner: runtime::Stream,
}

/// The point behind a stream's work at the time of [`Stream::record`].
#[derive(Clone)]
pub struct Event(runtime::Event);

impl Stream {
    /// A stream over a `sycl::queue` of the caller's, so that the work of both is in one order.
    ///
    /// # Safety
    /// `queue` points at a `sycl::queue`.
    pub unsafe fn from_sycl(queue: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(HostQueue::Sycl(queue)) }
    }

    /// As [`Stream::from_sycl`], for an in-order immediate command list of Level Zero.
    ///
    /// # Safety
    /// The list was made with these handles, and lives until the stream has last been synchronized.
    /// No other thread uses it during a call of this library.
    pub unsafe fn from_level_zero(
        context: *mut c_void,
        device: *mut c_void,
        list: *mut c_void,
    ) -> Result<Self> {
        // SAFETY: the caller's promise.
        unsafe { Self::adopt(HostQueue::LevelZero { context, device, list }) }
    }

    unsafe fn adopt(queue: HostQueue) -> Result<Self> {
        let runtime = runtime()?;
        // SAFETY: the promise of this function's callers.
        let inner = unsafe { runtime.scheduler.adopt(queue) }?;
        Ok(Self { device: Device { runtime, index: inner.device }, inner })
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// The handle for the C ABI, as a `mgpuStream`.
    pub fn as_raw(&self) -> *mut c_void {
        self.inner.handle.as_raw()
    }

    /// Every call starts here.
    #[inline(always)]
    fn enter(&self) -> Result<(&'static Runtime, runtime::Stream)> {
        let runtime = runtime()?;
        Ok((runtime, runtime.scheduler.stream(self.inner.handle)?))
    }

    /// Blocks until the work so far is done.
    #[inline]
    pub fn synchronize(&self) -> Result<()> {
        self.enter().and_then(|(runtime, stream)| runtime.synchronize(stream))
    }

    pub fn record(&self) -> Result<Event> {
        let (runtime, stream) = self.enter()?;
        let event = runtime.scheduler.create_event();
        runtime.scheduler.record(event, stream).map(|()| Event(event))
    }

    /// Makes later work wait for `event`, without blocking the host.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.enter().and_then(|(runtime, stream)| runtime.scheduler.stream_wait(stream, event.0))
    }

    /// A new buffer of zeros.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self.device, self.enter()?.1, len)?;
        self.fill(&mut buffer, T::zeroed()).map(|()| buffer)
    }

    /// A new buffer that holds `values`.
    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let mut buffer = Buffer::allocate(self.device, self.enter()?.1, values.len())?;
        self.write(&mut buffer, values).map(|()| buffer)
    }

    /// Waits for the stream's work, and returns the elements.
    pub fn download<'a, T: Pod>(&self, from: impl Into<View<'a, T>>) -> Result<Vec<T>> {
        let from = from.into();
        let mut values = vec![T::zeroed(); from.len];
        self.read(&mut values, from).map(|()| values)
    }

    /// Copies from the host. The lengths must be equal, here and in the other copies.
    pub fn write<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, values: &[T]) -> Result<()> {
        let ((runtime, stream), to) = (self.enter()?, to.into());
        let bytes = bytes_of::<T>(to.len, values.len())?;
        to.users.before_writing(runtime, stream)?;
        // SAFETY: the slice is valid during the call, after which the runtime is done with it.
        unsafe { runtime.transfers.copy(to.address, Address::of(values.as_ptr()), bytes, stream) }
    }

    /// Copies to the host, and waits for that.
    pub fn read<'a, T: Pod>(&self, values: &mut [T], from: impl Into<View<'a, T>>) -> Result<()> {
        let ((runtime, stream), from) = (self.enter()?, from.into());
        let bytes = bytes_of::<T>(values.len(), from.len)?;
        from.users.before_reading(runtime, stream)?;
        // SAFETY: as in `write`; any bytes are a valid `T`.
        unsafe {
            runtime.transfers.copy(Address::of(values.as_mut_ptr()), from.address, bytes, stream)
        }
    }

    /// Copies between buffers, which may be on different devices.
    pub fn copy<'a, 'b, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: impl Into<View<'b, T>>,
    ) -> Result<()> {
        let ((runtime, stream), to, from) = (self.enter()?, to.into(), from.into());
        let bytes = bytes_of::<T>(to.len, from.len)?;
        from.users.before_reading(runtime, stream)?;
        to.users.before_writing(runtime, stream)?;
        // SAFETY: both are our blocks.
        unsafe { runtime.transfers.copy(to.address, from.address, bytes, stream) }
    }

    /// Sets every element to `value`.
    pub fn fill<'a, T: Pod>(&self, to: impl Into<ViewMut<'a, T>>, value: T) -> Result<()> {
        let ((runtime, stream), to) = (self.enter()?, to.into());
        let (pattern, bytes) = (bytemuck::bytes_of(&value), to.len * size_of::<T>());
        if bytes == 0 {
            return Ok(());
        }
        to.users.before_writing(runtime, stream)?;
        let repeats =
            |width: &usize| pattern.chunks(*width).all(|it| Some(it) == pattern.get(..*width));
        // SAFETY: every range lies in the view, and `value` is valid during the call.
        unsafe {
            if let Some(width) = [4, 2, 1].into_iter().find(repeats) {
                return runtime.transfers.fill(
                    to.address,
                    &pattern[..width],
                    bytes / width,
                    stream,
                );
            }
            // Drivers have no wider fill, so the filled part is doubled.
            runtime.transfers.copy(to.address, Address::of(&value), pattern.len(), stream)?;
            let mut filled = pattern.len();
            while filled < bytes {
                let piece = filled.min(bytes - filled);
                runtime.transfers.copy(to.address + filled, to.address, piece, stream)?;
                filled += piece;
            }
        }
        Ok(())
    }

    /// Queues `kernel`. The number of [`Arguments`] and each one's type are checked first.
    ///
    /// # Safety
    /// With this shape and these values, the kernel stays within its buffers, has no data race, and
    /// writes only to those that are passed as `&mut Buffer` or [`ViewMut`]. The type of a buffer's
    /// elements is not checked, since SPIR-V does not keep it reliably.
    #[inline]
    pub unsafe fn launch<A: Arguments>(
        &self,
        kernel: &Kernel,
        shape: Shape,
        arguments: A,
    ) -> Result<()> {
        kernel.check(A::CLASSES)?;
        let (runtime, stream) = self.enter()?;
        arguments.pass(self, |values| {
            // SAFETY: the caller's promise; each value has its parameter's size.
            unsafe { submit(runtime, kernel, &shape.for_runtime(), stream, values) }
        })
    }
}

/// One copy of the launch path serves every type of arguments.
///
/// # Safety
/// As for [`Stream::launch`], with checked `values`.
#[inline(never)]
unsafe fn submit(
    runtime: &Runtime,
    kernel: &Kernel,
    shape: &runtime::Shape,
    stream: runtime::Stream,
    values: &[*const c_void],
) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { runtime.launcher.launch(kernel.handle, shape, stream, Parameters::of(values)) }
}

fn bytes_of<T>(to: usize, from: usize) -> Result<usize> {
    if to != from {
        let cause = format!("the destination has {to} elements, and the source {from}");
        return Err(Error::new(cause, "take a slice of the longer one"));
    }
    Ok(to * size_of::<T>())
}

impl Event {
    /// Blocks until the work before the event is done.
    pub fn synchronize(&self) -> Result<()> {
        runtime()?.synchronize_event(self.0)
    }

    /// Asks the device, without blocking.
    pub fn is_complete(&self) -> Result<bool> {
        runtime()?.scheduler.is_reached(self.0)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({:?} on {})", self.inner.handle, self.device.info())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:?})", self.0.handle())
    }
}
