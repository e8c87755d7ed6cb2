//! A point behind all work so far, on every queue of every device.

use std::sync::Arc;

use super::Runtime;
use super::queue::Mark;
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Fence(pub Vec<Arc<Mark>>);

impl Runtime {
    pub(super) fn fence(&'static self) -> Result<Fence> {
        let queues = self.devices.iter().flat_map(|device| device.queues.active());
        let marks = queues.filter_map(|queue| queue.tip().transpose());
        marks.collect::<Result<_>>().map(Fence)
    }
}

impl Fence {
    /// Asks the devices, without blocking.
    pub fn is_passed(&mut self) -> Result<bool> {
        while let Some(mark) = self.0.last() {
            if !mark.is_reached()? {
                return Ok(false);
            }
            self.0.pop();
        }
        Ok(true)
    }

    pub fn wait(&self) -> Result<()> {
        self.0.iter().try_for_each(|mark| mark.wait())
    }
}
