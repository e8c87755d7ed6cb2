//! A driver queue, with a count of what has been submitted to it and what is known to be done.
//!
//! Each command, mark and wait takes the next *position*. Driver events stay here until the queue
//! has passed them, so that none is released while a device refers to it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::cpu_wait::LentThread;
use crate::backend::{self, Command, Event};
use crate::error::{Error, Result};
use crate::sync::Mutex;

/// A program that never waits still gets its events released, after this many.
const EVENTS_BETWEEN_POLLS: u32 = 64;

/// Runs once a command is known to be done, under the queue's lock.
pub type Watcher = Box<dyn FnOnce(&dyn Event) -> Result<()> + Send>;

pub struct Queue {
    driver: Box<dyn backend::Queue>,
    pub device: usize,
    pub number: usize,
    /// Intel's CPU driver runs a second kernel only while the host waits on its very queue.
    needs_host_thread: bool,
    pub lent_thread: LentThread,
    submitted: AtomicU64,
    completed: AtomicU64,
    /// The position of the newest entry in `state`. Once that is completed, there is none.
    last_event: AtomicU64,
    /// Threads that are submitting or waiting. The queue changes stream only when there are none.
    users: AtomicUsize,
    state: Mutex<State>,
}

/// Each list is in the order of positions.
#[derive(Default)]
struct State {
    marks: VecDeque<Arc<Mark>>,
    awaited: VecDeque<(u64, Arc<Mark>)>,
    watched: VecDeque<(u64, Box<dyn Event>, Watcher)>,
    events_since_poll: u32,
}

/// A position that the host and other queues can wait for.
pub struct Mark {
    queue: &'static Queue,
    position: u64,
    event: Box<dyn Event>,
}

