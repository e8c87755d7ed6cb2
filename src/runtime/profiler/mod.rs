//! `MGPU_PROFILE`: device times from the events of the commands themselves, so nothing runs twice.

mod table;
mod trace;

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::schedule::{Queue, Watcher};
use crate::config::Profile;
use crate::error::{Result, print_to_stderr};
use crate::sync::{Mutex, Rank};
use table::Table;
use trace::Trace;

#[derive(Clone)]
pub enum Work {
    Kernel(Arc<str>),
    /// One piece of a copy or a fill.
    Transfer {
        direction: Direction,
        bytes: usize,
        is_first: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Direction {
    ToDevice,
    ToHost,
    OnDevice,
    Fill,
}

impl Direction {
    fn name(self) -> &'static str {
        match self {
            Self::ToDevice => "host to device",
            Self::ToHost => "device to host",
            Self::OnDevice => "device to device",
            Self::Fill => "fill",
        }
    }
}

pub struct Profiler {
    began: Instant,
    table: Mutex<Table>,
    trace: Option<Mutex<Trace>>,
}

impl Profiler {
    pub fn new(profile: &Profile) -> Result<Self> {
        let trace = match profile {
            Profile::Table => None,
            Profile::TableAndTrace(path) => Some(Mutex::new(Rank::Table, Trace::create(path)?)),
        };
        Ok(Self { began: Instant::now(), table: Mutex::default(), trace })
    }

    fn since_start(&self, instant: Instant) -> Duration {
        instant.saturating_duration_since(self.began)
    }

    /// What to do when a command that is about to be submitted has run.
    pub fn watcher(&'static self, queue: &'static Queue, work: Work) -> Watcher {
        let submitted = self.began.elapsed();
        Box::new(move |event| {
            let times = event.device_times()?;
            self.table.lock().add(&work, times.end.saturating_sub(times.start));
            if let Some(trace) = &self.trace {
                let window = submitted..self.began.elapsed();
                trace.lock().add_command(queue, &work, times, window);
            }
            Ok(())
        })
    }

    pub fn record_build(&self, began: Instant, from_disk: bool) {
        self.table.lock().add_build(began.elapsed(), from_disk);
        self.record_call(if from_disk { "load from the disk cache" } else { "build" }, began);
    }

    /// Puts what the calling thread has done since `began` on its track.
    pub fn record_call(&self, name: &str, began: Instant) {
        if let Some(trace) = &self.trace {
            let span = self.since_start(began)..self.began.elapsed();
            trace.lock().add_host_span(name, span);
        }
    }

    pub fn finish(&self, peak_bytes: usize) -> Result<()> {
        print_to_stderr(&self.table.lock().render(peak_bytes as u64));
        self.close_trace()
    }

    pub fn close_trace(&self) -> Result<()> {
        self.trace.as_ref().map_or(Ok(()), |trace| trace.lock().close())
    }
}
