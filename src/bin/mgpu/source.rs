//! Reads an input file as editors and shells may have saved it.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub struct Source {
    /// `-` for standard input.
    pub path: PathBuf,
    /// What messages call it.
    pub name: String,
    /// The content; text is UTF-8 with no byte-order mark.
    pub bytes: Vec<u8>,
    /// Whether `bytes` differs from the file, which MLIR's tools then cannot read themselves.
    pub converted: bool,
}

impl Source {
    pub fn read(path: &Path) -> Result<Source> {
        let (name, raw) = if path == Path::new("-") {
            let mut raw = Vec::new();
            let outcome = io::stdin().read_to_end(&mut raw);
            ("<standard input>".to_owned(), outcome.map(|_| raw))
        } else {
            (path.display().to_string(), fs::read(path))
        };
        let raw = raw.with_context(|| format!("cannot read {name}"))?;
        let converted = without_mark(&raw).with_context(|| format!("cannot read {name}"))?;
        Ok(Source {
            path: path.into(),
            name,
            converted: converted.is_some(),
            bytes: converted.unwrap_or(raw),
        })
    }

    /// Whether it is MLIR bytecode, or text that starts as no kind of compiled module does.
    pub fn is_mlir(&self) -> bool {
        if self.bytes.contains(&0) {
            return self.bytes.starts_with(b"ML\xefR");
        }
        let lines = self.bytes.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let mut code = lines.filter(|line| !line.is_empty() && !line.starts_with(b"//"));
        // SPIR-V assembly, PTX, and a binary module that ends before its first zero byte.
        let is_compiled = |line: &[u8]| matches!(line, [b';' | b'.' | 3, ..] | [b'O', b'p', ..]);
        !self.bytes.is_empty() && !code.next().is_some_and(is_compiled)
    }
}

/// The text as plain UTF-8, if it starts with a byte-order mark. PowerShell's `>` writes UTF-16.
fn without_mark(raw: &[u8]) -> Result<Option<Vec<u8>>> {
    let (text, decode): (_, fn([u8; 2]) -> u16) = match raw {
        [0xef, 0xbb, 0xbf, text @ ..] => return Ok(Some(text.to_vec())),
        [0xff, 0xfe, text @ ..] => (text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => (text, u16::from_be_bytes),
        _ => return Ok(None),
    };
    let units: Vec<u16> = text.as_chunks().0.iter().copied().map(decode).collect();
    Ok(Some(String::from_utf16(&units)?.into_bytes()))
}
