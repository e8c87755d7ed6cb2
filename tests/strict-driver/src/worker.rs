//! The `strict-device` processes that compile and run kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::Duration;
use std::{array, mem};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::access::Access;
use crate::arena::{self, ARENA};
use crate::protocol::{self, Dispatch, Grant, Reply, Request};
use crate::state::{Handle, Launch, Module};

const PROGRAM: &str = "strict-device";
const MOST_WORKERS: usize = 4;
/// A worker runs one kernel at a time. After this wait another one starts, so that a kernel which
/// spins does not hold up other lists.
const PATIENCE: Duration = Duration::from_secs(1);

/// A busy worker is missing from its slot.
static WORKERS: Mutex<Vec<Option<Worker>>> = Mutex::new(Vec::new());
static RETURNED: Condvar = Condvar::new();

struct Worker {
    socket: BufReader<UnixStream>,
    stdout: File,
    stderr: File,
    /// The modules that it holds. Dead ones are unloaded when the next one is loaded.
    modules: BTreeMap<Handle, Weak<Module>>,
    granted: BTreeSet<Grant>,
}

pub struct Compiled {
    pub program: Vec<u8>,
    pub local_memory: Vec<(String, u32)>,
}

/// The error is the build log.
pub fn compile(spirv: &[u8], flags: String) -> Result<Compiled, String> {
    with_worker(false, |worker| {
        worker.send(&Request::Compile { spirv: spirv.to_vec(), flags });
        match worker.receive() {
            Reply::Compiled { program, local_memory } => Ok(Compiled { program, local_memory }),
            Reply::Failed(log) => Err(log),
            _ => violation!("the compiler crashed"),
        }
    })
}

/// Runs a kernel to its end, and returns what it printed.
pub fn run(launch: &Launch, named_blocks: &[usize]) -> Vec<u8> {
    // Each worker has its own instance of a module's variables, so those keep to the first.
    with_worker(launch.module.has_global_variables, |worker| {
        worker.load(&launch.module);
        let mut access = Access::new(launch, named_blocks);
        let wanted = BTreeSet::from_iter(access.first_grants());
        worker.send(&Request::Launch(Dispatch {
            module: launch.module.id,
            kernel: launch.name.clone(),
            arguments: launch.arguments.clone(),
            local_size: launch.group_size.map(|size| size as usize),
            global_size: array::from_fn(|axis| {
                launch.group_size[axis] as usize * launch.group_count[axis] as usize
            }),
            revoke: worker.granted.difference(&wanted).copied().collect(),
            grant: wanted.difference(&worker.granted).copied().collect(),
        }));
        worker.granted = wanted;
        loop {
            match worker.receive() {
                Reply::Fault { address, write } => {
                    let grant = access.on_fault(address, write);
                    worker.granted.insert(grant);
                    worker.send(&grant);
                }
                Reply::Failed(cause) => violation!("kernel {} cannot run: {cause}", launch.name),
                _ => break,
            }
        }
        access.return_loans();
        drain(&worker.stdout)
    })
}

fn with_worker<T>(first_only: bool, task: impl FnOnce(&mut Worker) -> T) -> T {
    let mut workers = WORKERS.lock().unwrap();
    let mut impatient = false;
    let (slot, mut worker) = loop {
        let eligible = workers.iter_mut().take(if first_only { 1 } else { MOST_WORKERS });
        if let Some(idle) = eligible.enumerate().find_map(|(at, slot)| Some((at, slot.take()?))) {
            break idle;
        }
        if workers.is_empty() || (impatient && !first_only && workers.len() < MOST_WORKERS) {
            workers.push(None);
            break (workers.len() - 1, Worker::start());
        }
        let (guard, wait) = RETURNED.wait_timeout(workers, PATIENCE).unwrap();
        (workers, impatient) = (guard, wait.timed_out());
    };
    drop(workers);
    let result = task(&mut worker);
    WORKERS.lock().unwrap()[slot] = Some(worker);
    RETURNED.notify_all();
    result
}

impl Worker {
    fn start() -> Self {
        let (ours, theirs) = UnixStream::pair().unwrap();
        let [stdout, stderr] = [c"strict-stdout", c"strict-stderr"].map(arena::memory_file);
        let memory = ARENA.file.as_raw_fd();
        let mut command = Command::new(program_path());
        command.arg(memory.to_string()).stdin(OwnedFd::from(theirs));
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        // SAFETY: the closure only makes system calls, on its own locals.
        unsafe {
            command.pre_exec(move || {
                libc::fcntl(memory, libc::F_SETFD, 0);
                // With no stack limit Linux places mappings far from their usual addresses, so a
                // pointer of the host does not hit the device's own memory by chance.
                let mut limit: libc::rlimit = mem::zeroed();
                libc::getrlimit(libc::RLIMIT_STACK, &mut limit);
                limit.rlim_cur = limit.rlim_max;
                libc::setrlimit(libc::RLIMIT_STACK, &limit);
                Ok(())
            });
        }
        // It is never waited for: it ends when the socket closes, which is when this process has.
        if let Err(error) = command.spawn() {
            violation!("cannot start {PROGRAM}: {error}");
        }
        let (modules, granted) = Default::default();
        Self { socket: BufReader::new(ours), stdout, stderr, modules, granted }
    }

    fn load(&mut self, module: &Arc<Module>) {
        if self.modules.contains_key(&module.id) {
            return;
        }
        for (id, loaded) in mem::take(&mut self.modules) {
            if loaded.strong_count() == 0 {
                self.ask(&Request::Unload { module: id });
            } else {
                self.modules.insert(id, loaded);
            }
        }
        self.ask(&Request::Load { module: module.id, program: module.binary.program.clone() });
        self.modules.insert(module.id, Arc::downgrade(module));
    }

    fn ask(&mut self, request: &Request) {
        self.send(request);
        if let Reply::Failed(cause) = self.receive() {
            violation!("{PROGRAM} failed: {cause}");
        }
    }

    fn send(&self, message: &impl BorshSerialize) {
        protocol::send(self.socket.get_ref(), message).unwrap_or_else(|_| self.died());
    }

    fn receive(&mut self) -> Reply {
        Reply::deserialize_reader(&mut self.socket).unwrap_or_else(|_| self.died())
    }

    fn died(&self) -> ! {
        violation!("{PROGRAM} ended: {}", String::from_utf8_lossy(&drain(&self.stderr)))
    }
}

/// Empties a file whose position is shared with the idle worker that writes to it.
fn drain(mut file: &File) -> Vec<u8> {
    let mut bytes = Vec::new();
    if file.stream_position().unwrap() != 0 {
        file.rewind().unwrap();
        file.read_to_end(&mut bytes).unwrap();
        file.set_len(0).unwrap();
        file.rewind().unwrap();
    }
    bytes
}

/// Cargo puts the program beside this library, or one folder up.
fn program_path() -> PathBuf {
    // SAFETY: the address lies in this library, so `dladdr` fills in its file name.
    let library = unsafe {
        let mut information: libc::Dl_info = mem::zeroed();
        libc::dladdr(program_path as *const _, &mut information);
        Path::new(OsStr::from_bytes(CStr::from_ptr(information.dli_fname).to_bytes()))
    };
    let mut candidates = library.ancestors().skip(1).take(2).map(|folder| folder.join(PROGRAM));
    let found = candidates.find(|path| path.is_file());
    found.unwrap_or_else(|| violation!("{PROGRAM} is missing: run cargo build --workspace"))
}
