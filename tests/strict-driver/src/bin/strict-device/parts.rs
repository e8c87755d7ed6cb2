//! Keeps the faults of Intel's CPU driver, which no GPU has, out of the mock's results.

use std::collections::HashSet;

use mgpu_spirv::Module;

const COMPOSITE_EXTRACT: u32 = 81;
const CONVERSIONS: [u32; 2] = [113, 114];
const SUBTRACT: u32 = 130;

/// The module, or a module for each of its kernels.
pub fn safe_to_build(spirv: &[u8]) -> Vec<Vec<u8>> {
    let Ok(module) = Module::parse(spirv) else { return vec![spirv.into()] };
    let bytes = |it: &Module| it.words().iter().flat_map(|word| word.to_le_bytes()).collect();
    let safe = module.safe_to_vectorize().ok().flatten();
    let module = safe.as_ref().unwrap_or(&module);
    let split = || -> Option<Vec<Vec<u8>>> {
        // A guard `n - id > 0` in one kernel inverts `id < n` in a later kernel of its module.
        let is_at_risk = module.kernels().len() > 1 && subtracts_an_id(module.words());
        (is_at_risk && module.shares_variables() == Ok(false)).then_some(())?;
        (0..module.kernels().len()).map(|at| module.alone(at).ok().as_ref().map(bytes)).collect()
    };
    split().unwrap_or_else(|| vec![safe.as_ref().map_or(spirv.into(), bytes)])
}

/// Ids are read as the lanes of built-in vectors. Building every module apart would be slow.
fn subtracts_an_id(words: &[u32]) -> bool {
    let (mut ids, mut rest) = (HashSet::new(), &words[5..]);
    while let Some(&first) = rest.first() {
        let (instruction, next) = rest.split_at((first >> 16) as usize);
        match (first & 0xffff, instruction) {
            (COMPOSITE_EXTRACT, [_, _, result, ..]) => _ = ids.insert(result),
            (op, [_, _, result, from]) if CONVERSIONS.contains(&op) && ids.contains(from) => {
                _ = ids.insert(result)
            }
            (SUBTRACT, [.., taken]) if ids.contains(taken) => return true,
            _ => {}
        }
        rest = next;
    }
    false
}