/// Keeps a queue with its stream.
pub struct Lease(&'static Queue);

impl Queue {
    pub fn new(
        driver: Box<dyn backend::Queue>,
        device: usize,
        number: usize,
        needs_host_thread: bool,
    ) -> Self {
        Self {
            driver,
            device,
            number,
            needs_host_thread,
            lent_thread: LentThread::default(),
            submitted: AtomicU64::new(0),
            completed: AtomicU64::new(0),
            last_event: AtomicU64::new(0),
            users: AtomicUsize::new(0),
            state: Mutex::default(),
        }
    }

    #[inline]
    pub fn lease(&'static self) -> Lease {
        self.users.fetch_add(1, AcqRel);
        Lease(self)
    }

    /// A lease, if no other thread has one.
    #[inline]
    pub fn lease_alone(&'static self) -> Option<Lease> {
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

    /// Called with the state locked, after the driver has taken the entry.
    #[inline]
    fn next_position(&self) -> u64 {
        let position = self.submitted.load(Relaxed) + 1;
        self.submitted.store(position, Release);
        position
    }

    /// As [`Queue::next_position`], for an entry that holds an event.
    fn next_event_position(&self) -> u64 {
        // Published by the store of the position.
        self.last_event.store(self.submitted.load(Relaxed) + 1, Relaxed);
        self.next_position()
    }

    /// Returns the command's position.
    ///
    /// # Safety
    /// As for [`backend::Queue::submit`].
    #[inline(always)]
    pub unsafe fn submit(
        &'static self,
        command: &Command,
        watcher: Option<Watcher>,
    ) -> Result<u64> {
        let mut state = self.state.lock();
        // SAFETY: the caller's promise; the lock keeps submissions from racing.
        let event = unsafe { self.driver.submit(command, watcher.is_some()) }?;
        let (Some(event), Some(watcher)) = (event, watcher) else {
            return Ok(self.next_position());
        };
        let position = self.next_event_position();
        state.watched.push_back((position, event, watcher));
        drop(state);
        self.count_event().map_err(Error::past_retrying)?;
        Ok(position)
    }

    /// A mark behind all work so far; `None` if that work is known to be done.
    pub fn tip(&'static self) -> Result<Option<Arc<Mark>>> {
        if self.is_known_idle() {
            return Ok(None);
        }
        let mut state = self.state.lock();
        if let Some(last) = state.marks.back().filter(|it| it.position == self.submitted()) {
            return Ok(Some(last.clone()));
        }
        let event = self.driver.mark()?;
        let mark = Arc::new(Mark { queue: self, position: self.next_event_position(), event });
        state.marks.push_back(mark.clone());
        drop(state);
        self.count_event()?;
        Ok(Some(mark))
    }

    /// Makes later work wait for `mark`.
    pub fn wait_for(&'static self, mark: Arc<Mark>) -> Result<()> {
        if std::ptr::eq(mark.queue, self) || mark.is_known_reached() {
            return Ok(());
        }
        let mut state = self.state.lock();
        // SAFETY: all queues are of one platform, and `awaited` keeps the event.
        unsafe { self.driver.wait_for(&*mark.event) }?;
        state.awaited.push_back((self.next_event_position(), mark));
        drop(state);
        self.count_event()
    }

    /// Blocks until all work so far is done.
    #[inline(always)]
    pub fn finish(&'static self) -> Result<()> {
        let position = self.submitted();
        if self.completed() >= position {
            return Ok(());
        }
        if self.needs_host_thread && self.holds_events() {
            while let Some(mark) = self.unreached_dependency(position) {
                mark.wait()?;
            }
        }
        self.driver.finish()?;
        self.advance(position)
    }

    /// Asks the device whether all work so far is done, without blocking.
    pub fn is_idle(&'static self) -> Result<bool> {
        let position = self.submitted();
        if self.completed() >= position {
            return Ok(true);
        }
        match self.driver.is_idle()? {
            Some(true) => self.advance(position).map(|()| true),
            Some(false) => Ok(false),
            None => self.tip()?.map_or(Ok(true), |mark| mark.is_reached()),
        }
    }

    /// Learns how far the device has come, from the marks that exist.
    pub fn poll(&'static self) -> Result<()> {
        loop {
            let oldest = self.state.lock().marks.front().cloned();
            match oldest {
                Some(mark) if mark.event.is_complete()? => self.advance(mark.position)?,
                _ => return Ok(()),
            }
        }
    }

    fn count_event(&'static self) -> Result<()> {
        let mut state = self.state.lock();
        state.events_since_poll = (state.events_since_poll + 1) % EVENTS_BETWEEN_POLLS;
        if state.events_since_poll == 0 {
            drop(state);
            self.poll()?;
            // Leaves something for the next poll to find.
            self.tip()?;
        }
        Ok(())
    }

    /// The oldest mark that the queue waits for up to `position`, unless known to be reached.
    fn unreached_dependency(&self, position: u64) -> Option<Arc<Mark>> {
        let state = self.state.lock();
        // Waits are passed in order, so the reached ones come first, or nearly: a miss only means
        // that the driver waits for that mark instead of us.
        let first = (state.awaited).partition_point(|(_, mark)| mark.is_known_reached());
        let (at, mark) = state.awaited.get(first)?;
        (*at <= position && !mark.is_known_reached()).then(|| mark.clone())
    }

    /// Records that the device has passed `position`, and so every mark that it waited for.
    #[inline(always)]
    fn advance(&'static self, position: u64) -> Result<()> {
        if self.holds_events() {
            self.release_events(position)?;
        }
        // Last, so that whoever sees the position also sees what the watchers did.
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
            if mark.is_known_reached() {
                state.awaited.pop_front();
            } else {
                let (queue, reached) = (mark.queue, mark.position);
                drop(state);
                queue.advance(reached)?;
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
        while state.marks.front().is_some_and(|it| it.position <= position) {
            state.marks.pop_front();
        }
        Ok(())
    }
}

impl Mark {
    pub fn is_known_reached(&self) -> bool {
        self.queue.completed() >= self.position
    }

    /// Asks the device, without blocking.
    pub fn is_reached(&self) -> Result<bool> {
        if !self.is_known_reached() {
            if !self.event.is_complete()? {
                return Ok(false);
            }
            self.queue.advance(self.position)?;
        }
        Ok(true)
    }

    pub fn wait(&self) -> Result<()> {
        if self.is_known_reached() {
            return Ok(());
        }
        if !self.queue.needs_host_thread {
            self.event.wait()?;
        } else if let Some(_alone) = self.queue.lease_alone()
            && self.queue.submitted() == self.position
        {
            // Nothing lies behind the mark, so waiting for the whole queue is the same.
            self.queue.driver.finish()?;
        } else {
            self.queue.lent_thread.poll(&*self.event, &*self.queue.driver)?;
        }
        self.queue.advance(self.position)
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
