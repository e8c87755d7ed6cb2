//! Recognises a module by its content, and brings it into a form that a driver can take.

use std::io::{self, Seek, Write};
use std::process::{Command, Output};

use super::extent;
use crate::error::{Error, ErrorKind, Result};
use crate::spirv::{self, Format};

pub enum Image {
    Spirv(spirv::Module),
    Native(Box<[u8]>),
}

impl Image {
    pub fn read(content: &[u8]) -> Result<Self> {
        let parse = |binary: &[u8]| spirv::Module::parse(binary).map(Self::Spirv).map_err(refused);
        match spirv::identify(content) {
            Format::Binary => parse(content),
            Format::Text => parse(&assemble(content)?),
            Format::Native => {
                extent::native_length(&mut |range| content.get(range))?;
                Ok(Self::Native(content.into()))
            }
            Format::Foreign(what) => Err(foreign(what)),
        }
    }

    pub fn bytes(&self) -> usize {
        match self {
            Self::Spirv(module) => size_of_val(module.words()),
            Self::Native(bytes) => bytes.len(),
        }
    }

    /// Whether the kernel at `index` may call printf, and so needs an event with each launch.
    pub fn may_print(&self, index: usize) -> bool {
        match self {
            Self::Spirv(module) => module.kernels()[index].prints,
            // Intel's compiler describes kernels in text, in a section `.ze_info`, and keeps
            // format strings in a section of their own. Any other binary may print.
            Self::Native(bytes) => {
                let has = |text: &[u8]| bytes.windows(text.len()).any(|it| it == text);
                !has(b".ze_info") || has(b"printf_buffer") || has(b".data.const.string")
            }
        }
    }
}

pub fn refused(error: spirv::Error) -> Error {
    Error::of(
        ErrorKind::InvalidModule,
        format!("the module is refused: {error}"),
        "compile it again for an OpenCL-flavoured SPIR-V target; spirv-val may say more",
    )
}

pub fn foreign(what: &str) -> Error {
    Error::of(
        ErrorKind::InvalidModule,
        format!("the module is not SPIR-V or an Intel GPU binary: it is {what}"),
        "compile the kernels with --xevm-attach-target or --spirv-attach-target, and serialise \
         them with --gpu-module-to-binary",
    )
}

fn assemble(text: &[u8]) -> Result<Vec<u8>> {
    const ADVICE: &str = "install spirv-tools, or serialise the module with format=bin";
    let text = text.split(|&byte| byte == 0).next().unwrap_or(text);
    let output = run_assembler(text).map_err(|error| {
        let cause = format!("the module is SPIR-V text, and spirv-as cannot be run: {error}");
        Error::of(ErrorKind::InvalidModule, cause, ADVICE)
    })?;
    if !output.status.success() {
        let message = String::from_utf8_lossy(&output.stderr);
        let cause = format!("spirv-as refused the module's SPIR-V text: {}", message.trim());
        return Err(Error::of(
            ErrorKind::InvalidModule,
            cause,
            "fix the text, or serialise the module with format=bin",
        ));
    }
    Ok(output.stdout)
}

fn run_assembler(text: &[u8]) -> io::Result<Output> {
    // A file and not a pipe: a child that ends early would raise SIGPIPE in the program.
    let mut input = tempfile::tempfile()?;
    input.write_all(text)?;
    input.rewind()?;
    // A disassembler states the version in a comment. LLVM states none, and writes 1.4.
    let header = String::from_utf8_lossy(&text[..text.len().min(256)]);
    let stated = header.lines().find_map(|line| line.strip_prefix("; Version: "));
    let environment = format!("spv{}", stated.map_or("1.4", str::trim));
    let arguments = ["--target-env", &environment, "-o", "-", "-"];
    Command::new("spirv-as").args(arguments).stdin(input).output()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_native_binary_may_print_unless_its_description_says_otherwise() {
        let may_print = |bytes: &[u8]| Image::Native(bytes.into()).may_print(0);
        assert!(!may_print(b"\x7fELF .ze_info arg_type: arg_bypointer"));
        assert!(may_print(b"\x7fELF .ze_info arg_type: printf_buffer"));
        assert!(may_print(b"\x7fELF .ze_info .data.const.string"));
        assert!(may_print(b"\x7fELF of another compiler"));
    }
}
