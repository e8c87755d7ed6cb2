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
