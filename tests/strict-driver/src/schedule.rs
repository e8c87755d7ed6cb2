//! Runs commands as late as the specification allows: only those that a host wait depends on.

use std::collections::BTreeSet;
use std::sync::{Condvar, LazyLock, MutexGuard};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use level_zero_sys::*;

use crate::arena::{ARENA, COPYING};
use crate::call::{Outcome, require_device};
use crate::settings::SETTINGS;
use crate::state::{self, Command, Handle, Point, State, Work};
use crate::worker;

pub const NANOSECONDS_PER_TICK: u64 = 52;
pub const TIMESTAMP_BITS: u32 = 32;

/// How long another thread gets to append the signal of an event that is being waited for.
const HANG_LIMIT: Duration = Duration::from_secs(10);
const RECHECK: Duration = Duration::from_millis(100);

/// Notified when a command is appended or finishes.
pub static CHANGED: Condvar = Condvar::new();

type Guard = MutexGuard<'static, State>;

#[derive(Clone, Copy)]
pub enum Goal {
    List(Point),
    Event(Handle),
}

enum Step {
    Reached,
    Run(Handle),
    /// Another thread is running the command that is needed.
    Busy,
    Unsignalled(Handle),
}

/// A host wait. `timeout` is in nanoseconds, and 0 makes it a poll.
pub fn wait(mut state: Guard, goal: Goal, timeout: u64) -> Outcome<Guard> {
    let began = Instant::now();
    let mut last_progress = began;
    if timeout != u64::MAX {
        poll(&mut state, goal, timeout != 0);
    }
    loop {
        require_device()?;
        let left = Duration::from_nanos(timeout).saturating_sub(began.elapsed());
        match next_step(&mut state, goal) {
            Step::Reached => return Ok(state),
            _ if left.is_zero() => return Err(ZE_RESULT_NOT_READY),
            Step::Run(list) if timeout == u64::MAX => state = run_first(state, list),
            Step::Unsignalled(event) => {
                if last_progress.elapsed() > HANG_LIMIT {
                    violation!("the wait would never end: nothing signals event {event:#x}");
                }
                state = CHANGED.wait_timeout(state, left.min(RECHECK)).unwrap().0;
                continue;
            }
            _ => state = CHANGED.wait_timeout(state, left.min(RECHECK)).unwrap().0,
        }
        last_progress = Instant::now();
    }
}

/// A wait that cannot block starts the work on another thread, once it has been asked often enough.
fn poll(state: &mut State, goal: Goal, at_once: bool) {
    let Some(point) = point_of(state, goal) else {
        return;
    };
    let Some(list) = state.lists.live.get_mut(&point.list) else {
        return;
    };
    if list.finished >= point.count || list.in_background {
        return;
    }
    list.polls += 1;
    if at_once || list.polls > SETTINGS.polls {
        (list.polls, list.in_background) = (0, true);
        thread::spawn(move || {
            if let Ok(mut state) = wait(state::lock(), Goal::List(point), u64::MAX)
                && let Some(list) = state.lists.live.get_mut(&point.list)
            {
                list.in_background = false;
            }
        });
    }
}

fn point_of(state: &mut State, goal: Goal) -> Option<Point> {
    match goal {
        Goal::List(point) => Some(point),
        Goal::Event(event) => state.events.get(event).signaller,
    }
}

/// Follows the waits from the goal to a command that can run.
fn next_step(state: &mut State, mut goal: Goal) -> Step {
    let mut visited = BTreeSet::new();
    loop {
        let point = match (point_of(state, goal), goal) {
            (Some(point), _) => point,
            (None, Goal::Event(handle) | Goal::List(Point { list: handle, .. })) => {
                return Step::Unsignalled(handle);
            }
        };
        // Only a list that has finished can have been destroyed.
        let list = state.lists.live.get(&point.list);
        let Some(list) = list.filter(|list| list.finished < point.count) else {
            return Step::Reached;
        };
        if list.running {
            return Step::Busy;
        }
        if !visited.insert(point.list) {
            violation!("command lists wait for each other in a circle");
        }
        let mut waits = list.pending[0].waits.iter();
        match waits.find(|&&event| state.events.get(event).signalled.is_none()) {
            Some(&event) => goal = Goal::Event(event),
            None => return Step::Run(point.list),
        }
    }
}

fn run_first(mut state: Guard, handle: Handle) -> Guard {
    let list = state.lists.get(handle);
    list.running = true;
    let command = list.pending[0].clone();
    drop(state);

    let kernelStart = timestamp();
    let printed = execute(&command);
    let times = ze_kernel_timestamp_data_t { kernelStart, kernelEnd: timestamp() };

    let mut state = state::lock();
    // After the loss of the device, anything may have been released meanwhile.
    if require_device().is_ok() {
        let list = state.lists.get(handle);
        list.pending.pop_front();
        list.finished += 1;
        (list.running, list.polls) = (false, 0);
        if !printed.is_empty() {
            list.output.push((command.signal, printed));
        }
        release_operands(&mut state, &command);
        if let Some(event) = command.signal {
            state.events.get(event).signalled = Some(times);
        }
    }
    CHANGED.notify_all();
    state
}

fn release_operands(state: &mut State, command: &Command) {
    for &event in &command.waits {
        state.events.get(event).waiters -= 1;
    }
    for start in &command.blocks {
        state.blocks.get_mut(start).unwrap().users -= 1;
    }
    if let Work::Launch(launch) = &command.work {
        state.kernels.get(launch.kernel).users -= 1;
    }
}

/// Returns what the command printed.
fn execute(command: &Command) -> Vec<u8> {
    match command.work {
        Work::Nothing => {}
        Work::Launch(ref launch) => return worker::run(launch, &command.blocks),
        Work::Copy { to, from, size } => {
            COPYING.set(true);
            // SAFETY: blocks were checked at the append, and cannot be freed while in use. The
            // caller vouches for plain memory, and a fault in it is reported.
            unsafe { ptr::copy(ARENA.pointer(from), ARENA.pointer(to), size) };
            COPYING.set(false);
        }
        Work::Fill { to, ref pattern, size } => {
            let chunk = pattern.repeat(size.min(1 << 16) / pattern.len());
            for done in (0..size).step_by(chunk.len()) {
                let length = chunk.len().min(size - done);
                // SAFETY: the range was checked at the append, and cannot be freed while in use.
                unsafe { ptr::copy(chunk.as_ptr(), ARENA.pointer(to + done), length) };
            }
        }
    }
    Vec::new()
}

/// The counter wraps soon after its first reading, so that short tests meet that too.
fn timestamp() -> u64 {
    static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
    let nanoseconds = EPOCH.elapsed().as_nanos() as u64;
    let ticks = (nanoseconds / NANOSECONDS_PER_TICK).wrapping_sub(1 << 20);
    ticks % (1 << TIMESTAMP_BITS)
}

/// Prints the held-back output of a list: all of it, or that of the kernel which signals `event`.
pub fn flush_output(state: &mut State, list: Handle, event: Option<Handle>) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    let Some(list) = state.lists.live.get_mut(&list) else {
        return;
    };
    for (_, text) in list.output.extract_if(.., |entry| event.is_none() || entry.0 == event) {
        // SAFETY: `text` is valid for its length, and C's stdout always is a stream.
        unsafe {
            libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
            libc::fflush(stdout);
        }
    }
}
