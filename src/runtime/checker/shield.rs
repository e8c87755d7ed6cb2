//! Catches the host touching device memory, where that is ordinary memory of this process.
//!
//! A block's pages are closed, except from the submission of a command that was given the block
//! until a wait has seen that command end. A fault on a closed page is reported by the block's name.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::OnceLock;

use crate::backend::{Address, signals};
use crate::error::{Error, ErrorKind};
use crate::runtime::host_pages::whole_pages;
use crate::runtime::lifecycle;
use crate::runtime::memory::Block;
use crate::runtime::schedule::{Fence, Queue};
use crate::sync::Mutex;

/// Each closed block costs two of the process's memory maps, of which Linux allows 65,530.
const MOST_BLOCKS: usize = 8192;

#[derive(Default)]
pub struct Shield(Mutex<Shielded>);

#[derive(Default)]
struct Shielded {
    /// By the start of their pages.
    blocks: BTreeMap<usize, Entry>,
    open: Vec<usize>,
}

struct Entry {
    block: Block,
    pages: Range<usize>,
    is_open: bool,
    passes: usize,
    uses: Fence,
}

/// Keeps blocks open while their command is being submitted.
pub struct Pass<'a> {
    shield: &'a Shield,
    queue: &'static Queue,
    starts: Vec<usize>,
}

/// The shield that the signal handler consults, and the handler that it replaced.
static INSTALLED: OnceLock<(&Shield, libc::sigaction)> = OnceLock::new();

impl Shield {
    /// `extent` is the block with its guards, and shares no page with other memory.
    pub fn add(&'static self, block: &Block, extent: Range<usize>) {
        INSTALLED.get_or_init(|| (self, install_handler()));
        let (blocks, pages) = (&mut self.0.lock().blocks, whole_pages(&extent));
        if blocks.len() < MOST_BLOCKS {
            protect(&pages, libc::PROT_NONE);
            let entry =
                Entry { block: *block, pages, is_open: false, passes: 0, uses: Fence::default() };
            blocks.insert(entry.pages.start, entry);
        }
    }

    pub fn remove(&self, block: &Block) {
        let mut shielded = self.0.lock();
        let start = shielded.start_holding(block.start);
        if let Some(entry) = start.and_then(|start| shielded.blocks.remove(&start)) {
            protect(&entry.pages, libc::PROT_READ | libc::PROT_WRITE);
        }
    }

    /// Opens the blocks that hold `addresses`, or all of them, for a command on `queue`.
    pub fn open(&self, queue: &'static Queue, addresses: Option<&[Address]>) -> Pass<'_> {
        let shielded = &mut *self.0.lock();
        let starts: Vec<_> = match addresses {
            Some(some) => some.iter().filter_map(|&it| shielded.start_holding(it)).collect(),
            None => shielded.blocks.keys().copied().collect(),
        };
        for start in &starts {
            let Some(entry) = shielded.blocks.get_mut(start) else { continue };
            entry.passes += 1;
            if !std::mem::replace(&mut entry.is_open, true) {
                protect(&entry.pages, libc::PROT_READ | libc::PROT_WRITE);
                shielded.open.push(*start);
            }
        }
        Pass { shield: self, queue, starts }
    }

    pub fn close_unused(&self) {
        let Shielded { blocks, open } = &mut *self.0.lock();
        open.retain(|start| {
            let Some(entry) = blocks.get_mut(start).filter(|it| it.is_open) else { return false };
            entry.is_open = entry.passes > 0 || !entry.uses.is_known_passed();
            if !entry.is_open {
                protect(&entry.pages, libc::PROT_NONE);
            }
            entry.is_open
        });
    }
}

impl Shielded {
    fn start_holding(&self, address: Address) -> Option<usize> {
        let (&start, entry) = self.blocks.range(..=address.0).next_back()?;
        entry.pages.contains(&address.0).then_some(start)
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        let blocks = &mut self.shield.0.lock().blocks;
        for start in &self.starts {
            if let Some(entry) = blocks.get_mut(start) {
                entry.uses.add(self.queue.end());
                entry.passes = entry.passes.saturating_sub(1);
            }
        }
    }
}

fn protect(pages: &Range<usize>, access: c_int) {
    // SAFETY: the pages belong to one of our blocks. A failure only leaves them as they were.
    unsafe { libc::mprotect(pages.start as _, pages.len(), access) };
}

fn install_handler() -> libc::sigaction {
    let before = signals::action(libc::SIGSEGV);
    let mut ours = before;
    ours.sa_sigaction = on_fault as *const () as usize;
    // Not on an alternate stack, which may be too small for the report.
    ours.sa_flags = libc::SA_SIGINFO | libc::SA_NODEFER;
    // SAFETY: the library is never unloaded, so the handler stays valid.
    unsafe { libc::sigaction(libc::SIGSEGV, &ours, std::ptr::null_mut()) };
    before
}

extern "C" fn on_fault(signal: c_int, details: *mut libc::siginfo_t, context: *mut c_void) {
    let Some((shield, before)) = INSTALLED.get() else { return };
    // SAFETY: the kernel passes the details of the fault.
    let address = Address::of(unsafe { (*details).si_addr() });
    // No code touches a block under this lock, so the thread that faulted does not hold it.
    let shielded = shield.0.lock();
    let block = shielded.start_holding(address).map(|start| shielded.blocks[&start].block);
    drop(shielded);
    if let Some(block) = block {
        let error = Error::of(
            ErrorKind::MemoryFault,
            format!("the host, or a kernel that was not given it, touched {address} in {block}"),
            "the host cannot reach a GPU's own memory: copy with gpu.memcpy, or allocate with \
             gpu.alloc host_shared",
        );
        lifecycle::fail("MGPU_CHECK", &error);
    }
    // SAFETY: the earlier handler is called as its flags say. With none, the signal comes again
    // and has its usual effect.
    unsafe {
        match before.sa_sigaction {
            libc::SIG_DFL | libc::SIG_IGN => {
                libc::sigaction(signal, before, std::ptr::null_mut());
                libc::raise(signal);
            }
            handler if before.sa_flags & libc::SA_SIGINFO != 0 => {
                type Detailed = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);
                std::mem::transmute::<usize, Detailed>(handler)(signal, details, context)
            }
            handler => std::mem::transmute::<usize, extern "C" fn(c_int)>(handler)(signal),
        }
    }
}
