//! Cuts a fill or a copy into commands that a driver does whole, and in full work-groups.

use std::ops::Range;

use crate::backend::Quirks;

/// Intel's GPU driver counts a command's work-items in 32 bits, and silently drops the rest.
const LARGEST_COMMAND_BYTES: usize = 1 << 30;
/// A fill of no more than this is one small work-group, whatever its size.
const SMALL_FILL_BYTES: usize = 64;
const WORD: usize = 4;

/// A part of a fill's range, and which bytes of the pattern, repeated to a word, it takes.
#[derive(Clone, Debug, PartialEq)]
pub struct FillPiece {
    pub range: Range<usize>,
    pub of_word: Range<usize>,
}

pub fn as_word(pattern: &[u8]) -> [u8; WORD] {
    std::array::from_fn(|index| pattern[index % pattern.len()])
}

pub fn of_at_most(bytes: usize, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
    range.clone().step_by(bytes).map(move |start| start..range.end.min(start.saturating_add(bytes)))
}

pub fn of_copy(bytes: usize) -> impl Iterator<Item = Range<usize>> {
    of_at_most(LARGEST_COMMAND_BYTES, 0..bytes)
}

/// `range` is aligned to `width`, which is 1, 2 or 4. The last piece may overlap the one before.
pub fn of_fill(
    range: Range<usize>,
    width: usize,
    quirks: &Quirks,
) -> impl Iterator<Item = FillPiece> {
    let end = range.end;
    let (mut body, mut last, mut width) = (range.clone(), end..end, width);
    let mut words = range.clone();
    if let Some(grain) = quirks.fill_grain {
        let start = range.start.next_multiple_of(WORD).min(end);
        (words, width) = (start..(end / WORD * WORD).max(start), WORD);
        body = words.clone();
        let grain = grain.min(1 << words.len().max(1).ilog2());
        // Writing some bytes twice is cheaper than a rest that runs in work-groups of one.
        if words.len() > SMALL_FILL_BYTES && !words.len().is_multiple_of(grain) {
            (body.end, last) = (words.end - words.len() % grain, words.end - grain..words.end);
        }
    }
    let edges = (range.start..words.start).chain(words.end..end);
    let byte = |at: usize| FillPiece { range: at..at + 1, of_word: at % WORD..at % WORD + 1 };
    let whole = of_at_most(LARGEST_COMMAND_BYTES, body).chain((!last.is_empty()).then_some(last));
    whole.map(move |range| FillPiece { range, of_word: 0..width }).chain(edges.map(byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fill_writes_exactly_its_range_in_shapes_that_suit_the_driver() {
        let (mut random, gpu) = (fastrand::Rng::with_seed(2), Quirks::intel_gpu(""));
        for round in 0..2000 {
            let width = 1 << random.usize(..3);
            let pattern = &[1, 2, 3, 4][..width];
            let most = 1 << random.usize(1..16);
            let (start, count) = (width * random.usize(..9), random.usize(1..most));
            let range = start..start + width * count;
            let quirks = if round % 4 == 0 { Quirks::default() } else { gpu };
            let mut memory = vec![0; range.end + 8];
            for piece in of_fill(range.clone(), width, &quirks) {
                let (part, bytes) = (&as_word(pattern)[piece.of_word], piece.range.len());
                assert!(piece.range.start % part.len() == 0 && bytes % part.len() == 0);
                let is_full = bytes <= 64 || bytes.is_power_of_two() || bytes % (16 << 10) == 0;
                assert!(is_full || quirks.fill_grain.is_none(), "{bytes} bytes");
                memory[piece.range].chunks_mut(part.len()).for_each(|it| it.copy_from_slice(part));
            }
            assert_eq!(memory, [vec![0; start], pattern.repeat(count), vec![0; 8]].concat());
        }
    }

    #[test]
    fn no_command_overflows_the_driver_s_counts() {
        let bytes = (16 << 30) + 4096;
        let fills: Vec<_> =
            of_fill(0..bytes, 2, &Quirks::intel_gpu("")).map(|it| it.range).collect();
        for pieces in [fills, of_copy(bytes).collect()] {
            assert!(pieces.iter().all(|piece| piece.len() <= 1 << 30));
            assert!(pieces.windows(2).all(|pair| pair[1].start <= pair[0].end));
            assert_eq!((pieces[0].start, pieces[pieces.len() - 1].end), (0, bytes));
        }
    }
}
