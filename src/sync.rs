//! The library's locks, and the one order in which they are taken. Debug builds assert it.

use std::ops::{Deref, DerefMut};
#[cfg(not(all(test, feature = "interleave")))]
pub use std::sync::atomic;

// The standard locks test for a panic at each lock and unlock, which a launch would pay six times.
#[cfg(not(all(test, feature = "interleave")))]
use parking_lot as sync;
#[cfg(all(test, feature = "interleave"))]
pub use shuttle::sync::atomic;
#[cfg(all(test, feature = "interleave"))]
use shuttle::{sync, thread_local};

/// The guard in what a lock returns.
macro_rules! guard {
    ($locked:expr) => {{
        let locked = $locked;
        #[cfg(all(test, feature = "interleave"))]
        let locked = locked.unwrap_or_else(std::sync::PoisonError::into_inner);
        locked
    }};
}

/// A thread may take only a lock that ranks after all those it holds.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Rank {
    /// Starting the runtime.
    Start,
    /// One build of one module.
    Build,
    /// A driver's kernel, from its first argument until the launch is submitted.
    Kernel,
    /// Changing what is registered, or how it is backed.
    Registration,
    WriteBack,
    Mirror,
    Adoption,
    QueueCreation,
    /// A queue's positions and events, and the submissions that they count.
    Queue,
    /// A back end's own queue.
    DriverQueue,
    /// Plain data. Under one, no other lock is taken and no driver is called.
    Table,
}

pub struct Mutex<T> {
    rank: Rank,
    inner: sync::Mutex<T>,
}

impl<T> Mutex<T> {
    pub const fn new(rank: Rank, value: T) -> Self {
        Self { rank, inner: sync::Mutex::new(value) }
    }

    #[inline(always)]
    pub fn lock(&self) -> MutexGuard<'_, T> {
        let _held = Held::enter(self.rank);
        Guard { inner: guard!(self.inner.lock()), _held }
    }
}

/// A mutex of the rank [`Rank::Table`].
impl<T: Default> Default for Mutex<T> {
    fn default() -> Self {
        Self::new(Rank::Table, T::default())
    }
}

/// Always of the rank [`Rank::Table`].
#[derive(Default)]
pub struct RwLock<T>(sync::RwLock<T>);

impl<T> RwLock<T> {
    #[inline(always)]
    pub fn read(&self) -> Guard<sync::RwLockReadGuard<'_, T>> {
        let _held = Held::enter(Rank::Table);
        Guard { inner: guard!(self.0.read()), _held }
    }

    #[inline(always)]
    pub fn write(&self) -> Guard<sync::RwLockWriteGuard<'_, T>> {
        let _held = Held::enter(Rank::Table);
        Guard { inner: guard!(self.0.write()), _held }
    }
}

pub type MutexGuard<'a, T> = Guard<sync::MutexGuard<'a, T>>;

pub struct Guard<Inner> {
    inner: Inner,
    _held: Held,
}

impl<Inner: Deref> Deref for Guard<Inner> {
    type Target = Inner::Target;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.inner
    }
}

impl<Inner: DerefMut> DerefMut for Guard<Inner> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.inner
    }
}

thread_local! {
    // A bit for each rank. Has no destructor, so exit handlers may use it.
    static HELD: std::cell::Cell<u32> = const { std::cell::Cell::new(0) };
}

/// Counts a rank as held by this thread.
struct Held(#[cfg(debug_assertions)] Rank);

impl Held {
    #[cfg(debug_assertions)]
    fn enter(rank: Rank) -> Self {
        let held = HELD.with(|held| held.get());
        assert!(held >> rank as u32 == 0, "{rank:?} is locked while the ranks {held:#b} are held");
        HELD.with(|cell| cell.set(held | 1 << rank as u32));
        Self(rank)
    }

    #[cfg(not(debug_assertions))]
    #[inline(always)]
    fn enter(_: Rank) -> Self {
        Self()
    }
}

#[cfg(debug_assertions)]
impl Drop for Held {
    fn drop(&mut self) {
        HELD.with(|held| held.set(held.get() & !(1 << self.0 as u32)));
    }
}

/// For the back ends, around each call of a driver.
#[inline(always)]
pub fn assert_no_table_is_locked() {
    debug_assert!(
        HELD.with(|held| held.get()) >> Rank::Table as u32 == 0,
        "a driver is called under a table's lock"
    );
}

/// Gives another thread time to finish a short step.
pub fn pause() {
    #[cfg(all(test, feature = "interleave"))]
    shuttle::thread::yield_now();
    #[cfg(not(all(test, feature = "interleave")))]
    std::thread::sleep(std::time::Duration::from_micros(50));
}

#[cfg(all(test, debug_assertions, not(feature = "interleave")))]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "Kernel is locked while")]
    fn a_lock_out_of_order_is_caught() {
        let (kernel, queue) = (Mutex::new(Rank::Kernel, ()), Mutex::new(Rank::Queue, ()));
        drop((kernel.lock(), queue.lock()));
        let _queue = queue.lock();
        let _kernel = kernel.lock();
    }

    #[test]
    #[should_panic(expected = "under a table's lock")]
    fn a_driver_call_under_a_table_is_caught() {
        let table = RwLock::<()>::default();
        let _reading = table.read();
        assert_no_table_is_locked();
    }
}
