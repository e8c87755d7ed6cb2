//! How far kernels reach into workgroup memory that has no size.

use super::*;
use crate::Reach;

/// A kernel with two attributions, `%a` and `%b`, and the scalar `%n`. `%t` is the thread's id.
fn kernel(body: &str) -> Module {
    let rest = format!(
        "%local = OpTypePointer Workgroup %i32 %ids = OpTypeVector %i64 3 %input = OpTypePointer Input %ids
         %id = OpVariable %input Input %eight = OpConstant %i64 8 %end = OpConstant %i64 3001 %mask = OpConstant %i64 4095
         %takes = OpTypeFunction %void %i64 %local %local %k = OpFunction %void None %takes
         %n = OpFunctionParameter %i64 %a = OpFunctionParameter %local %b = OpFunctionParameter %local
         %entry = OpLabel %all = OpLoad %ids %id %t = OpCompositeExtract %i64 %all 0
         {body} OpReturn OpFunctionEnd"
    );
    Module::parse(&module("%id OpDecorate %id BuiltIn LocalInvocationId", &rest)).unwrap()
}

/// Each thread steps a pointer through `%b`, eight elements at a time, up to `end`.
fn striding(end: &str) -> Module {
    kernel(&format!(
        "%first = OpPtrAccessChain %local %b %t OpBranch %loop
         %loop = OpLabel %i = OpPhi %i64 %t %entry %next %loop %p = OpPhi %local %first %entry %further %loop
         OpStore %p %one %further = OpPtrAccessChain %local %p %eight %next = OpIAdd %i64 %i %eight
         %more = OpULessThan %bool %next {end} OpBranchConditional %more %loop %done %done = OpLabel"
    ))
}

#[test]
fn a_loop_with_known_bounds_is_followed_to_its_end() {
    let reaches = striding("%end").local_reaches(0, [8, 1, 1]).unwrap();
    assert_eq!(reaches[1..], [Reach::default(), Reach { certain: 3001 * 4, possible: 3001 * 4 }]);
}

#[test]
fn a_loop_with_an_unknown_bound_is_certain_only_of_its_first_round() {
    let reach = striding("%n").local_reaches(0, [8, 1, 1]).unwrap()[2];
    assert!(reach.certain == 8 * 4 && reach.possible > reach.certain, "{reach:?}");
}

#[test]
fn a_masked_index_is_possible_and_an_unknown_one_says_nothing() {
    let module = kernel(
        "%low = OpBitwiseAnd %i64 %n %mask %p = OpPtrAccessChain %local %a %low OpStore %p %one
         %q = OpPtrAccessChain %local %b %n OpStore %q %one",
    );
    let reaches = module.local_reaches(0, [1, 1, 1]).unwrap();
    assert_eq!(reaches[1..], [Reach { certain: 0, possible: 4096 * 4 }, Reach::default()]);
}

#[test]
fn the_checked_kernel_is_valid_and_takes_a_table() {
    let checked = striding("%n").with_local_checks(0).unwrap().unwrap();
    assert_valid(checked.words());
    let table = &checked.kernels()[0].parameters[3];
    assert!(table.used && table.kind == crate::ParameterKind::Pointer);
}
