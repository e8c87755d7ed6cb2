//! XeGPU computes addresses of workgroup memory in 32 bits, which is all that a GPU's have. On a
//! CPU they are ordinary addresses, and the upper half has to be put back.

use foldhash::HashSet;
use rspirv::spirv::{Op, StorageClass};

use crate::module::{Id, Instruction, Module, Scalar, Shape, split};
use crate::value::Value;

const WORKGROUP: u32 = StorageClass::Workgroup as u32;

/// Whether the module makes any pointer to workgroup memory from an integer.
pub fn may_be_short(words: &[u32]) -> bool {
    let mut pointer_types = HashSet::default();
    split(words).any(|(opcode, operands)| match *operands {
        [id, WORKGROUP, _] if opcode == Op::TypePointer as u32 => !pointer_types.insert(id),
        [result_type, ..] => {
            opcode == Op::ConvertUToPtr as u32 && pointer_types.contains(&result_type)
        }
        _ => false,
    })
}

pub fn is_short(module: &Module, conversion: &Instruction) -> bool {
    let source = module.shape(module.type_of(conversion.operand(0)));
    module.storage_class(conversion.result_type) == Some(StorageClass::Workgroup)
        && source == Some(Shape { scalar: Scalar::Int(32), count: 1 })
}

/// A work-group's memory is far smaller than 2 GiB, so any variable in it supplies the rest.
pub fn complete(low: Value<'_>, pointer_type: Id) -> Value<'_> {
    let code = low.code;
    let mut module = code.module();
    let byte = module.scalar_type(Scalar::Int(8));
    let to_byte = module.pointer_type(StorageClass::Workgroup, byte);
    let anchor = module.add_global(Op::Variable, to_byte, &[WORKGROUP]);
    module.add_to_interfaces(anchor);
    drop(module);
    let anchor = code.value(anchor).address();
    let address = anchor + (low - anchor.resize(32)).resize_signed(64);
    code.emit(Op::ConvertUToPtr, pointer_type, &[address.id])
}
