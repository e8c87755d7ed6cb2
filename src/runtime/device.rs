//! One device of the chosen platform.

use std::sync::atomic::AtomicU64;

use super::queue_pool::QueuePool;
use crate::backend::DeviceInfo;

pub struct Device {
    pub index: usize,
    pub info: DeviceInfo,
    pub queues: QueuePool,
    /// How many streams and events have been given out. Serial 0 is the NULL stream.
    pub issued: AtomicU64,
}

impl Device {
    pub fn new((index, info): (usize, DeviceInfo)) -> Self {
        Self { index, info, queues: QueuePool::default(), issued: AtomicU64::new(1) }
    }
}
