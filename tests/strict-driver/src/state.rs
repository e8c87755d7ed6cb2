//! Every object that the driver has handed out, under one lock.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::CString;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use level_zero_sys::*;

use crate::native::Binary;
use crate::protocol::Argument;
use crate::settings::SETTINGS;
use crate::spirv::Signature;

/// A handle is a number that is never used twice, so a stale one is always recognised.
pub type Handle = usize;

pub const DRIVER: Handle = 0x100;
pub const FIRST_DEVICE: Handle = 0x200;
pub const DEFAULT_CONTEXT: Handle = 0x1000;

pub struct State {
    pub contexts: Table<()>,
    pub lists: Table<List>,
    pub pools: Table<Pool>,
    pub events: Table<Event>,
    pub modules: Table<Arc<Module>>,
    pub logs: Table<CString>,
    pub kernels: Table<Kernel>,
    /// By start address.
    pub blocks: BTreeMap<usize, Block>,
    /// Bytes in use, by device.
    pub used: BTreeMap<usize, usize>,
}

static STATE: Mutex<State> = Mutex::new(State {
    contexts: Table::new("context"),
    lists: Table::new("command list"),
    pools: Table::new("event pool"),
    events: Table::new("event"),
    modules: Table::new("module"),
    logs: Table::new("build log"),
    kernels: Table::new("kernel"),
    blocks: BTreeMap::new(),
    used: BTreeMap::new(),
});

pub fn lock() -> MutexGuard<'static, State> {
    STATE.lock().unwrap()
}

impl State {
    pub fn check_context(&mut self, context: Handle) {
        if context != DEFAULT_CONTEXT {
            self.contexts.get(context);
        }
    }

    pub fn block_at(&self, address: usize) -> Option<&Block> {
        let (_, block) = self.blocks.range(..=address).next_back()?;
        (address < block.end()).then_some(block)
    }
}

pub fn device_index(device: Handle) -> usize {
    let index = device.wrapping_sub(FIRST_DEVICE);
    if index >= SETTINGS.devices {
        violation!("{device:#x} is not a device");
    }
    index
}

pub fn new_handle() -> Handle {
    static NEXT: AtomicUsize = AtomicUsize::new(DEFAULT_CONTEXT + 8);
    NEXT.fetch_add(8, Ordering::Relaxed)
}

pub struct Table<T> {
    kind: &'static str,
    pub live: BTreeMap<Handle, T>,
}

impl<T> Table<T> {
    const fn new(kind: &'static str) -> Self {
        Self { kind, live: BTreeMap::new() }
    }

    pub fn add(&mut self, object: T) -> Handle {
        let handle = new_handle();
        self.live.insert(handle, object);
        handle
    }

    pub fn get(&mut self, handle: Handle) -> &mut T {
        let object = self.live.get_mut(&handle);
        object.unwrap_or_else(|| violation!("{handle:#x} is not a live {}", self.kind))
    }

    pub fn remove(&mut self, handle: Handle) -> T {
        let object = self.live.remove(&handle);
        object.unwrap_or_else(|| violation!("{handle:#x} is not a live {}", self.kind))
    }
}

/// Where an object belongs.
#[derive(Clone, Copy, PartialEq)]
pub struct Place {
    pub context: Handle,
    pub device: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Device(usize),
    /// With no device, every device may use it.
    Shared(Option<usize>),
    Host,
    Mapped {
        writable: bool,
    },
}

#[derive(Clone, Copy)]
pub struct Block {
    pub id: Handle,
    pub context: Handle,
    pub kind: Kind,
    pub start: usize,
    pub size: usize,
    /// Unfinished commands that name the block.
    pub users: usize,
}

impl Block {
    pub fn end(&self) -> usize {
        self.start + self.size
    }

    pub fn device(&self) -> Option<usize> {
        match self.kind {
            Kind::Device(device) | Kind::Shared(Some(device)) => Some(device),
            _ => None,
        }
    }
}

pub struct List {
    pub place: Place,
    /// Its index among the queue groups.
    pub group: usize,
    pub synchronous: bool,
    /// Commands that have not finished. The first one stays here while it runs.
    pub pending: VecDeque<Arc<Command>>,
    pub finished: u64,
    pub running: bool,
    pub polls: u32,
    /// Whether a thread that a poll started is working through the list.
    pub in_background: bool,
    /// What kernels have printed, each with its signal event.
    pub output: Vec<(Option<Handle>, Vec<u8>)>,
}

impl List {
    pub fn appended(&self) -> u64 {
        self.finished + self.pending.len() as u64
    }
}

/// The moment when a list has finished `count` commands.
#[derive(Clone, Copy)]
pub struct Point {
    pub list: Handle,
    pub count: u64,
}

pub struct Command {
    pub waits: Vec<Handle>,
    pub signal: Option<Handle>,
    /// The start addresses of the blocks that it names.
    pub blocks: Vec<usize>,
    pub work: Work,
}

pub enum Work {
    Nothing,
    Copy { to: usize, from: usize, size: usize },
    Fill { to: usize, pattern: Vec<u8>, size: usize },
    Launch(Launch),
}

pub struct Launch {
    pub kernel: Handle,
    pub module: Arc<Module>,
    pub name: String,
    pub arguments: Vec<Argument>,
    pub group_size: [u32; 3],
    pub group_count: [u32; 3],
    pub indirect_access: ze_kernel_indirect_access_flags_t,
}

pub struct Pool {
    pub context: Handle,
    pub flags: ze_event_pool_flags_t,
    pub size: u32,
    /// Empty when every device may use the events.
    pub devices: Vec<usize>,
    pub taken: BTreeSet<u32>,
}

pub struct Event {
    pub pool: Handle,
    pub index: u32,
    /// Whether its scopes make the device's writes visible to the host.
    pub reaches_host: bool,
    /// The command that has signalled it since the last reset, or will.
    pub signaller: Option<Point>,
    /// The start and end of that command, once it has run.
    pub signalled: Option<ze_kernel_timestamp_data_t>,
    /// Unfinished commands that wait for it.
    pub waiters: usize,
}

pub struct Module {
    pub id: Handle,
    pub place: Place,
    pub binary: Binary,
    pub kernels: Vec<Signature>,
    pub has_global_variables: bool,
}

pub struct Kernel {
    pub module: Arc<Module>,
    pub signature: Signature,
    pub arguments: Vec<Option<Bound>>,
    pub group_size: Option<[u32; 3]>,
    pub indirect_access: ze_kernel_indirect_access_flags_t,
    /// The thread that has set something and not yet launched.
    pub preparer: Option<libc::pid_t>,
    /// Unfinished launches.
    pub users: usize,
}

#[derive(Clone)]
pub struct Bound {
    pub value: Argument,
    /// The block that a pointer lay in when it was set. The driver looks it up only then.
    pub block: Option<Block>,
}
