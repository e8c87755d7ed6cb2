//! Conversions and the bf16 type, on every 16-bit number and on the ties between them.

use crate::formats::{field, round, same, value};
use crate::programs::{self, bits};
use crate::support::{Mgpu, NULL};

/// Every pattern of 16 bits or fewer. In 32 bits: each upper half, with lower halves around ties.
fn inputs(format: &str) -> Vec<u8> {
    let halves = 0..=u16::MAX;
    if bits(format) < 32 {
        return halves.flat_map(u16::to_le_bytes).collect();
    }
    let lower = [0, 1, 0xfff, 0x1000, 0x1001, 0x3000, 0x7fff, 0x8000, 0x8001, 0xffff];
    halves
        .flat_map(|upper| lower.map(|lower| [lower, upper]))
        .flatten()
        .flat_map(u16::to_le_bytes)
        .collect()
}

/// Runs `kernel(from, to)` with one thread for every `each` numbers.
fn run(mgpu: &Mgpu, function: usize, input: &[u8], threads: usize, output_bytes: usize) -> Vec<u8> {
    let (from, to) = (mgpu.upload(input, NULL), mgpu.alloc(output_bytes, NULL, 0));
    let grid = [threads as isize / 16, 1, 1];
    mgpu.launch_shaped(function, grid, [16, 1, 1], 0, NULL, &[&from, &to]);
    mgpu.download(to, output_bytes, NULL)
}

/// The formats, the numbers that one call converts, the types, and an expression of `x`.
type Conversion = (&'static str, &'static str, usize, &'static str, &'static str, &'static str);

pub const STANDARD: [Conversion; 9] = [
    ("f32", "bf16", 1, "float", "ushort", "intel_convert_bfloat16_as_ushort"),
    ("f32", "bf16", 16, "float16", "ushort16", "intel_convert_bfloat1616_as_ushort16"),
    ("bf16", "f32", 1, "ushort", "float", "intel_convert_as_bfloat16_float"),
    ("bf16", "f32", 4, "ushort4", "float4", "intel_convert_as_bfloat164_float4"),
    ("f32", "tf32", 1, "float", "float", "intel_convert_tfloat32_as_float"),
    ("f32", "tf32", 8, "float8", "float8", "intel_convert_tfloat328_as_float8"),
    ("f32", "bf16", 2, "float2", "ushort2", "__spirv_ConvertFToBF16INTEL"),
    ("bf16", "f32", 2, "ushort2", "float2", "__spirv_ConvertBF16ToFINTEL"),
    ("f32", "tf32", 2, "float2", "float2", "__spirv_RoundFToTF32INTEL"),
];

pub const MICROSCALING: [Conversion; 10] = [
    ("f32", "bf16", 16, "float16", "short16", "__builtin_IB_ftobf_16"),
    ("bf16", "f32", 16, "short16", "float16", "__builtin_IB_bftof_16"),
    ("f16", "bf8", 16, "half16", "char16", "__builtin_IB_hftobf8_16"),
    ("bf8", "f16", 16, "char16", "half16", "__builtin_IB_bf8tohf_16"),
    ("f16", "hf8", 16, "half16", "char16", "__builtin_IB_hftohf8_16"),
    ("hf8", "f16", 16, "char16", "half16", "__builtin_IB_hf8tohf_16"),
    ("f16", "e2m1", 8, "uint4", "uint", "DOWNSCALE(hf16)"),
    ("bf16", "e2m1", 8, "uint4", "uint", "DOWNSCALE(bf16)"),
    ("e2m1", "f16", 16, "char8", "uint8", "LOOK_UP(7)"),
    ("e2m1", "bf16", 16, "char8", "uint8", "LOOK_UP(5)"),
];

/// The kernel `convertN` for each. The two macros are the sequences that XeVM emits.
pub fn source(conversions: &[Conversion]) -> String {
    let mut source = "
        uint __builtin_IB_dnscl_hf16(uint, uint, uint, uint);
        uint __builtin_IB_dnscl_bf16(uint, uint, uint, uint);
        uint16 __builtin_IB_shfl_idx4_lut(int);
        uint8 __builtin_IB_shfl_idx4_to_fp16_8_packed(uint16, char8);
        #define DOWNSCALE(from) __builtin_IB_dnscl_##from(x.s0, x.s2, 1, 0) | \
                                __builtin_IB_dnscl_##from(x.s1, x.s3, 1, 2)
        #define LOOK_UP(n) __builtin_IB_shfl_idx4_to_fp16_8_packed(__builtin_IB_shfl_idx4_lut(n), x)
        "
    .to_owned();
    for (index, &(_, _, _, from, to, name)) in conversions.iter().enumerate() {
        let mut call = name.to_owned();
        if !name.ends_with(')') {
            let mangled = if name.starts_with("__builtin") { "" } else { "BUILTIN" };
            source += &format!("{mangled} {to} {name}({from});");
            call += "(x)";
        }
        source += &format!(
            "kernel void convert{index}(global {from} *from, global {to} *to) {{
                 {from} x = from[get_global_id(0)];
                 to[get_global_id(0)] = {call};
             }}"
        );
    }
    source
}

