//! Typed device memory. A buffer remembers which streams have used it, and another waits for them.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use super::{Device, runtime};
use crate::backend::Address;
use crate::error::{Error, Result};
use crate::runtime::{Runtime, Stream};
use crate::sync::Mutex;

/// A buffer that is read on ever new streams forgets the idle ones, once it has this many.
const RECENT_READERS: usize = 16;

/// Elements in a device's own memory. [`Stream`](super::Stream) makes, fills and reads it.
///
/// Any stream may use it with no further care: a read waits for the last write, and a write for all
/// earlier uses. Dropping it frees it behind the work that is queued by then.
pub struct Buffer<T> {
    address: Address,
    len: usize,
    device: Device,
    users: Users,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], to be read.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(super) address: Address,
    pub(super) len: usize,
    pub(super) users: &'a Users,
    element: PhantomData<T>,
}

/// Part of a [`Buffer`], to be written.
pub struct ViewMut<'a, T> {
    pub(super) address: Address,
    pub(super) len: usize,
    pub(super) users: &'a mut Users,
    element: PhantomData<T>,
}

pub(super) struct Users {
    /// Behind every use before its last write.
    writer: Stream,
    /// The other streams that have read since, each with the thread that added it.
    readers: Mutex<Vec<(Stream, libc::pthread_t)>>,
    has_readers: std::sync::atomic::AtomicBool,
}

impl Users {
    /// Puts the stream's next command behind the last write.
    #[inline(always)]
    pub(super) fn before_reading(&self, runtime: &Runtime, stream: Stream) -> Result<()> {
        if stream.handle == self.writer.handle { Ok(()) } else { self.add_reader(runtime, stream) }
    }

    fn add_reader(&self, runtime: &Runtime, stream: Stream) -> Result<()> {
        // SAFETY: the call has no precondition.
        let thread = unsafe { libc::pthread_self() };
        let is_this = |it: &(Stream, _)| (it.0.handle, it.1) == (stream.handle, thread);
        if self.readers.lock().iter().rev().take(RECENT_READERS).any(is_this) {
            return Ok(());
        }
        runtime.scheduler.queue_wait(stream, runtime.scheduler.end_of(self.writer)?)?;
        let mut readers = self.readers.lock();
        if readers.len() >= RECENT_READERS && readers.len().is_power_of_two() {
            // Another thread's reader may look idle only because its command is still to come.
            let mut own: Vec<_> = readers.extract_if(.., |it| it.1 == thread).collect();
            drop(readers);
            own.retain(|it| {
                runtime.scheduler.find(it.0).is_some_and(|it| !it.queue().is_known_idle())
            });
            own.sort_by_key(|it| it.0.handle.as_raw());
            own.dedup_by_key(|it| it.0.handle);
            readers = self.readers.lock();
            readers.append(&mut own);
        }
        readers.push((stream, thread));
        self.has_readers.store(true, std::sync::atomic::Ordering::Relaxed);
        Ok(())
    }

    /// Puts the stream's next command behind every use so far.
    #[inline(always)]
    pub(super) fn before_writing(&mut self, runtime: &Runtime, stream: Stream) -> Result<()> {
        let is_alone = stream.handle == self.writer.handle && !*self.has_readers.get_mut();
        if is_alone { Ok(()) } else { self.take_over(runtime, stream) }
    }

    fn take_over(&mut self, runtime: &Runtime, stream: Stream) -> Result<()> {
        let readers: Vec<_> = self.readers.lock().iter().map(|it| it.0).collect();
        for user in readers.into_iter().chain([self.writer]).filter(|it| it.handle != stream.handle)
        {
            runtime.scheduler.queue_wait(stream, runtime.scheduler.end_of(user)?)?;
        }
        self.readers.lock().clear();
        (self.writer, *self.has_readers.get_mut()) = (stream, false);
        Ok(())
    }
}

impl<T: Pod> Buffer<T> {
    /// The elements hold anything, and the caller writes them all.
    pub(super) fn allocate(device: Device, stream: Stream, len: usize) -> Result<Self> {
        let address =
            runtime()?.allocator.allocate(stream, len.saturating_mul(size_of::<T>()), false)?;
        let users = Users { writer: stream, readers: Mutex::default(), has_readers: false.into() };
        Ok(Self { address, len, device, users, element: PhantomData })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn device(&self) -> Device {
        self.device
    }

    /// The device's address, for the C ABI or another library. Nothing orders such uses for you.
    pub fn as_ptr(&self) -> *mut c_void {
        self.address.pointer()
    }

    /// Fails if the range is not within the buffer.
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        let (address, len) = self.part(range)?;
        Ok(View { address, len, users: &self.users, element: PhantomData })
    }

    /// Fails if the range is not within the buffer.
    pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        let (address, len) = self.part(range)?;
        Ok(ViewMut { address, len, users: &mut self.users, element: PhantomData })
    }

    fn part(&self, range: impl RangeBounds<usize>) -> Result<(Address, usize)> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len,
        };
        if start > end || end > self.len {
            let cause = format!("the range {start}..{end} is not within {} elements", self.len);
            return Err(Error::new(cause, "check the range against Buffer::len"));
        }
        Ok((self.address + start * size_of::<T>(), end - start))
    }
}

impl<'a, T> From<&'a Buffer<T>> for View<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self {
            address: buffer.address,
            len: buffer.len,
            users: &buffer.users,
            element: PhantomData,
        }
    }
}

impl<'a, T> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    #[inline(always)]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        let (address, len) = (buffer.address, buffer.len);
        Self { address, len, users: &mut buffer.users, element: PhantomData }
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        // The block is freed even if this fails, and the next call meets the cause again.
        let _ = runtime().and_then(|runtime| runtime.allocator.free(self.address));
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>({} at {})", std::any::type_name::<T>(), self.len, self.address)
    }
}
