//! A driver event at a position of a queue, which the host and other queues can wait for.

use std::thread;
use std::time::{Duration, Instant};

use super::fence::Point;
use crate::backend::Event;
use crate::error::Result;

/// Work that ends this soon is not worth a sleep, or a lent thread.
const PATIENCE: Duration = Duration::from_micros(200);
const POLL_INTERVAL: Duration = Duration::from_micros(100);

pub struct Mark {
    pub point: Point,
    pub event: Box<dyn Event>,
}

impl Mark {
    /// Asks the device, without blocking.
    pub fn is_reached(&self) -> Result<bool> {
        if !self.point.is_known_reached() {
            if !self.event.is_complete()? {
                return Ok(false);
            }
            self.point.queue.advance(self.point.position)?;
        }
        Ok(true)
    }

    pub fn wait(&self) -> Result<()> {
        let Point { queue, position } = self.point;
        if self.point.is_known_reached() {
            return Ok(());
        }
        if queue.lent_thread.is_none() {
            self.event.wait()?;
            return queue.advance(position);
        }
        queue.wait_for_dependencies(position)?;
        if let Some(_alone) = queue.lease_alone()
            && queue.submitted() == position
        {
            // Nothing lies behind the mark, so waiting for the whole queue is the same.
            queue.driver.finish()?;
        } else {
            self.poll_until(None)?;
        }
        queue.advance(position)
    }

    /// Whether the mark was reached in time.
    pub fn poll_until(&self, deadline: Option<Instant>) -> Result<bool> {
        let (queue, began) = (self.point.queue, Instant::now());
        while !self.is_reached()? {
            let now = Instant::now();
            if deadline.is_some_and(|deadline| now >= deadline) {
                return Ok(false);
            }
            if now - began < PATIENCE {
                thread::yield_now();
                continue;
            }
            if let Some(lent_thread) = &queue.lent_thread {
                lent_thread.lend(&*queue.driver);
            }
            thread::sleep(POLL_INTERVAL);
        }
        Ok(true)
    }
}
