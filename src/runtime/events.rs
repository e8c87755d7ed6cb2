//! Events. Like a stream, an event is only an id: it holds a mark from its record until that mark
//! is reached. So it, too, may be leaked, or used after it was destroyed.

use std::sync::Arc;

use foldhash::HashMap;

use super::handle::{Handle, Kind};
use super::queue::Mark;
use super::{Runtime, Stream};
use crate::error::Result;
use crate::sync::Mutex;

const RECORDS_BEFORE_PRUNING: usize = 32;

#[derive(Default)]
pub struct Records(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    marks: HashMap<Handle, Arc<Mark>>,
    after_pruning: usize,
}

impl Records {
    fn get(&self, event: Handle) -> Option<Arc<Mark>> {
        self.0.lock().marks.get(&event).cloned()
    }

    fn set(&self, event: Handle, mark: Option<Arc<Mark>>) {
        let mut pending = self.0.lock();
        match mark {
            Some(mark) => pending.marks.insert(event, mark),
            None => pending.marks.remove(&event),
        };
        // Queues poll their own marks, so what is known here keeps up with the device.
        if pending.marks.len() > 2 * pending.after_pruning + RECORDS_BEFORE_PRUNING {
            pending.marks.retain(|_, mark| !mark.is_known_reached());
            pending.after_pruning = pending.marks.len();
        }
    }
}

impl Runtime {
    pub fn create_event(&self) -> Handle {
        self.issue(Kind::Event, self.current_device()).handle
    }

    pub fn record_event(&'static self, event: Handle, stream: Stream) -> Result<()> {
        let target = self.identify(event, "event")?;
        let mark = self.stream_tip(stream)?;
        if event.payload(Kind::Event).is_some() {
            self.events.set(event, mark);
            return Ok(());
        }
        // A stream in an event's place covers the record by waiting for it.
        self.queue_wait(target, mark)
    }

    /// Makes the stream's later work wait for `event`, without blocking the host.
    pub fn stream_wait_event(&'static self, stream: Stream, event: Handle) -> Result<()> {
        let source = self.identify(event, "event")?;
        self.wait_for_record(stream, event)?;
        self.queue_wait(stream, self.stream_tip(source)?)
    }

    pub fn synchronize_event(&'static self, event: Handle) -> Result<()> {
        let as_stream = self.identify(event, "event")?;
        if let Some(mark) = self.events.get(event) {
            mark.wait()?;
        }
        self.synchronize(as_stream)
    }

    pub(super) fn wait_for_record(&'static self, stream: Stream, event: Handle) -> Result<()> {
        self.queue_wait(stream, self.events.get(event))
    }

    /// A mark behind the stream's work, unless that is known to be done.
    fn stream_tip(&self, stream: Stream) -> Result<Option<Arc<Mark>>> {
        let lease = self.devices[stream.device].queues.find(stream.handle);
        let tip = lease.map_or(Ok(None), |lease| lease.queue().tip());
        tip.map_err(self.blame(stream.device))
    }

    fn queue_wait(&'static self, stream: Stream, mark: Option<Arc<Mark>>) -> Result<()> {
        let Some(mark) = mark.filter(|mark| !mark.is_known_reached()) else {
            return Ok(());
        };
        let queued = self.lease(stream).and_then(|lease| lease.queue().wait_for(mark));
        queued.map_err(self.blame(stream.device))
    }
}
