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
fn two_labels_that_could_be_swapped_are_refused() {
    assert_refused(&with_labels(&[(1001, 1002)]), "in an mlir-opt of its own");
}

/// Two nested loops, in the blocks 1001 to 1006.
const LOOPS: &str = "%zero = OpConstant %i32 0 %k = OpFunction %void None %nullary
    %1001 = OpLabel OpBranch %1002
    %1002 = OpLabel %i = OpPhi %i32 %zero %1001 %nexti %1005 %morei = OpULessThan %bool %i %one OpBranchConditional %morei %1003 %1006
    %1003 = OpLabel %j = OpPhi %i32 %i %1002 %nextj %1004 %morej = OpULessThan %bool %j %one OpBranchConditional %morej %1004 %1005
    %1004 = OpLabel %nextj = OpIAdd %i32 %j %one OpBranch %1003
    %1005 = OpLabel %nexti = OpIAdd %i32 %j %i OpBranch %1002
    %1006 = OpLabel OpReturn OpFunctionEnd";

#[test]
fn two_labels_with_one_id_get_their_own_branches_back() {
    // Each label as the number of its block.
    let numbered = |words: &[u32]| {
        let labels =
            Vec::from_iter(instructions(words).filter(|it| it.is(Op::Label)).map(|it| it.word(1)));
        Vec::from_iter(
            words[5..].iter().map(|word| labels.iter().position(|it| it == word).ok_or(*word)),
        )
    };
    let sound = to_words(&module("", LOOPS));
    let mut repaired = 0;
    for (first, second) in
        (1001..1006).flat_map(|first| (first + 1..=1006).map(move |it| (first, it)))
    {
        let clashing =
            Vec::from_iter(sound.iter().map(|&word| if word == second { first } else { word }));
        if let Ok(module) = Module::parse(&to_bytes(&clashing)) {
            assert_eq!(numbered(module.words()), numbered(&sound), "{first} and {second}");
            repaired += 1;
        }
    }
    // Of the 15 pairs, two can be read in two sound ways.
    assert_eq!(repaired, 13);
}

#[test]
fn a_kernel_alone_keeps_what_it_calls() {
    let two_kernels = |second: &str| {
        let rest = format!(
            "%shared = OpVariable %global CrossWorkgroup
             %helper = OpFunction %void None %nullary %h = OpLabel OpStore %shared %one OpReturn OpFunctionEnd
             %k = OpFunction %void None %nullary %a = OpLabel %x = OpFunctionCall %void %helper OpReturn OpFunctionEnd
             %other = OpFunction %void None %nullary %b = OpLabel {second} OpReturn OpFunctionEnd"
        );
        let names = r#"%shared OpEntryPoint Kernel %other "other" OpExecutionMode %k LocalSize 1 2 3 OpName %x "x""#;
        Module::parse(&module(names, &rest)).unwrap()
    };
    let whole = two_kernels("");
    for (position, functions) in [(0, 2), (1, 1)] {
        let alone = whole.alone(position).unwrap();
        assert_valid(alone.words());
        assert_eq!(alone.kernels(), &whole.kernels()[position..=position]);
        assert_eq!(instructions(alone.words()).filter(|it| it.is(Op::Function)).count(), functions);
    }
    assert_eq!(whole.shares_variables(), Ok(false));
    assert_eq!(two_kernels("%y = OpLoad %i32 %shared").shares_variables(), Ok(true));
}

#[test]
fn a_subgroup_size_replaces_the_old_one() {
    let kernel = "%k = OpFunction %void None %nullary %a = OpLabel OpReturn OpFunctionEnd";
    for modes in ["", "OpExecutionMode %k SubgroupSize 16"] {
        let changed = crate::with_subgroup_size(&module(modes, kernel), "k", 32).unwrap();
        assert_eq!(Module::parse(&changed).unwrap().kernels()[0].required_subgroup, Some(32));
    }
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
