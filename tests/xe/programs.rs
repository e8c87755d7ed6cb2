//! Kernels that use every built-in of the specifications, in each of its forms.

use std::fmt::Write;
use std::process::Command;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Form {
    Functions,
    Instructions,
}

/// `language` is `cl` or `ir`.
pub fn compile(language: &str, source: &str) -> Vec<u8> {
    let extensions = "--spirv-ext=+SPV_INTEL_2d_block_io,+SPV_INTEL_subgroups,+SPV_KHR_bfloat16,\
        +SPV_INTEL_subgroup_matrix_multiply_accumulate,+SPV_INTEL_bfloat16_conversion,\
        +SPV_INTEL_bfloat16_arithmetic,+SPV_INTEL_tensor_float32_conversion";
    let input = tempfile::NamedTempFile::new().unwrap();
    let (prelude, flags): (_, &[_]) = match language {
        "cl" => (PRELUDE, &["-O1", "-cl-std=CL2.0", "-cl-no-stdinc", "-fno-unroll-loops"]),
        _ => ("", &["-O0", "-Wno-override-module"]),
    };
    std::fs::write(&input, [prelude, source].concat()).unwrap();
    let output = Command::new("clang-22")
        .args(["--target=spirv64v1.4", "-mllvm", extensions, "-x", language])
        .args(flags)
        .args(["-c", "-o", "-"])
        .arg(input.path())
        .output()
        .expect("clang-22");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

const PRELUDE: &str = "
    #include <opencl-c-base.h>
    #pragma OPENCL EXTENSION cl_khr_fp16 : enable
    #define BUILTIN __attribute__((overloadable))
    #define KERNEL(lanes) __attribute__((intel_reqd_sub_group_size(lanes))) kernel void
    #define REGION global void *base, int width, int height, int pitch, int2 corner
    BUILTIN size_t get_global_id(uint);
";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Read,
    Transform,
    Transpose,
    Write,
    Prefetch,
}

#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub access: Access,
    pub bytes: usize,
    pub width: usize,
    pub height: usize,
    pub count: usize,
}

