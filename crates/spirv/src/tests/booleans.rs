//! The signed conversion of a boolean.

use rspirv::spirv::Op;

use super::*;
use crate::grammar::instructions;

const LLVM_22: u32 = 43 << 16 | 22;

/// A kernel that converts a comparison of `*%in` and stores it through `target`.
fn converting(generator: u32, annotations: &str, target: &str) -> Vec<u8> {
    let rest = format!(
        "%floats = OpTypePointer CrossWorkgroup %f32 %zero = OpConstantNull %i32 %takes = OpTypeFunction %void %floats %floats
         %k = OpFunction %void None %takes %in = OpFunctionParameter %floats %out = OpFunctionParameter %floats %entry = OpLabel
         %x = OpLoad %f32 %in %flag = OpIsNan %bool %x
         %number = OpSelect %i32 %flag %one %zero %float = OpConvertSToF %f32 %number
         OpStore {target} %float OpReturn OpFunctionEnd"
    );
    let mut words = to_words(&module(annotations, &rest));
    words[2] = generator;
    to_bytes(&words)
}

#[test]
fn an_optimized_module_is_repaired() {
    let module =
        Module::parse(&converting(LLVM_22, "OpDecorate %in FuncParamAttr NoWrite", "%out"))
            .unwrap();
    assert_valid(module.words());
    let ops =
        Vec::from_iter(instructions(module.words()).skip_while(|it| !it.is(Op::Select)).take(3));
    assert!(
        ops[1].is(Op::SNegate)
            && ops[1].word(3) == ops[0].word(2)
            && ops[2].word(3) == ops[1].word(2)
    );
}

#[test]
fn an_unoptimized_module_and_another_compiler_mean_what_they_say() {
    for bytes in [converting(LLVM_22, "", "%out"), converting(6 << 16 | 14, "", "%in")] {
        assert_eq!(to_bytes(Module::parse(&bytes).unwrap().words()), bytes);
    }
}

#[test]
fn a_module_that_could_be_either_is_refused() {
    assert_refused(&converting(LLVM_22, "", "%in"), "select between two float constants");
}
