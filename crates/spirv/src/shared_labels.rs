//! Tells apart the blocks of one function that LLVM gave the same id.
//!
//! A branch to that id may mean any of them. Every reading is tried against the rules of a
//! control-flow graph, and a reading counts only if it is the one that passes.

use foldhash::HashMap;
use rspirv::spirv::Op;

use super::grammar::Instruction;
use super::labels::label_operands;

/// Readings times the size of the function times its blocks. Beyond it, the module is refused.
const MOST_WORK: usize = 1 << 26;

/// A place in the module that names a label.
struct Reference {
    word: usize,
    /// The block that it stands in.
    from: usize,
    candidates: Vec<usize>,
}

#[derive(Default)]
struct Function {
    blocks: usize,
    branches: Vec<Reference>,
    /// For each phi, its parents, each with the block that defines its value, if any does.
    phis: Vec<Vec<(Reference, Option<usize>)>>,
    /// The block of a definition, and that of a use.
    uses: Vec<(usize, usize)>,
}

/// For each word that names a label, the number of the block that it means.
pub fn resolve(body: &[Instruction], is_wide: impl Fn(u32) -> bool) -> Option<Vec<(usize, usize)>> {
    let function = Function::read(body, is_wide)?;
    let readings = function
        .branches
        .iter()
        .try_fold(1usize, |count, it| count.checked_mul(it.candidates.len()))?;
    if readings.checked_mul(body.len())?.checked_mul(function.blocks)? > MOST_WORK {
        return None;
    }
    let mut passing = (0..readings).filter_map(|reading| function.check(reading));
    passing.next().flatten().filter(|_| passing.next().is_none())
}

impl Function {
    fn read(body: &[Instruction], is_wide: impl Fn(u32) -> bool) -> Option<Function> {
        let blocks: Vec<&[Instruction]> =
            body.chunk_by(|_, next| !next.is(Op::Label)).filter(|it| it[0].is(Op::Label)).collect();
        let (mut labels, mut homes) = (HashMap::<u32, Vec<usize>>::default(), HashMap::default());
        for (number, block) in blocks.iter().enumerate() {
            labels.entry(block[0].word(1)).or_default().push(number);
            homes.extend(block[1..].iter().filter_map(|it| Some((it.result()?, number))));
        }
        let mut function = Function { blocks: blocks.len(), ..Function::default() };
        for (from, block) in blocks.iter().enumerate() {
            for &instruction in &block[1..] {
                let positions: Vec<usize> = label_operands(instruction, &is_wide).collect();
                let reference = |&at: &usize| {
                    Some(Reference {
                        word: instruction.start + at,
                        from,
                        candidates: labels.get(&instruction.word(at))?.clone(),
                    })
                };
                let references: Vec<Reference> =
                    positions.iter().map(reference).collect::<Option<_>>()?;
                let home = |at: usize| homes.get(&instruction.word(at)).copied();
                match instruction.op()? {
                    Op::Phi => function.phis.push(
                        references
                            .into_iter()
                            .zip(positions.iter().map(|at| home(at - 1)))
                            .collect(),
                    ),
                    // A merge instruction is no edge, so nothing here could tell what it means.
                    Op::LoopMerge | Op::SelectionMerge => return None,
                    _ => {
                        function.branches.extend(references);
                        instruction.visit_ids(|at| {
                            function.uses.extend(
                                home(at).filter(|_| !positions.contains(&at)).map(|it| (it, from)),
                            )
                        });
                    }
                }
            }
        }
        Some(function)
    }

    /// `None` if the reading breaks a rule, and `Some(None)` if it leaves a phi ambiguous.
    fn check(&self, mut reading: usize) -> Option<Option<Vec<(usize, usize)>>> {
        let (mut meanings, mut successors) = (Vec::new(), vec![Vec::new(); self.blocks]);
        for branch in &self.branches {
            let to = branch.candidates[reading % branch.candidates.len()];
            reading /= branch.candidates.len();
            successors[branch.from].push(to);
            meanings.push((branch.word, to));
        }
        // A block dominates those that cannot be reached without it.
        let reached = |avoided: usize| {
            let (mut seen, mut pending) = (vec![false; self.blocks], vec![0]);
            while let Some(block) = pending.pop() {
                if block != avoided && !std::mem::replace(&mut seen[block], true) {
                    pending.extend(&successors[block]);
                }
            }
            seen
        };
        let without: Vec<Vec<bool>> = (0..=self.blocks).map(reached).collect();
        let dominates = |first: usize, second: usize| !without[first][second];
        let is_sound = without[self.blocks].iter().all(|&it| it)
            && successors
                .iter()
                .all(|targets| !targets.contains(&0) && !matches!(targets[..], [x, y] if x == y))
            && (0..self.blocks).all(|later| (0..later).all(|earlier| !dominates(later, earlier)))
            && self.uses.iter().all(|&(home, user)| dominates(home, user));
        is_sound.then_some(())?;

        let mut is_ambiguous = false;
        for parents in &self.phis {
            let block = parents.first()?.0.from;
            let mut left: Vec<usize> =
                (0..self.blocks).filter(|&it| successors[it].contains(&block)).collect();
            let fits = |(parent, home): &(Reference, Option<usize>), it: usize| {
                parent.candidates.contains(&it) && home.is_none_or(|home| dominates(home, it))
            };
            let mut parents: Vec<_> = parents.iter().collect();
            parents.sort_by_key(|parent| left.iter().filter(|&&it| fits(parent, it)).count());
            for parent in parents {
                is_ambiguous |= left.iter().filter(|&&it| fits(parent, it)).count() > 1;
                meanings.push((
                    parent.0.word,
                    left.remove(left.iter().position(|&it| fits(parent, it))?),
                ));
            }
            left.is_empty().then_some(())?;
        }
        Some((!is_ambiguous).then_some(meanings))
    }
}
