//! Finds the end of a binary module that came with no size. SPIR-V has no length field.

use rspirv::spirv::Op;

use super::grammar::{BOUND, HEADER_WORDS, first_word, word_count};
use super::layout::is_declaration;
use super::{Error, MAX_MODULE_BYTES, Result};

const MAX_WORDS: usize = MAX_MODULE_BYTES / 4;
const PAGE_WORDS: usize = 1024;

/// The length in bytes of the module whose `i`-th word is `word_at(i)`.
///
/// `word_at` gives `None` where memory is unreadable. What follows the module may be anything.
/// A word of every page within the result has been read.
pub fn binary_length(mut word_at: impl FnMut(usize) -> Option<u32>) -> Result<usize> {
    let mut reader = Reader(&mut word_at);
    let (Some(bound), Some(_)) = (reader.word(BOUND), reader.word(HEADER_WORDS - 1)) else {
        return Err(Error::truncated("it ends inside its header"));
    };

    let mut at = HEADER_WORDS;
    let mut has_kernels = false;
    loop {
        let next = reader.instruction(at)?;
        match next.map(|(opcode, _)| Op::from_u32(opcode)) {
            Some(Some(Op::Function)) => break,
            Some(Some(Op::EntryPoint)) => has_kernels = true,
            // With no kernel, no function need follow, and nothing marks the end.
            op if !has_kernels && !op.flatten().is_some_and(may_precede_functions) => {
                return Ok(at * 4);
            }
            _ => {}
        }
        (_, at) = next.ok_or_else(|| Error::truncated("it ends before its first function"))?;
    }

    let mut end = match reader.function(at, bound)? {
        Some(end) => end,
        None if has_kernels => return Err(Error::truncated("it ends inside its first function")),
        None => at,
    };
    // If a function that is needed goes missing here, `Module::parse` says so.
    while let Some(next) = reader.function(end, bound)? {
        end = next;
    }
    Ok(end * 4)
}

fn may_precede_functions(op: Op) -> bool {
    is_declaration(op) || matches!(op, Op::Variable | Op::Undef)
}

struct Reader<F>(F);

impl<F: FnMut(usize) -> Option<u32>> Reader<F> {
    fn word(&mut self, at: usize) -> Option<u32> {
        (self.0)(at)
    }

    /// The opcode and the end of the instruction at `at`, if there is a whole one.
    fn instruction(&mut self, at: usize) -> Result<Option<(u32, usize)>> {
        let Some(first) = self.word(at) else {
            return Ok(None);
        };
        let end = at + word_count(first);
        if end > MAX_WORDS {
            return Err(Error::too_large());
        }
        let mut probes = (at + 1..end).rev().step_by(PAGE_WORDS);
        let is_whole = end > at && probes.all(|probe| self.word(probe).is_some());
        Ok(is_whole.then_some((first & 0xffff, end)))
    }

    /// The end of the function at `at`, if there is a whole one.
    fn function(&mut self, mut at: usize, bound: u32) -> Result<Option<usize>> {
        // Source positions may stand between functions.
        while let Some(first) = self.word(at)
            && (first == first_word(Op::Line, 4) || first == first_word(Op::NoLine, 1))
            && at < MAX_WORDS
        {
            at += word_count(first);
        }
        if self.word(at) != Some(first_word(Op::Function, 5))
            || self.word(at + 2).is_none_or(|id| id == 0 || id >= bound)
        {
            return Ok(None);
        }
        while let Some((opcode, end)) = self.instruction(at)? {
            if opcode == Op::FunctionEnd as u32 {
                return Ok(Some(end));
            }
            at = end;
        }
        Ok(None)
    }
}
