//! A driver queue, with a count of what has been submitted to it and what is known to be done.
//!
//! Each command, mark and wait takes the next *position*. Driver events stay here until the queue
//! has passed them, so that none is released while a device refers to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::batch::{Batch, CopyKernels, SmallCopy};
use super::fence::Point;
use super::lent_thread::LentThread;
use super::mark::Mark;
use crate::backend::{Command, DeviceIndex, DriverQueue, Event};
use crate::error::{Error, Result};
use crate::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use crate::sync::{Mutex, MutexGuard, Rank};

/// A program that never waits still gets its events released, after this many.
const EVENTS_BETWEEN_POLLS: u32 = 64;

/// Runs once a command is known to be done, under the queue's lock.
pub type Watcher = Box<dyn FnOnce(&dyn Event) -> Result<()> + Send>;

/// Who may later want to wait for a command, and for nothing behind it. Where one command's topic
/// is followed by another, the queue puts a mark between them.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Topic(pub usize);

impl Topic {
    pub const NONE: Self = Self(0);
    pub const UPLOAD: Self = Self(1);
}

/// The position of the last command of some kind.
#[derive(Default)]
pub struct Latest(AtomicU64);

pub struct Queue {
    pub(super) driver: Box<dyn DriverQueue>,
    pub device: DeviceIndex,
    pub number: usize,
    /// It is the host's, and serves one stream for good.
    pub is_adopted: bool,
    /// For a driver that runs kernels in waiting threads.
    pub(super) lent_thread: Option<LentThread>,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The position of the newest entry in `state`. Once that is completed, there is none.
    last_event: AtomicU64,
    has_batch: AtomicBool,
    has_unreported_error: AtomicBool,
    /// Threads that are submitting or waiting. The queue changes stream only when there are none.
    users: AtomicUsize,
    state: Mutex<State>,
    /// May touch host memory, or waits for work that may.
    pub host_access: Latest,
    /// May touch any registered range, whatever its arguments.
    pub roaming: Latest,
    /// Has to be done before another queue uses some block.
    pub readying: Latest,
}

/// Each list is in the order of positions.
#[derive(Default)]
struct State {
    marks: VecDeque<Arc<Mark>>,
    awaited: VecDeque<(u64, Arc<Mark>)>,
    watched: VecDeque<(u64, Box<dyn Event>, Watcher)>,
    /// Has its positions already, and goes to the driver before anything else does.
    batch: Batch,
    topic: Topic,
    events_since_poll: u32,
    /// From a poll that followed a submission, which must not seem to have failed.
    unreported_error: Option<Error>,
}

