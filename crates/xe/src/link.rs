//! Puts definitions in the place of built-ins, and tidies the module around them.

use foldhash::{HashMap, HashSet};
use rspirv::spirv::{Capability, ExecutionMode, FunctionControl, Op, StorageClass};

use crate::block_io::Access;
use crate::builtin::{Builtin, Use};
use crate::features::Features;
use crate::module::{Id, Instruction, Module};
use crate::{Error, Result, code, names};

/// Inlined, a block transfer or a multiply runs twice as fast on a CPU, and each copy takes the
/// driver a quarter of a second to compile. A module with more than this many calls them instead.
const MOST_INLINED: usize = 6;

/// A kernel that reaches a built-in for subgroups of one size.
pub struct Subgroups {
    function: Id,
    pub name: String,
    pub lanes: u32,
}

/// The functions that hold one of `uses`, and all that lead to those.
pub fn reaching<'a>(module: &Module, uses: impl Iterator<Item = &'a Use>) -> HashSet<Id> {
    let mut callers: HashMap<Id, Vec<Id>> = HashMap::default();
    for function in &module.functions {
        function
            .callees()
            .for_each(|callee| callers.entry(callee).or_default().push(function.id()));
    }
    let mut pending: Vec<_> = uses.map(|it| module.functions[it.function].id()).collect();
    let mut found = HashSet::default();
    while let Some(function) = pending.pop() {
        if found.insert(function) {
            pending.extend(callers.get(&function).into_iter().flatten());
        }
    }
    found
}

pub fn subgroup_sizes(module: &Module, uses: &[Use]) -> Result<Vec<Subgroups>> {
    let mut required: HashMap<Id, u32> = (module.head.iter())
        .filter(|it| {
            it.is(Op::ExecutionMode) && it.operand(1) == ExecutionMode::SubgroupSize as u32
        })
        .map(|it| (it.operand(0), it.operand(2)))
        .collect();
    let mut kernels = Vec::new();
    for lanes in [16, 8] {
        let users = reaching(module, uses.iter().filter(|it| it.builtin.lanes() == Some(lanes)));
        for entry in module.head.iter().filter(|it| it.is(Op::EntryPoint)) {
            let (function, name) = (entry.operand(1), entry.string(2));
            if !users.contains(&function) {
                continue;
            }
            let size = *required.entry(function).or_insert(lanes);
            if size != lanes {
                return Err(Error(format!(
                    "kernel `{name}` has subgroups of {size}, and uses a block or matrix \
                     operation that is defined only for subgroups of {lanes}"
                )));
            }
            kernels.push(Subgroups { function, name, lanes });
        }
    }
    Ok(kernels)
}

/// A GPU's compiler takes the size from the built-ins. Once they are gone, it has to be stated.
pub fn require_subgroups(module: &mut Module, uses: &[Use]) -> Result<()> {
    for Subgroups { function, lanes, .. } in subgroup_sizes(module, uses)? {
        module.declare(Op::ExecutionMode, &[function, ExecutionMode::SubgroupSize as u32, lanes]);
        module.require(Capability::SubgroupDispatch);
        module.require_version(1);
    }
    Ok(())
}

/// Turns each use into a call. Positions in the module stay as they are.
pub fn replace(module: &mut Module, uses: &[Use]) -> Result<()> {
    let mut definitions: HashMap<(Builtin, Id, Vec<Id>), Id> = HashMap::default();
    let is_large = |it: &Use| match it.builtin {
        Builtin::Block(block) => block.access != Access::Prefetch,
        other => other.lanes().is_some(),
    };
    let stays_small = uses.iter().filter(|it| is_large(it)).count() <= MOST_INLINED;
    for it in uses {
        let Instruction { mut result_type, mut result, .. } =
            module.functions[it.function].0[it.position];
        if result == 0 {
            result_type = module.intern(Op::TypeVoid, 0, &[]);
            result = module.new_id(result_type);
        }
        let types: Vec<_> = it.arguments.iter().map(|&id| module.type_of(id)).collect();
        let key = (it.builtin, result_type, types);
        if !definitions.contains_key(&key) {
            let control = match stays_small || !is_large(it) {
                true => FunctionControl::INLINE,
                false => FunctionControl::DONT_INLINE,
            };
            let defined = code::define(module, result_type, &key.2, control, |code, arguments| {
                it.builtin.define(code, arguments, result_type)
            });
            definitions.insert(key.clone(), defined.map_err(Use::blame(&it.name))?);
        }
        let operands = [&[definitions[&key]], &it.arguments[..]].concat();
        module.functions[it.function].0[it.position] =
            Instruction::new(Op::FunctionCall, result_type, result, &operands);
    }
    Ok(())
}

