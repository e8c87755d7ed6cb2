//! Places in the queues. They hold no driver object, so any table may keep and drop them.

use std::time::Instant;

use super::queue::Queue;
use crate::error::Result;

/// A position of one queue. Waiting for it goes by the first mark at or behind it, so it is exact
/// only if a mark came before the next work that may not end.
#[derive(Clone, Copy)]
pub struct Point {
    pub queue: &'static Queue,
    pub position: u64,
}

impl Point {
    pub fn is_known_reached(self) -> bool {
        self.queue.completed() >= self.position
    }

    pub fn unless_reached(self) -> Option<Self> {
        (!self.is_known_reached()).then_some(self)
    }

    pub fn is_on(self, queue: &Queue) -> bool {
        std::ptr::eq(self.queue, queue)
    }

    /// Makes the point exact, if it is the end of its queue.
    pub fn mark(self) -> Result<()> {
        self.queue.mark_at(self.position).map(drop)
    }

    /// Asks the device, without blocking.
    pub fn is_reached(self) -> Result<bool> {
        self.queue.mark_at(self.position)?.map_or(Ok(true), |mark| mark.is_reached())
    }

    pub fn wait(self) -> Result<()> {
        self.queue.mark_at(self.position)?.map_or(Ok(()), |mark| mark.wait())?;
        self.queue.report()
    }
}

/// Points of any number of queues, passed when all of them are reached.
#[derive(Clone, Default)]
pub struct Fence(Vec<Point>);

impl Fence {
    /// Takes the place of an earlier point of the same queue.
    pub fn add(&mut self, point: Point) {
        match self.0.iter_mut().find(|known| known.is_on(point.queue)) {
            Some(known) => known.position = known.position.max(point.position),
            None => self.0.push(point),
        }
    }

    /// The points that are not known to be reached.
    pub fn ahead(&self) -> impl Iterator<Item = Point> {
        self.0.iter().filter_map(|point| point.unless_reached())
    }

    pub fn is_known_passed(&self) -> bool {
        self.ahead().next().is_none()
    }

    /// Asks the devices, without blocking.
    pub fn is_passed(&self) -> Result<bool> {
        self.ahead().try_fold(true, |passed, point| Ok(passed && point.is_reached()?))
    }

    pub fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(|point| point.wait())
    }

    /// Whether the fence was passed in time.
    pub fn wait_until(&self, deadline: Instant) -> Result<bool> {
        for point in self.ahead() {
            if let Some(mark) = point.queue.mark_at(point.position)?
                && !mark.poll_until(Some(deadline))?
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Extend<Point> for Fence {
    fn extend<Points: IntoIterator<Item = Point>>(&mut self, points: Points) {
        points.into_iter().for_each(|point| self.add(point));
    }
}

impl FromIterator<Point> for Fence {
    fn from_iter<Points: IntoIterator<Item = Point>>(points: Points) -> Self {
        let mut fence = Self::default();
        fence.extend(points);
        fence
    }
}
