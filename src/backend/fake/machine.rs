//! The devices' memory and queues, and what their commands do.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use crate::backend::{ALIGNMENT, Address, DeviceIndex, DeviceInfo, MemoryKind, Usm};
use crate::error::{Error, Result};

pub(super) enum Work {
    Step {
        values: usize,
        count: usize,
        amount: u32,
        is_indirect: bool,
    },
    Gate,
    Copy {
        to: usize,
        from: usize,
        bytes: usize,
    },
    Fill {
        to: usize,
        pattern: Vec<u8>,
        bytes: usize,
    },
    Mark,
    /// For this many commands of that queue.
    Wait(usize, usize),
}

pub(super) struct Line {
    device: DeviceIndex,
    pending: VecDeque<Work>,
    done: usize,
}

pub struct Machine {
    devices: Vec<DeviceInfo>,
    pub(super) queues: Vec<Line>,
    /// By their start, with the memory behind them. A mapping has none.
    allocations: BTreeMap<usize, (Usm, Vec<u8>)>,
    /// Whether asking about work makes it run. Waiting always does.
    pub polls_run_work: bool,
    pub gates_are_open: bool,
    pub peak_bytes: usize,
    pub bytes_ever_mapped: usize,
    pub live_programs: usize,
    pub batches: usize,
}

impl Machine {
    pub(super) fn new(devices: Vec<DeviceInfo>) -> Self {
        Self {
            devices,
            queues: Vec::new(),
            allocations: BTreeMap::new(),
            polls_run_work: false,
            gates_are_open: false,
            peak_bytes: 0,
            bytes_ever_mapped: 0,
            live_programs: 0,
            batches: 0,
        }
    }

    pub fn queue_count(&self) -> usize {
        self.queues.len()
    }

    pub fn held_bytes(&self) -> usize {
        self.allocations.values().map(|(usm, _)| usm.bytes).sum()
    }

    pub fn mapping_count(&self) -> usize {
        self.allocations.values().filter(|(_, memory)| memory.is_empty()).count()
    }

    pub(super) fn add_queue(&mut self, device: DeviceIndex) -> usize {
        self.queues.push(Line { device, pending: VecDeque::new(), done: 0 });
        self.queues.len() - 1
    }

    pub(super) fn allocate(
        &mut self,
        device: DeviceIndex,
        kind: MemoryKind,
        bytes: usize,
    ) -> Result<Address> {
        if (self.held_bytes() + bytes) as u64 > self.devices[device.0].memory_bytes {
            return Err(Error::out_of_memory("the fake device is full"));
        }
        let mut memory = vec![0u8; bytes + ALIGNMENT];
        let base = Address((memory.as_mut_ptr() as usize).next_multiple_of(ALIGNMENT));
        let device = (kind != MemoryKind::Host).then_some(device);
        self.allocations.insert(base.0, (Usm { kind, device, base, bytes }, memory));
        self.peak_bytes = self.peak_bytes.max(self.held_bytes());
        Ok(base)
    }

    pub(super) fn map(&mut self, pages: Range<usize>) {
        let below_end = self.allocations.range(..pages.end).next_back();
        assert!(
            below_end.is_none_or(|(start, (usm, _))| start + usm.bytes <= pages.start),
            "mappings overlap"
        );
        let (base, bytes) = (Address(pages.start), pages.len());
        self.bytes_ever_mapped += bytes;
        self.allocations.insert(
            base.0,
            (Usm { kind: MemoryKind::Host, device: None, base, bytes }, Vec::new()),
        );
    }

    pub(super) fn free(&mut self, address: Address) {
        let (usm, _) = self.allocations.remove(&address.0).expect("no allocation starts there");
        let holds = |at: &usize| (address.0..address.0 + usm.bytes).contains(at);
        let is_used = self.queues.iter().flat_map(|line| &line.pending).any(|work| match work {
            Work::Step { values: to, .. } | Work::Fill { to, .. } => holds(to),
            Work::Copy { to, from, .. } => holds(to) || holds(from),
            _ => false,
        });
        assert!(!is_used, "{address} is freed under queued work");
    }

    pub(super) fn locate(&self, address: usize) -> Option<Usm> {
        let (start, (usm, _)) = self.allocations.range(..=address).next_back()?;
        (address - start < usm.bytes).then_some(*usm)
    }

    /// Returns how many commands the queue has then been given.
    pub(super) fn push(&mut self, queue: usize, work: Work) -> usize {
        self.queues[queue].pending.push_back(work);
        self.length(queue)
    }

    pub(super) fn length(&self, queue: usize) -> usize {
        self.queues[queue].done + self.queues[queue].pending.len()
    }

    pub(super) fn poll(&mut self, queue: usize, count: usize) -> bool {
        self.queues[queue].done >= count || self.polls_run_work && self.run(queue, count)
    }

    pub(super) fn wait(&mut self, queue: usize, count: usize) {
        assert!(self.run(queue, count), "the host waits for a closed gate");
    }

    /// Runs the queue's first `count` commands, and nothing that they do not need.
    fn run(&mut self, queue: usize, count: usize) -> bool {
        while self.queues[queue].done < count {
            let can_start = match self.queues[queue].pending[0] {
                Work::Gate => self.gates_are_open,
                Work::Wait(other, count) => self.run(other, count),
                _ => true,
            };
            if !can_start {
                return false;
            }
            let line = &mut self.queues[queue];
            let (device, work) = (line.device, line.pending.pop_front().unwrap());
            line.done += 1;
            self.execute(device, work);
        }
        true
    }

    fn execute(&self, device: DeviceIndex, work: Work) {
        let reach = |address: usize, bytes: usize| {
            let info = &self.devices[device.0];
            let is_reachable = match self.locate(address) {
                Some(usm) => {
                    let is_mapping = self.allocations[&usm.base.0].1.is_empty();
                    address + bytes <= usm.base.0 + usm.bytes
                        && usm.device.is_none_or(|owner| owner == device)
                        && (!is_mapping || info.maps_host_pages)
                }
                None => info.system_memory,
            };
            assert!(is_reachable, "device {device} cannot reach {bytes} bytes at {address:#x}");
            address as *mut u8
        };
        // SAFETY: each range is a live allocation, or host memory that the test keeps.
        unsafe {
            match work {
                Work::Step { mut values, count, amount, is_indirect } => {
                    if is_indirect {
                        values = reach(values, 8).cast::<usize>().read();
                    }
                    let values = std::slice::from_raw_parts_mut(
                        reach(values, 4 * count).cast::<u32>(),
                        count,
                    );
                    values.iter_mut().for_each(|it| *it = it.wrapping_mul(3).wrapping_add(amount));
                }
                Work::Copy { to, from, bytes } => {
                    reach(to, bytes).copy_from(reach(from, bytes), bytes)
                }
                Work::Fill { to, pattern, bytes } => {
                    let memory = std::slice::from_raw_parts_mut(reach(to, bytes), bytes);
                    memory.chunks_mut(pattern.len()).for_each(|it| it.copy_from_slice(&pattern));
                }
                Work::Gate | Work::Mark | Work::Wait(..) => {}
            }
        }
    }
}
