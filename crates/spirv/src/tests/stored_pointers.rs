use super::{ALL_REDUCE, DYNAMIC_SHARED_MEMORY, Module, module};

/// Whether a kernel that computes the pointer `%p` by `body`, and stores through it, counts.
fn follows(body: &str) -> bool {
    let bytes = module(
        "",
        &format!(
            "%table = OpTypePointer CrossWorkgroup %global
             %words = OpTypePointer CrossWorkgroup %i64
             %null = OpConstantNull %global
             %mask = OpConstant %i64 18446744073709551552
             %takes = OpTypeFunction %void %global %table %words %i64
             %fetches = OpTypeFunction %global %table
             %fetch = OpFunction %global None %fetches %from = OpFunctionParameter %table
               %f = OpLabel %fetched = OpLoad %global %from OpReturnValue %fetched OpFunctionEnd
             %k = OpFunction %void None %takes
               %data = OpFunctionParameter %global %pointers = OpFunctionParameter %table
               %indices = OpFunctionParameter %words %scalar = OpFunctionParameter %i64
               %entry = OpLabel %index = OpLoad %i64 %indices
               {body}
               OpStore %p %one OpReturn OpFunctionEnd"
        ),
    );
    Module::parse(&bytes).unwrap().kernels()[0].follows_stored_pointers
}

#[test]
fn gathers_and_address_arithmetic_stay_within_the_arguments() {
    assert!(!follows("%p = OpPtrAccessChain %global %data %index"));
    assert!(!follows(
        "%a = OpConvertPtrToU %i64 %data %b = OpIAdd %i64 %index %a
         %c = OpBitwiseAnd %i64 %b %mask %p = OpConvertUToPtr %global %c"
    ));
    for compiled in [ALL_REDUCE, DYNAMIC_SHARED_MEMORY] {
        assert!(!Module::parse(compiled).unwrap().kernels()[0].follows_stored_pointers);
    }
}

#[test]
fn pointers_from_memory_and_from_integers_count() {
    for body in [
        "%p = OpLoad %global %pointers",
        "%p = OpFunctionCall %global %fetch %pointers",
        "%p = OpConvertUToPtr %global %index",
        "%p = OpConvertUToPtr %global %scalar",
        "%p = OpBitcast %global %index",
        "%p = OpPtrAccessChain %global %null %index",
        "%a = OpConvertPtrToU %i64 %data %b = OpISub %i64 %index %a
         %p = OpConvertUToPtr %global %b",
    ] {
        assert!(follows(body), "{body}");
    }
}

#[test]
fn a_pointer_inside_a_struct_parameter_counts() {
    let bytes = module(
        "",
        "%pair = OpTypeStruct %i64 %global %takes = OpTypeFunction %void %pair
         %k = OpFunction %void None %takes %both = OpFunctionParameter %pair %entry = OpLabel
           %p = OpCompositeExtract %global %both 1 OpStore %p %one OpReturn OpFunctionEnd",
    );
    assert!(Module::parse(&bytes).unwrap().kernels()[0].follows_stored_pointers);
}
