//! A quick, seeded form of the fuzzer in `fuzz/`.

use fastrand::Rng;

use super::*;
use crate::grammar::{BOUND, instructions};

/// Changes one operand or opcode, or drops, repeats or moves one instruction.
fn mutate(words: &[u32], rng: &mut Rng) -> Vec<u32> {
    let all: Vec<_> = instructions(words).collect();
    let (victim, other) = (all[rng.usize(..all.len())], all[rng.usize(..all.len())]);
    let (start, end) = (victim.start, victim.end());
    let mut mutant = words.to_vec();
    let operand = rng.usize(start + 1..end.max(start + 2)).min(words.len() - 1);
    match rng.u8(..8) {
        0..=2 => mutant[operand] = rng.u32(..words[BOUND]),
        3 => mutant[rng.usize(start..end)] ^= 1 << rng.u32(..32),
        4 => mutant[start] = mutant[start] & !0xffff | rng.u32(..400),
        5 => _ = mutant.drain(start..end),
        6 => _ = mutant.splice(start..start, other.words.iter().copied()),
        _ => {
            mutant.drain(start..end);
            let to = other.start - if other.start > start { end - start } else { 0 };
            mutant.splice(to..to, victim.words.iter().copied());
        }
    }
    mutant
}

#[test]
fn mutants_are_refused_or_keep_the_promises() {
    const ROUNDS: usize = 5000;
    let mut rng = Rng::with_seed(1);
    for seed in [ALL_REDUCE, DYNAMIC_SHARED_MEMORY, DUPLICATE_LABEL, LABEL_OVER_BOUND] {
        let words = to_words(seed);
        let accepted =
            (0..ROUNDS).filter(|_| invariants::check(&to_bytes(&mutate(&words, &mut rng))));
        let accepted = accepted.count();
        // Both outcomes must be common, or the test has stopped reaching the deeper checks.
        assert!((ROUNDS / 20..ROUNDS / 2).contains(&accepted), "{accepted} accepted");
    }
}
