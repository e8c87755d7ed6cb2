//! Tells whether the calling thread is inside a signal handler.
//!
//! It looks for the kernel's frame on the stack. An unwinder cannot be asked: at exit it may still
//! hold the tables of code that a JIT has freed, as under `mlir-runner`, and crash on them.

use std::mem::{offset_of, zeroed};
use std::ptr::{null, null_mut};

use libc::{mcontext_t, ucontext_t};

use crate::backend::signals;
use crate::runtime::host_pages::readable_bytes;

/// How much stack a handler is taken to use at most.
const SEARCHED_BYTES: usize = 256 << 10;
const WORD: usize = size_of::<usize>();
/// A frame is the handler's return address, and then a context. These are offsets in a frame.
const FLOAT_STATE: usize =
    WORD + offset_of!(ucontext_t, uc_mcontext) + offset_of!(mcontext_t, fpregs);
const SEGMENTS: usize = WORD
    + offset_of!(ucontext_t, uc_mcontext)
    + offset_of!(mcontext_t, gregs)
    + libc::REG_CSGSFS as usize * WORD;
const LINK: usize = WORD + offset_of!(ucontext_t, uc_link);
const OLD_MASK: usize = WORD + offset_of!(ucontext_t, uc_sigmask);
/// The floating-point state lies just above the frame.
const MOST_BYTES_TO_FLOAT_STATE: usize = 1024;
/// The code segment of every 64-bit process.
const USER_CODE: u16 = 0x33;

pub fn is_in_signal_handler() -> bool {
    // SAFETY: both structures are plain data, and the calls only read the thread's state.
    let (stack, blocked) = unsafe {
        let (mut stack, mut mask): (libc::stack_t, libc::sigset_t) = (zeroed(), zeroed());
        libc::sigaltstack(null_mut(), &mut stack);
        libc::pthread_sigmask(libc::SIG_BLOCK, null(), &mut mask);
        (stack, (&raw const mask).cast::<usize>().read())
    };
    if stack.ss_flags & libc::SS_ONSTACK != 0 {
        return true;
    }
    let actions = || (1..=libc::SIGRTMAX()).map(signals::action);
    let is_return = |address: usize| {
        actions().any(|it| it.sa_restorer.is_some_and(|it| it as usize == address))
    };
    // LLVM's handlers leave the mask alone, but they would be on the other stack.
    let elsewhere = if stack.ss_flags & libc::SS_DISABLE == 0 { libc::SA_ONSTACK } else { 0 };
    let may_leave_mask =
        || actions().any(|it| it.sa_flags & (libc::SA_NODEFER | elsewhere) == libc::SA_NODEFER);
    let start = &raw const stack as usize;
    let end = start + readable_bytes(start..start + SEARCHED_BYTES);
    // SAFETY: the range is readable and aligned, and the words are only compared.
    let word = |address: usize| unsafe { (address as *const usize).read_volatile() };
    (start..end.saturating_sub(OLD_MASK + WORD)).step_by(WORD).any(|frame| {
        word(frame + FLOAT_STATE).wrapping_sub(frame + OLD_MASK) < MOST_BYTES_TO_FLOAT_STATE
            // Any copy of a `sigaction` holds the return address too, so the context must be real.
            && word(frame + SEGMENTS) as u16 == USER_CODE
            && word(frame + LINK) == 0
            && is_return(word(frame))
            // A handler that has returned may leave its frame behind, but not its signal blocked.
            && (blocked & !word(frame + OLD_MASK) != 0 || may_leave_mask())
    })
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

    use super::*;

    fn copies_of_an_action_are_no_frame() {
        extern "C" fn handler(_: i32) {}
        // SAFETY: no other test uses this signal, and the handler stays valid.
        unsafe {
            let sa_sigaction = handler as *const () as usize;
            let action = libc::sigaction { sa_sigaction, sa_flags: libc::SA_NODEFER, ..zeroed() };
            libc::sigaction(libc::SIGWINCH, &action, null_mut());
        }
        let mut words = [0usize; 128];
        words[0] = signals::action(libc::SIGWINCH).sa_restorer.unwrap() as usize;
        words[FLOAT_STATE / WORD] = &raw const words[100] as usize;
        std::hint::black_box(&mut words);
        assert!(!is_in_signal_handler());
        // SAFETY: this is the signal's default.
        unsafe { libc::sigaction(libc::SIGWINCH, &zeroed(), null_mut()) };
    }

    #[test]
    fn a_handler_is_seen_while_it_runs_and_only_then() {
        // Not a test of its own, since each would see the other's handlers.
        copies_of_an_action_are_no_frame();
        static SEEN: AtomicBool = AtomicBool::new(false);
        extern "C" fn handler(_: i32) {
            SEEN.store(is_in_signal_handler(), SeqCst);
        }
        for flags in [0, libc::SA_SIGINFO, libc::SA_NODEFER | libc::SA_RESETHAND, libc::SA_ONSTACK]
        {
            // SAFETY: no other test uses this signal, and the handler stays valid.
            unsafe {
                let sa_sigaction = handler as *const () as usize;
                let action = libc::sigaction { sa_sigaction, sa_flags: flags, ..zeroed() };
                libc::sigaction(libc::SIGUSR2, &action, null_mut());
                libc::raise(libc::SIGUSR2);
            }
            assert!(SEEN.swap(false, SeqCst), "flags {flags:#x}");
            assert!(flags & libc::SA_NODEFER != 0 || !is_in_signal_handler(), "flags {flags:#x}");
        }
    }
}