/// MLIR 23 allocates each block's array where it is used, inside loops too, and never frees it.
/// A GPU's compiler makes registers of those, and a CPU's stack overflows.
pub fn hoist_arrays(module: &mut Module, uses: &[Use]) {
    let mut arrays: HashMap<usize, Vec<Id>> = HashMap::default();
    for it in uses.iter().filter(|it| matches!(it.builtin, Builtin::Block(_))) {
        arrays.entry(it.function).or_default().extend(it.arguments.get(5));
    }
    for function in 0..module.functions.len() {
        let Some(pointers) = arrays.get(&function) else { continue };
        let mut lines = std::mem::take(&mut module.functions[function].0);
        let mut used: HashSet<Id> = pointers.iter().copied().collect();
        let mut variables = Vec::new();
        // Backwards, a cast comes before its source.
        for line in lines.iter_mut().rev() {
            if !used.contains(&line.result) {
                continue;
            }
            if line.is(Op::Bitcast) {
                used.insert(line.operand(0));
            } else if line.is(Op::VariableLengthArrayINTEL)
                && module.integer(line.operand(0)).is_some_and(|length| length > 0)
                && let Some(pointer) = module.global(line.result_type)
                && pointer.is(Op::TypePointer)
            {
                let array = module.intern(Op::TypeArray, 0, &[pointer.operand(1), line.operand(0)]);
                let pointer = module.pointer_type(StorageClass::Function, array);
                let (id, storage) = (module.new_id(pointer), StorageClass::Function as u32);
                variables.push(Instruction::new(Op::Variable, pointer, id, &[storage]));
                *line = Instruction::new(Op::Bitcast, line.result_type, line.result, &[id]);
            }
        }
        let function = &mut module.functions[function];
        function.0 = lines;
        let first = function.entry().map_or(0, |label| label + 1);
        function.0.splice(first..first, variables);
    }
}

/// Removes the imports that nothing calls any more, and what declares `features`.
pub fn drop_declarations(module: &mut Module, features: Features) {
    let called: HashSet<Id> = module.functions.iter().flat_map(|it| it.callees()).collect();
    let mut unused = module.imports();
    unused.retain(|id, symbol| !called.contains(id) && names::parse(symbol).is_some());
    let dropped = module.functions.extract_if(.., |function| unused.contains_key(&function.id()));
    let ids = dropped.flat_map(|function| function.0).map(|line| line.result).collect();
    module.forget(&ids);

    // The two widths of the matrix multiply share one capability.
    let mut lines = module.functions.iter().flat_map(|function| &function.0);
    let multiplies = lines.any(|it| it.is(Op::SubgroupMatrixMultiplyAccumulateINTEL));
    let matrix = Capability::SubgroupMatrixMultiplyAccumulateINTEL as u32;
    for (capabilities, extensions) in features.iter().map(|feature| feature.declarations()) {
        if multiplies && capabilities.contains(&matrix) {
            continue;
        }
        module.head.retain(|it| match it.op() {
            Some(Op::Capability) => !capabilities.contains(&it.operand(0)),
            Some(Op::Extension) => !extensions.contains(&&*it.string(0)),
            _ => true,
        });
    }
}
