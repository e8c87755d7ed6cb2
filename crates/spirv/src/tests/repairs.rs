//! Label ids and dynamic workgroup memory.

use rspirv::spirv::Op;

use super::*;
use crate::grammar::instructions;

#[test]
fn valid_modules_are_untouched() {
    for bytes in [ALL_REDUCE, DYNAMIC_SHARED_MEMORY] {
        assert_eq!(to_bytes(Module::parse(bytes).unwrap().words()), bytes);
    }
}

#[test]
fn llvm_label_faults_are_repaired() {
    for bytes in [DUPLICATE_LABEL, LABEL_OVER_BOUND] {
        assert_valid(Module::parse(bytes).unwrap().words());
    }
}

/// A kernel whose labels 1001 and 1002 are the cases of a 64-bit switch on the value 900.
fn with_labels(renamed: &[(u32, u32)]) -> Vec<u8> {
    let words = to_words(&module(
        r#"OpName %1001 "case""#,
        "%900 = OpConstant %i64 7
         %k = OpFunction %void None %nullary %entry = OpLabel OpSwitch %900 %end 900 %1001 5 %1002
         %1001 = OpLabel OpBranch %end %1002 = OpLabel OpBranch %end
         %end = OpLabel %x = OpPhi %i64 %900 %entry %900 %1001 %900 %1002 OpReturn OpFunctionEnd",
    ));
    let rename = |&word: &u32| renamed.iter().find(|it| it.0 == word).map_or(word, |it| it.1);
    to_bytes(&words.iter().map(rename).collect::<Vec<_>>())
}

#[test]
fn only_label_operands_are_renumbered() {
    let module = Module::parse(&with_labels(&[(1001, 900), (1002, 70_000)])).unwrap();
    assert_valid(module.words());
    let switch = instructions(module.words()).find(|it| it.is(Op::Switch)).unwrap();
    assert_eq!(switch.word(1), 900);
    assert_eq!(switch.words_from(3), [900, 0, 1003, 5, 0, 1004]);
}

#[test]
fn two_labels_with_one_id_are_refused() {
    assert_refused(&with_labels(&[(1001, 1002)]), "cannot be repaired");
}

#[test]
fn dynamic_memory_grows_to_the_launch_size() {
    let module = Module::parse(DYNAMIC_SHARED_MEMORY).unwrap();
    for (asked, given) in [(0, 4), (13, 16), (32_000, 32_000)] {
        let grown = module.with_dynamic_local_memory(asked).unwrap();
        assert_valid(&grown);
        let grown = Module::parse(&to_bytes(&grown)).unwrap();
        assert_eq!(grown.kernels()[0].static_local_bytes, given);
    }
}

#[test]
fn several_dynamic_variables_share_their_memory() {
    let bytes = module(
        r#"OpName %a "__dynamic_shmem__0" OpName %b "__dynamic_shmem__1""#,
        "%local = OpTypePointer Workgroup %i32
         %a = OpVariable %local Workgroup %b = OpVariable %local Workgroup
         %k = OpFunction %void None %nullary %entry = OpLabel
         OpStore %a %one OpStore %b %one OpReturn OpFunctionEnd",
    );
    let grown = Module::parse(&bytes).unwrap().with_dynamic_local_memory(256).unwrap();
    assert_eq!(Module::parse(&to_bytes(&grown)).unwrap().kernels()[0].static_local_bytes, 256);
}
