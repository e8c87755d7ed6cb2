use rspirv::spirv::Op;

use super::{Module, assert_valid, module};
use crate::grammar::instructions;

#[test]
fn the_rewritten_module_is_valid_and_keeps_alignments_and_first_values() {
    let bytes = module(
        "OpDecorate %cells Alignment 64",
        "%array = OpTypeArray %i32 %one
         %to_array = OpTypePointer Function %array
         %to_word = OpTypePointer Function %i32
         %first = OpConstantComposite %array %one
         %pair = OpTypeVector %i32 2
         %zeros = OpConstantNull %pair
         %far = OpConstant %i64 1
         %k = OpFunction %void None %nullary
         %entry = OpLabel
         %cells = OpVariable %to_array Function %first
         %word = OpVariable %to_word Function
         %narrow = OpVectorInsertDynamic %pair %zeros %one %one
         %wide = OpVectorInsertDynamic %pair %narrow %one %far
         OpReturn
         OpFunctionEnd",
    );
    let safe = Module::parse(&bytes).unwrap().safe_to_vectorize().unwrap().unwrap();
    assert_valid(safe.words());
    let find = |op| instructions(safe.words()).find(|it| it.is(op));
    assert!(find(Op::VectorInsertDynamic).is_none());
    assert_eq!(find(Op::Decorate).unwrap().word(1), find(Op::Variable).unwrap().word(2));
    let array = find(Op::Bitcast).unwrap().word(2);
    assert!(instructions(safe.words()).any(|it| it.is(Op::Store) && it.word(1) == array));
    assert!(safe.safe_to_vectorize().unwrap().is_none());
}