pub fn check(mgpu: &Mgpu, conversions: &[Conversion]) {
    let module = mgpu.load(&programs::compile("cl", &source(conversions)));
    for (index, &(from, to, each, _, _, name)) in conversions.iter().enumerate() {
        let input = inputs(from);
        let count = input.len() * 8 / bits(from);
        let function = mgpu.function(module, &format!("convert{index}"));
        let output = run(mgpu, function, &input, count / each, count * bits(to) / 8);
        for at in 0..count {
            let (given, got) =
                (value(from, field(&input, bits(from), at)), field(&output, bits(to), at));
            // E2M1 has no NaN, and no specification says what one becomes.
            if !(given.is_nan() && to == "e2m1") {
                assert!(same(value(to, got), round(to, given)), "{name} of {given:e} is {got:#x}");
                assert!(to != "tf32" || got.trailing_zeros() >= 13, "{name} gives {got:#x}");
            }
        }
    }
}

/// The input's format and LLVM type, instructions from `%x` to `%y`, and the exact result.
type Operation = (&'static str, &'static str, &'static str, fn(f64) -> f64);

const BFLOAT_OPERATIONS: [Operation; 8] = [
    ("f32", "float", "%y = fptrunc float %x to bfloat", |x| x),
    ("bf16", "bfloat", "%y = fadd bfloat %x, 0xR3F81", |x| x + 1.0078125),
    ("bf16", "bfloat", "%y = fmul bfloat %x, %x", |x| x * x),
    (
        "bf16",
        "bfloat",
        "%less = fcmp olt bfloat %x, 0xRC000
         %y = select i1 %less, bfloat 0xR4040, bfloat %x",
        |x| if x < -2.0 { 3.0 } else { x },
    ),
    (
        "bf16",
        "bfloat",
        "%wide = fpext bfloat %x to float
         %third = fmul float %wide, 0.75
         %y = fptrunc float %third to bfloat",
        |x| x * 0.75,
    ),
    ("i32", "i32", "%y = sitofp i32 %x to bfloat", |x| x),
    ("u32", "i32", "%y = uitofp i32 %x to bfloat", |x| x),
    // Just past a tie, by less than an f32 can hold.
    (
        "f32",
        "float",
        "%wide = fpext float %x to double
         %more = fmul double %wide, 0x3FF0000000001000
         %y = fptrunc double %more to bfloat",
        |x| x * f64::from_bits(0x3ff0_0000_0000_1000),
    ),
];

/// The kernel `operationN` for each.
pub fn bfloat_module() -> Vec<u8> {
    let mut source = "declare spir_func i64 @_Z13get_global_idj(i32)\n".to_owned();
    for (index, (_, from, body, _)) in BFLOAT_OPERATIONS.into_iter().enumerate() {
        source += &format!(
            "define spir_kernel void @operation{index}(ptr addrspace(1) %from, ptr addrspace(1) %to) {{
               %id = call spir_func i64 @_Z13get_global_idj(i32 0)
               %source = getelementptr {from}, ptr addrspace(1) %from, i64 %id
               %x = load {from}, ptr addrspace(1) %source
               {body}
               %target = getelementptr bfloat, ptr addrspace(1) %to, i64 %id
               store bfloat %y, ptr addrspace(1) %target
               ret void
             }}\n"
        );
    }
    programs::compile("ir", &source)
}

pub fn bfloat_type(mgpu: &Mgpu) {
    let module = mgpu.load(&bfloat_module());
    for (index, (from, _, body, exact)) in BFLOAT_OPERATIONS.into_iter().enumerate() {
        let input = inputs(from);
        let count = input.len() * 8 / bits(from);
        let function = mgpu.function(module, &format!("operation{index}"));
        let output = run(mgpu, function, &input, count, 2 * count);
        for at in 0..count {
            let given = value(from, field(&input, bits(from), at));
            let got = value("bf16", field(&output, 16, at));
            assert!(same(got, round("bf16", exact(given))), "`{body}` of {given:e} is {got:e}");
        }
    }
}
