//! Events. Like a stream, an event is only an id: it holds a point from its record until that point
//! is reached. So it, too, may be leaked, or used after it was destroyed.

use foldhash::HashMap;

use super::{Point, Scheduler, Stream};
use crate::error::Result;
use crate::runtime::handle::{Handle, Kind};

const RECORDS_BEFORE_PRUNING: usize = 32;

/// A checked event handle. It may be a stream's, since each is accepted in the other's place.
#[derive(Clone, Copy)]
pub struct Event(Stream);

impl Event {
    pub fn handle(self) -> Handle {
        self.0.handle
    }
}

#[derive(Default)]
pub struct Records {
    points: HashMap<Handle, Point>,
    after_pruning: usize,
}

impl Records {
    fn set(&mut self, event: Handle, point: Option<Point>) {
        match point {
            Some(point) => self.points.insert(event, point),
            None => self.points.remove(&event),
        };
        // Queues poll their own marks, so what is known here keeps up with the device.
        if self.points.len() > 2 * self.after_pruning + RECORDS_BEFORE_PRUNING {
            self.points.retain(|_, point| !point.is_known_reached());
            self.after_pruning = self.points.len();
        }
    }
}

impl Scheduler {
    pub fn create_event(&self) -> Event {
        Event(self.issue(Kind::Event, self.devices.current()))
    }

    pub fn event(&self, handle: Handle) -> Result<Event> {
        self.identify(handle, "event").map(Event)
    }

    pub fn record(&'static self, Event(event): Event, stream: Stream) -> Result<()> {
        let end = self.end_of(stream)?;
        if event.handle.payload(Kind::Event).is_some() {
            self.records.lock().set(event.handle, end);
            return Ok(());
        }
        // A stream in an event's place covers the record by waiting for it.
        self.queue_wait(event, end)
    }

    /// Makes the stream's later work wait for `event`, without blocking the host.
    pub fn stream_wait(&'static self, stream: Stream, Event(event): Event) -> Result<()> {
        self.queue_wait(stream, self.record_of(event.handle))?;
        self.queue_wait(stream, self.end_of(event)?)
    }

    /// Blocks until the work before the event's latest record is done.
    pub fn finish_event(&self, Event(event): Event) -> Result<()> {
        self.record_of(event.handle).map_or(Ok(()), Point::wait)?;
        self.finish(event)
    }

    /// Asks the device, without blocking.
    pub fn is_reached(&self, event: Event) -> Result<bool> {
        self.record_of(event.handle()).map_or(Ok(true), Point::is_reached)
    }

    pub(super) fn record_of(&self, event: Handle) -> Option<Point> {
        self.records.lock().points.get(&event).copied()
    }

    /// The exact point behind the stream's work, unless that is known to be done.
    pub fn end_of(&self, stream: Stream) -> Result<Option<Point>> {
        let Some(lease) = self.find(stream) else { return Ok(None) };
        let end = lease.queue().end();
        end.mark().map_err(self.devices.blame(stream.device))?;
        Ok(end.unless_reached())
    }

    pub fn queue_wait(&'static self, stream: Stream, point: Option<Point>) -> Result<()> {
        let Some(point) = point.and_then(Point::unless_reached) else { return Ok(()) };
        let queued = self.lease(stream).and_then(|lease| lease.queue().wait_for(point));
        queued.map_err(self.devices.blame(stream.device))
    }
}
