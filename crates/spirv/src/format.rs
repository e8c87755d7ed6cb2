//! Tells what a blob holds from its first bytes.

/// What a module's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Binary SPIR-V.
    Binary,
    /// SPIR-V assembly.
    Text,
    /// A binary for an Intel GPU, or an archive of them.
    Native,
    /// Something that no Intel driver takes. The text completes "the module is ...".
    Foreign(&'static str),
}

const SPIRV_MAGIC: &[u8] = b"\x03\x02\x23\x07";

const SIGNATURES: &[(&[u8], Format)] = &[
    (SPIRV_MAGIC, Format::Binary),
    (b"!<arch>\n", Format::Native),
    // Intel's "patch token" format, which came before zebin.
    (b"CTNI", Format::Native),
    (b"\x07\x23\x02\x03", Format::Foreign("big-endian SPIR-V")),
    (b"BC\xc0\xde", Format::Foreign("LLVM bitcode")),
    (b"\xde\xc0\x17\x0b", Format::Foreign("LLVM bitcode")),
    (b"\x50\xed\x55\xba", Format::Foreign("an NVIDIA fatbin")),
    (b"\xb1\x43\x62\x46", Format::Foreign("an NVIDIA fatbin")),
    (b"__CLANG_OFFLOAD", Format::Foreign("an offload bundle")),
    (b"ML\xefR", Format::Foreign("MLIR bytecode")),
];

const UNKNOWN: Format = Format::Foreign("data of an unknown format");

/// Recognises a module by content. The first 64 bytes are enough.
pub fn identify(bytes: &[u8]) -> Format {
    if matches!(bytes, [] | [0]) {
        return Format::Foreign("empty");
    }
    // The start of the magic number alone is a truncated module, and `parse` says so.
    if SPIRV_MAGIC.starts_with(bytes) {
        return Format::Binary;
    }
    if bytes.starts_with(b"\x7fELF") {
        return identify_elf(bytes);
    }
    SIGNATURES
        .iter()
        .find(|(signature, _)| bytes.starts_with(signature))
        .map_or_else(|| identify_text(bytes), |&(_, format)| format)
}

fn identify_elf(bytes: &[u8]) -> Format {
    const EM_CUDA: u16 = 190;
    const EM_INTELGT: u16 = 205;
    const EM_AMDGPU: u16 = 224;

    let Some(&[type_low, type_high, machine_low, machine_high]) = bytes.get(16..20) else {
        return Format::Foreign("a truncated ELF file");
    };
    let file_type = u16::from_le_bytes([type_low, type_high]);
    match (u16::from_le_bytes([machine_low, machine_high]), file_type) {
        // Intel's own file types (OpenCL containers, then zebin) hold a GPU family as the machine.
        (EM_INTELGT, _) | (_, 0xff01..=0xff05 | 0xff11..=0xff13) => Format::Native,
        (EM_CUDA, _) => Format::Foreign("an NVIDIA cubin"),
        (EM_AMDGPU, _) => Format::Foreign("an AMD code object"),
        _ => Format::Foreign("a host ELF file"),
    }
}

fn identify_text(bytes: &[u8]) -> Format {
    let text = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let text = text.trim_ascii_start();
    let starts_with_any = |starts: &[&str]| starts.iter().any(|s| text.starts_with(s.as_bytes()));
    if starts_with_any(&["; ModuleID", "source_filename", "target "]) {
        Format::Foreign("LLVM IR text")
    } else if starts_with_any(&["OpCapability", "OpExtension", "OpMemoryModel", "; ", ";\n", ";\r"])
    {
        Format::Text
    } else if starts_with_any(&["//", ".version"]) {
        Format::Foreign("PTX text")
    } else if starts_with_any(&[".text", ".amdgcn"]) {
        Format::Foreign("AMD assembly text")
    } else {
        UNKNOWN
    }
}