/// The table of `cl_intel_subgroup_2d_block_io`.
pub fn blocks() -> Vec<Block> {
    use Access::*;
    const ANY: &[usize] = &[1, 2, 4, 8, 16, 32];
    type Row = (&'static [Access], usize, usize, &'static [usize], &'static [usize]);
    let table: [Row; 13] = [
        (&[Read, Prefetch], 1, 32, ANY, &[1, 2]),
        (&[Read, Prefetch], 1, 16, &[8, 16, 32], &[4]),
        (&[Read, Prefetch], 2, 16, ANY, &[1, 2]),
        (&[Read, Prefetch], 4, 8, ANY, &[1, 2]),
        (&[Read, Prefetch], 4, 16, ANY, &[1]),
        (&[Prefetch], 1, 16, &[32], &[1, 2]),
        (&[Transform], 1, 16, &[32], &[1, 2, 4]),
        (&[Transform], 2, 16, &[16, 32], &[1, 2]),
        (&[Transpose], 4, 8, &[16, 32], &[1]),
        (&[Write], 1, 16, &[1, 2, 4, 8], &[1]),
        (&[Write], 1, 32, &[1, 2, 4, 8], &[1]),
        (&[Write], 2, 16, &[1, 2, 4, 8], &[1]),
        (&[Write], 4, 16, &[1, 2, 4, 8], &[1]),
    ];
    let mut blocks = Vec::new();
    for (accesses, bytes, width, heights, counts) in table {
        for &access in accesses {
            for &height in heights {
                blocks.extend(counts.iter().map(|&count| Block {
                    access,
                    bytes,
                    width,
                    height,
                    count,
                }));
            }
        }
    }
    blocks
}

/// The room that each lane has for each block.
pub const LANE_BYTES: usize = 128;

/// The kernel `blocks`. Block `i` has the region at `stride * i`, and in `lanes` its own 16 rooms.
pub fn block_source(form: Form, blocks: &[Block]) -> String {
    let (mut declarations, mut body) = (String::new(), String::new());
    for (index, &Block { access, bytes, width, height, count }) in blocks.iter().enumerate() {
        let (function, instruction) = match access {
            Access::Read => ("read", "Load"),
            Access::Transform => ("read_transform", "LoadTransform"),
            Access::Transpose => ("read_transpose", "LoadTranspose"),
            Access::Write => ("write", "Store"),
            Access::Prefetch => ("prefetch", "Prefetch"),
        };
        let element = match (access, bytes * width.max(16) / 16) {
            (Access::Transform, _) | (_, 4..) => "uint",
            (_, 2) => "ushort",
            _ => "uchar",
        };
        let region = format!("base + stride * {index}, width, height, pitch, (int2)(x, y)");
        let (mut parameters, mut arguments) = (vec!["REGION".to_owned()], vec![region]);
        if access != Access::Prefetch {
            let place = usize::from((form, access) != (Form::Instructions, Access::Write));
            parameters.insert(place, format!("private {element} *"));
            arguments.insert(place, format!("(private {element} *)own"));
        }
        let name = match form {
            Form::Functions => {
                format!(
                    "intel_sub_group_2d_block_{function}_{}b_{height}r{width}x{count}c",
                    8 * bytes
                )
            }
            Form::Instructions => {
                parameters.insert(0, "int, int, int, int".into());
                arguments.insert(0, format!("{bytes}, {width}, {height}, {count}"));
                format!("__spirv_Subgroup2DBlock{instruction}INTEL")
            }
        };
        writeln!(declarations, "BUILTIN void {name}({});", parameters.join(", ")).unwrap();
        let room = format!("lanes + ({index} * 16 + get_global_id(0)) * {}", LANE_BYTES / 4);
        let call = format!("{name}({});", arguments.join(", "));
        match access {
            Access::Prefetch => writeln!(body, "{call}"),
            Access::Write => writeln!(body, "fetch(own, {room}); {call}"),
            _ => writeln!(body, "{call} keep({room}, own);"),
        }
        .unwrap();
    }
    let words = LANE_BYTES / 4;
    format!(
        "{declarations}
        #define COPY {{ for (int i = 0; i < {words}; i++) to[i] = from[i]; }}
        __attribute__((noinline)) void fetch(private volatile uint *to, global uint *from) COPY
        __attribute__((noinline)) void keep(global uint *to, private volatile uint *from) COPY
        KERNEL(16) blocks(global uchar *base, long stride, int width, int height, int pitch,
                          int x, int y, global uint *lanes) {{
            uint own[{words}];
            {body}
        }}"
    )
}

#[derive(Clone, Copy, Debug)]
pub struct Multiply {
    /// The formats, as OpenCL's names spell them.
    pub a: &'static str,
    pub b: &'static str,
    pub sum: &'static str,
    pub rows: usize,
    pub lanes: usize,
}

pub fn bits(format: &str) -> usize {
    match format {
        "i4" | "u4" | "e2m1" => 4,
        "i8" | "u8" | "bf8" | "hf8" => 8,
        "f16" | "bf16" => 16,
        _ => 32,
    }
}

impl Multiply {
    pub fn depth(self) -> usize {
        256 / bits(self.a)
    }
}

/// All of `cl_intel_subgroup_matrix_multiply_accumulate` and its tf32 extension.
pub fn multiplies(lanes: usize) -> Vec<Multiply> {
    let mut formats = vec![("f16", "f16", "f32"), ("bf16", "bf16", "f32")];
    for [signed, unsigned] in [["i8", "u8"], ["i4", "u4"]] {
        for a in [signed, unsigned] {
            formats.extend([(a, signed, "i32"), (a, unsigned, "i32")]);
        }
    }
    if lanes == 16 {
        formats.extend([("f16", "f16", "f16"), ("bf16", "bf16", "bf16"), ("tf32", "tf32", "f32")]);
    }
    let sizes = |(a, b, sum)| [1, 2, 4, 8].map(|rows| Multiply { a, b, sum, rows, lanes });
    formats.into_iter().flat_map(sizes).collect()
}

pub fn vector(element: &str, count: usize) -> String {
    if count == 1 { element.into() } else { format!("{element}{count}") }
}

/// The room that each lane has for each operand.
pub const OPERAND_BYTES: usize = 32;

/// The kernel `multiply` runs the one of them that it is told. Each lane has its A, B and C in
/// `data`, and replaces C.
pub fn multiply_source(form: Form, multiplies: &[Multiply]) -> String {
    let (mut declarations, mut body) = (String::new(), String::new());
    for (index, &it @ Multiply { a, b, sum, rows, lanes }) in multiplies.iter().enumerate() {
        let sign = |format: &str| if format.starts_with('u') { "u" } else { "" };
        let (a_type, b_type) = match (a, lanes) {
            ("tf32", _) => (vector("float", rows.div_ceil(2)), "float8".into()),
            (_, 16) => (vector(&format!("{}short", sign(a)), rows), format!("{}int8", sign(b))),
            _ => (vector(&format!("{}int", sign(a)), rows), format!("{}int8", sign(b))),
        };
        let sums = [("i32", "int"), ("f32", "float"), ("f16", "half"), ("bf16", "short")];
        let c_type = vector(sums.iter().find(|it| it.0 == sum).unwrap().1, rows);
        let types = format!("{a_type}, {b_type}, {c_type}");
        let operands = format!("*({a_type} *)&a, *({b_type} *)&b, *({c_type} *)&c");
        let depth = it.depth();
        let (name, types, operands) = match form {
            Form::Functions => {
                (format!("intel_sub_group_{a}_{b}_matrix_mad_k{depth}"), types, operands)
            }
            Form::Instructions => {
                let flag = |format: &str| match format {
                    "i8" => 0x11,
                    "u8" => 0x10,
                    "i4" => 0x41,
                    "u4" => 0x40,
                    "tf32" => 0x100,
                    "f16" => 0x400,
                    _ => 0x1000,
                };
                let flags = flag(a) | flag(b) << 1 | if sum == "bf16" { 0xc } else { 0 };
                let name = "__spirv_SubgroupMatrixMultiplyAccumulateINTEL".into();
                (name, format!("int, {types}, int"), format!("{depth}, {operands}, {flags}"))
            }
        };
        writeln!(declarations, "BUILTIN {c_type} {name}({types});").unwrap();
        writeln!(body, "case {index}: *({c_type} *)&c = {name}({operands}); break;").unwrap();
    }
    format!(
        "{declarations} KERNEL({}) multiply(global int8 *data, int which) {{
            data += 3 * get_global_id(0);
            int8 a = data[0], b = data[1], c = data[2];
            switch (which) {{ {body} }}
            data[2] = c;
        }}",
        multiplies[0].lanes
    )
}
