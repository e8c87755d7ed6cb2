//! The device's page table: on a fault it asks the driver for the memory.

use std::ffi::c_int;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{io, mem, ptr};

use borsh::{BorshDeserialize, BorshSerialize};

use crate::protocol::{Grant, Reply};

static MEMORY_FILE: AtomicI32 = AtomicI32::new(-1);

pub fn use_file(descriptor: c_int) {
    MEMORY_FILE.store(descriptor, Ordering::Relaxed);
}

/// This process starts with no stack limit. Linux would then answer an access to a host address
/// anywhere below the stack by growing the stack, with zeros and no fault.
pub fn stop_stack_growth() {
    const BYTES: libc::rlim_t = 8 << 20;
    let limit = libc::rlimit { rlim_cur: BYTES, rlim_max: BYTES };
    // SAFETY: `limit` is valid for the call.
    unsafe { libc::setrlimit(libc::RLIMIT_STACK, &limit) };
}

pub fn socket() -> impl Read + Write {
    // SAFETY: standard input is the socket, and a static never closes it.
    static SOCKET: LazyLock<UnixStream> =
        LazyLock::new(|| unsafe { UnixStream::from_raw_fd(libc::STDIN_FILENO) });
    &*SOCKET
}

/// Skips the exit handlers of the OpenCL driver, which would wait for a running kernel.
pub fn end() -> ! {
    // SAFETY: the call has no preconditions.
    unsafe { libc::_exit(0) }
}

pub fn map(grant: &Grant) {
    let protection = libc::PROT_READ | if grant.writable { libc::PROT_WRITE } else { 0 };
    let flags = libc::MAP_SHARED | libc::MAP_FIXED_NOREPLACE;
    let file = MEMORY_FILE.load(Ordering::Relaxed);
    // SAFETY: no existing mapping is replaced.
    let mapped = unsafe {
        libc::mmap(grant.address as _, grant.length, protection, flags, file, grant.offset as _)
    };
    // Threads that fault on one block together each get its grant.
    if mapped == libc::MAP_FAILED && io::Error::last_os_error().raw_os_error() != Some(libc::EEXIST)
    {
        eprintln!("cannot map {:#x}: {}", grant.address, io::Error::last_os_error());
        end();
    }
}

pub fn unmap(grant: &Grant) {
    // SAFETY: only kernels use granted pages, and none is running.
    unsafe { libc::munmap(grant.address as _, grant.length) };
}

/// While this lives, faults go to the driver. At other times one is a crash.
pub struct AskOnFault(libc::sigaction);

impl AskOnFault {
    pub fn begin() -> Self {
        // SAFETY: a zeroed `sigaction` is valid, and the handler has the type for SA_SIGINFO.
        unsafe {
            let (mut ours, mut earlier): (libc::sigaction, _) = mem::zeroed();
            ours.sa_sigaction = on_fault as *const () as usize;
            ours.sa_flags = libc::SA_SIGINFO;
            libc::sigaction(libc::SIGSEGV, &ours, &mut earlier);
            Self(earlier)
        }
    }
}

impl Drop for AskOnFault {
    fn drop(&mut self) {
        // SAFETY: this restores what was there.
        unsafe { libc::sigaction(libc::SIGSEGV, &self.0, ptr::null_mut()) };
    }
}

/// Interrupts only kernel code, which never holds the lock or uses the socket.
extern "C" fn on_fault(_: c_int, information: &libc::siginfo_t, context: &libc::ucontext_t) {
    const WRITE_BIT: i64 = 2;
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    // SAFETY: a SIGSEGV carries an address.
    let address = unsafe { information.si_addr() } as usize;
    let write = context.uc_mcontext.gregs[libc::REG_ERR as usize] & WRITE_BIT != 0;
    // The driver answers a forbidden access by ending, which closes the socket.
    let asked = Reply::Fault { address, write }.serialize(&mut socket());
    match asked.and_then(|()| Grant::deserialize_reader(&mut socket())) {
        Ok(grant) => map(&grant),
        Err(_) => end(),
    }
}
