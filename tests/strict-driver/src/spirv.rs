//! The facts that a driver takes from SPIR-V. Kept apart from the library's reader, so that a
//! mistake in one does not hide in the other.

use std::collections::HashMap;
use std::ffi::{CStr, CString};

const MAGIC: u32 = 0x0723_0203;

const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const CAPABILITY: u32 = 17;
const TYPE_BOOL: u32 = 20;
const TYPE_INT: u32 = 21;
const TYPE_FLOAT: u32 = 22;
const TYPE_VECTOR: u32 = 23;
const TYPE_ARRAY: u32 = 28;
const TYPE_STRUCT: u32 = 30;
const TYPE_POINTER: u32 = 32;
const CONSTANT: u32 = 43;
const FUNCTION: u32 = 54;
const FUNCTION_PARAMETER: u32 = 55;
const VARIABLE: u32 = 59;

const MODE_LOCAL_SIZE: u32 = 17;
const CAPABILITY_FLOAT64: u32 = 10;
const STORAGE_WORKGROUP: u32 = 4;
const STORAGE_CROSS_WORKGROUP: u32 = 5;
const STORAGE_FUNCTION: u32 = 7;

#[derive(Default)]
pub struct Facts {
    pub kernels: Vec<Signature>,
    pub uses_fp64: bool,
    pub has_global_variables: bool,
}

#[derive(Clone, Default)]
pub struct Signature {
    pub name: CString,
    pub parameters: Vec<Parameter>,
    pub required_group_size: Option<[u32; 3]>,
}

#[derive(Clone, Copy)]
pub enum Parameter {
    Value { size: usize, alignment: usize },
    Pointer,
    Local,
}

impl Parameter {
    fn layout(self) -> (usize, usize) {
        match self {
            Self::Value { size, alignment } => (size, alignment),
            Self::Pointer | Self::Local => (8, 8),
        }
    }
}

/// `None` if the bytes are not a SPIR-V module.
pub fn read(bytes: &[u8]) -> Option<Facts> {
    let (words, []) = bytes.as_chunks::<4>() else {
        return None;
    };
    let words: Vec<u32> = words.iter().copied().map(u32::from_le_bytes).collect();
    let [MAGIC, _, _, _, _, ref instructions @ ..] = words[..] else {
        return None;
    };

    let mut facts = Facts::default();
    let mut entry_points = Vec::new();
    let mut functions = HashMap::<u32, Signature>::new();
    let (mut types, mut constants) = (HashMap::new(), HashMap::new());
    let mut function = 0;
    let mut rest = instructions;
    while let Some(&first) = rest.first() {
        let (instruction, after) = rest.split_at_checked((first >> 16) as usize)?;
        rest = after;
        match (first & 0xffff, instruction.get(1..)?) {
            (CAPABILITY, [CAPABILITY_FLOAT64]) => facts.uses_fp64 = true,
            (VARIABLE, [_, _, STORAGE_CROSS_WORKGROUP, ..]) => facts.has_global_variables = true,
            (ENTRY_POINT, &[_, id, ref text @ ..]) => {
                let text: Vec<u8> = text.iter().flat_map(|word| word.to_le_bytes()).collect();
                entry_points.push((id, CStr::from_bytes_until_nul(&text).ok()?.to_owned()));
            }
            (EXECUTION_MODE, &[id, MODE_LOCAL_SIZE, x, y, z]) => {
                functions.entry(id).or_default().required_group_size = Some([x, y, z]);
            }
            (CONSTANT, &[_, id, value, ..]) => drop(constants.insert(id, value as usize)),
            (FUNCTION, &[_, id, ..]) => function = id,
            (FUNCTION_PARAMETER, [kind, _]) if entry_points.iter().any(|e| e.0 == function) => {
                functions.entry(function).or_default().parameters.push(*types.get(kind)?);
            }
            (opcode, &[id, ref operands @ ..]) => {
                types
                    .extend(read_type(opcode, operands, &types, &constants).map(|kind| (id, kind)));
            }
            _ => {}
        }
    }
    for (id, name) in entry_points {
        facts.kernels.push(Signature { name, ..functions.get(&id).cloned().unwrap_or_default() });
    }
    Some(facts)
}

/// How a value of the type that the instruction declares is passed.
fn read_type(
    opcode: u32,
    operands: &[u32],
    types: &HashMap<u32, Parameter>,
    constants: &HashMap<u32, usize>,
) -> Option<Parameter> {
    let layout = |id| types.get(id).map(|kind: &Parameter| kind.layout());
    let natural = |size: usize| (size, size.max(1));
    let (size, alignment) = match (opcode, operands) {
        (TYPE_BOOL, _) => natural(1),
        (TYPE_INT | TYPE_FLOAT, [bits, ..]) => natural(bits.div_ceil(8) as usize),
        (TYPE_VECTOR, [lane, count]) => {
            natural(layout(lane)?.0 * (*count as usize).next_power_of_two())
        }
        (TYPE_ARRAY, [element, count]) => {
            let (size, alignment) = layout(element)?;
            (size.checked_mul(*constants.get(count)?)?, alignment)
        }
        (TYPE_STRUCT, members) => {
            let (mut end, mut widest) = (0usize, 1);
            for member in members {
                let (size, alignment) = layout(member)?;
                (end, widest) = (end.next_multiple_of(alignment) + size, widest.max(alignment));
            }
            (end.next_multiple_of(widest), widest)
        }
        (TYPE_POINTER, [STORAGE_WORKGROUP, _]) => return Some(Parameter::Local),
        // A kernel takes a structure by value as a pointer to its private copy.
        (TYPE_POINTER, [STORAGE_FUNCTION, pointee]) => layout(pointee)?,
        (TYPE_POINTER, _) => return Some(Parameter::Pointer),
        _ => return None,
    };
    Some(Parameter::Value { size, alignment })
}