/// Keeps a queue with its stream.
pub struct Lease(&'static Queue);

impl Latest {
    pub fn raise_to(&self, position: u64) {
        self.0.fetch_max(position, Release);
    }
}

impl Queue {
    pub fn new(
        driver: Box<dyn DriverQueue>,
        device: DeviceIndex,
        number: usize,
        runs_kernels_in_waiting_threads: bool,
    ) -> Self {
        Self {
            driver,
            device,
            number,
            is_adopted: false,
            lent_thread: runs_kernels_in_waiting_threads.then(LentThread::default),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            last_event: AtomicU64::new(0),
            has_batch: AtomicBool::new(false),
            has_unreported_error: AtomicBool::new(false),
            users: AtomicUsize::new(0),
            state: Mutex::new(Rank::Queue, State::default()),
            host_access: Latest::default(),
            roaming: Latest::default(),
            readying: Latest::default(),
        }
    }

    pub(super) fn adopted(self) -> Self {
        Self { is_adopted: true, ..self }
    }

    /// Gives a position to whatever the host has submitted, which may touch any memory.
    pub(super) fn count_unseen_work(&self) {
        let _state = self.state.lock();
        self.host_access.raise_to(self.next_position());
    }

    #[inline]
    pub(super) fn lease(&'static self) -> Lease {
        self.users.fetch_add(1, AcqRel);
        Lease(self)
    }

    /// A lease, if no other thread has one.
    #[inline]
    pub(super) fn lease_alone(&'static self) -> Option<Lease> {
        let taken = self.users.compare_exchange(0, 1, AcqRel, Relaxed);
        taken.is_ok().then(|| Lease(self))
    }

    #[inline]
    pub fn submitted(&self) -> u64 {
        self.submitted.load(Acquire)
    }

    /// The last position that is known to be done. The device may be further.
    #[inline]
    pub fn completed(&self) -> u64 {
        self.completed.load(Acquire)
    }

    #[inline]
    pub fn is_known_idle(&self) -> bool {
        self.completed() >= self.submitted()
    }

    /// The point behind all work so far.
    pub fn end(&'static self) -> Point {
        Point { queue: self, position: self.submitted() }
    }

    /// The point of one of this queue's [`Latest`], unless it is known to be reached.
    pub fn unfinished(&'static self, latest: &Latest) -> Option<Point> {
        Point { queue: self, position: latest.0.load(Acquire) }.unless_reached()
    }

    /// Called with the state locked, after the driver has taken the entry.
    #[inline]
    fn next_position(&self) -> u64 {
        let position = self.submitted.load(Relaxed) + 1;
        self.submitted.store(position, Release);
        position
    }

    /// As [`Queue::next_position`], for an entry that holds an event.
    fn next_event_position(&self, state: &mut State) -> u64 {
        state.events_since_poll += 1;
        // Published by the store of the position.
        self.last_event.store(self.submitted.load(Relaxed) + 1, Relaxed);
        self.next_position()
    }

    /// A command with no `topic` is sure to end, so it may hide inside the wait for another.
    ///
    /// # Safety
    /// As for [`DriverQueue::submit`].
    #[inline(always)]
    pub unsafe fn submit(
        &'static self,
        command: &Command,
        topic: Option<Topic>,
        watcher: Option<Watcher>,
    ) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(topic) = topic
            && topic != state.topic
        {
            self.change_topic(&mut state, topic)?;
        }
        self.submit_batch(&mut state)?;
        // SAFETY: the caller's promise; the lock keeps submissions from racing.
        let submitted = unsafe { self.driver.submit(command, watcher.is_some()) };
        // A driver may fail after it has taken the command, so that counts as well.
        if let Some(event) = submitted.inspect_err(|_| _ = self.next_position())?
            && let Some(watcher) = watcher
        {
            let position = self.next_event_position(&mut state);
            state.watched.push_back((position, event, watcher));
        } else {
            self.next_position();
        }
        self.unlock(state);
        Ok(())
    }

    pub fn set_copy_kernels(&self, kernels: CopyKernels) {
        self.state.lock().batch.kernels.get_or_insert(kernels);
    }

    /// As [`Queue::submit`], but the copy starts only with the queue's next command, mark or wait.
    ///
    /// # Safety
    /// Both sides stay valid until the copy has run.
    pub unsafe fn hold_back(&'static self, copy: SmallCopy, topic: Option<Topic>) -> Result<()> {
        let mut state = self.state.lock();
        if let Some(topic) = topic.filter(|&topic| topic != state.topic) {
            self.change_topic(&mut state, topic)?;
        }
        if state.batch.is_full() {
            self.submit_batch(&mut state)?;
        }
        state.batch.push(copy);
        // Published by the store of the position.
        self.has_batch.store(true, Relaxed);
        self.next_position();
        self.unlock(state);
        Ok(())
    }

    #[inline(always)]
    fn submit_batch(&self, state: &mut State) -> Result<()> {
        if !state.batch.is_empty() {
            // SAFETY: the promise of `hold_back`; the lock keeps submissions from racing.
            unsafe { state.batch.submit(&*self.driver) }?;
            self.has_batch.store(false, Release);
        }
        Ok(())
    }

    /// Makes sure that the driver has everything up to a position that was read before.
    #[inline(always)]
    fn flush(&self) -> Result<()> {
        if self.has_batch.load(Acquire) {
            self.submit_batch(&mut self.state.lock())
        } else {
            Ok(())
        }
    }

    #[inline(never)]
    fn change_topic(&'static self, state: &mut State, topic: Topic) -> Result<()> {
        if state.topic != Topic::NONE && !self.is_known_idle() {
            self.mark_from(state, self.submitted())?;
        }
        state.topic = topic;
        Ok(())
    }

    /// The first mark at or behind `position`; `None` if that is known to be reached.
    pub(super) fn mark_at(&'static self, position: u64) -> Result<Option<Arc<Mark>>> {
        if self.completed() >= position {
            return Ok(None);
        }
        let mut state = self.state.lock();
        // A mark leaves the list only under the lock, together with the news that it is reached.
        let is_ahead = self.completed() < position;
        let mark = is_ahead.then(|| self.mark_from(&mut state, position)).transpose()?;
        self.unlock(state);
        Ok(mark)
    }

    fn mark_from(&'static self, state: &mut State, position: u64) -> Result<Arc<Mark>> {
        let first = state.marks.partition_point(|mark| mark.point.position < position);
        if let Some(mark) = state.marks.get(first) {
            return Ok(mark.clone());
        }
        self.submit_batch(state)?;
        let event = self.driver.mark()?;
        let point = Point { queue: self, position: self.next_event_position(state) };
        let mark = Arc::new(Mark { point, event });
        state.marks.push_back(mark.clone());
        Ok(mark)
    }

    /// Makes later work wait for `point`.
    pub fn wait_for(&'static self, point: Point) -> Result<()> {
        let other = point.queue;
        if std::ptr::eq(other, self) {
            return Ok(());
        }
        let Some(mark) = other.mark_at(point.position)? else { return Ok(()) };
        let mut state = self.state.lock();
        self.change_topic(&mut state, Topic::NONE)?;
        self.submit_batch(&mut state)?;
        // SAFETY: all queues are of one platform, and `awaited` keeps the event.
        unsafe { self.driver.wait_for(&*mark.event) }?;
        let position = self.next_event_position(&mut state);
        state.awaited.push_back((position, mark));
        if other.unfinished(&other.host_access).is_some() {
            self.host_access.raise_to(position);
        }
        self.unlock(state);
        Ok(())
    }

    /// Blocks until all work so far is done.
    #[inline(always)]
    pub fn finish(&'static self) -> Result<()> {
        let position = self.submitted();
        if self.completed() < position {
            self.flush()?;
            if self.holds_events() && self.lent_thread.is_some() {
                self.wait_for_dependencies(position)?;
            }
            self.driver.finish()?;
            self.advance(position)?;
        }
        self.report()
    }

    /// Asks the device whether all work so far is done, without blocking.
    pub(super) fn is_idle(&'static self) -> Result<bool> {
        let end = self.end();
        if end.is_known_reached() {
            return Ok(true);
        }
        self.flush()?;
        match self.driver.is_idle()? {
            Some(true) => self.advance(end.position).map(|()| true),
            Some(false) => Ok(false),
            None => end.is_reached(),
        }
    }

    /// Learns how far the device has come from the marks that exist, and leaves one for next time.
    pub fn poll(&'static self) -> Result<()> {
        loop {
            let oldest = self.state.lock().marks.front().cloned();
            match oldest {
                Some(mark) if mark.event.is_complete()? => self.advance(mark.point.position)?,
                _ => return self.mark_at(self.submitted()).map(drop),
            }
        }
    }

    #[inline(always)]
    fn unlock(&'static self, state: MutexGuard<State>) {
        if state.events_since_poll >= EVENTS_BETWEEN_POLLS {
            self.unlock_and_poll(state);
        }
    }

    #[cold]
    fn unlock_and_poll(&'static self, mut state: MutexGuard<State>) {
        state.events_since_poll = 0;
        drop(state);
        if let Err(error) = self.poll() {
            self.state.lock().unreported_error.get_or_insert(error.past_retrying());
            self.has_unreported_error.store(true, Release);
        }
    }

    /// Fails with the error that no call has returned yet, if there is one.
    #[inline(always)]
    pub(super) fn report(&self) -> Result<()> {
        if self.has_unreported_error.load(Relaxed) { self.take_error() } else { Ok(()) }
    }

    #[cold]
    fn take_error(&self) -> Result<()> {
        self.has_unreported_error.store(false, Release);
        self.state.lock().unreported_error.take().map_or(Ok(()), Err)
    }

    /// For a driver that may start another queue's kernel only in a thread that waits for it.
    pub(super) fn wait_for_dependencies(&self, position: u64) -> Result<()> {
        std::iter::from_fn(|| self.unreached_dependency(position)).try_for_each(|mark| mark.wait())
    }

    /// The oldest mark that the queue waits for up to `position`, unless known to be reached.
    fn unreached_dependency(&self, position: u64) -> Option<Arc<Mark>> {
        let state = self.state.lock();
        // Waits are passed in order, so the reached ones come first, or nearly: a miss only means
        // that the driver waits for that mark instead of us.
        let first = (state.awaited).partition_point(|(_, mark)| mark.point.is_known_reached());
        let (at, mark) = state.awaited.get(first)?;
        (*at <= position && !mark.point.is_known_reached()).then(|| mark.clone())
    }

    /// Records that the device has passed `position`, and so every mark that it waited for.
    #[inline(always)]
    pub(super) fn advance(&'static self, position: u64) -> Result<()> {
        if self.holds_events() {
            return self.release_events(position);
        }
        self.completed.fetch_max(position, Release);
        Ok(())
    }

    #[inline(always)]
    fn holds_events(&self) -> bool {
        self.last_event.load(Relaxed) > self.completed()
    }

    #[inline(never)]
    fn release_events(&'static self, position: u64) -> Result<()> {
        let mut state = self.state.lock();
        while let Some((at, mark)) = state.awaited.front()
            && *at <= position
        {
            let awaited = mark.point;
            if awaited.is_known_reached() {
                state.awaited.pop_front();
            } else {
                drop(state);
                awaited.queue.advance(awaited.position)?;
                state = self.state.lock();
            }
        }
        while state.watched.front().is_some_and(|it| it.0 <= position) {
            if let Some((_, event, watcher)) = state.watched.pop_front() {
                // Returns at once, and makes the driver write out the kernel's printf output.
                event.wait()?;
                watcher(&*event)?;
            }
        }
        while state.marks.front().is_some_and(|it| it.point.position <= position) {
            state.marks.pop_front();
        }
        // Last, so that whoever sees the position also sees what the watchers did.
        self.completed.fetch_max(position, Release);
        Ok(())
    }
}

impl Lease {
    #[inline]
    pub fn queue(&self) -> &'static Queue {
        self.0
    }
}

impl Drop for Lease {
    #[inline]
    fn drop(&mut self) {
        self.0.users.fetch_sub(1, Release);
    }
}
