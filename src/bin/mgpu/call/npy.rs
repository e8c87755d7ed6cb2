//! NumPy's `.npy` files.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use tempfile::NamedTempFile;

use super::array::{Array, Element, byte_count};

pub fn read(path: &Path) -> Result<Array> {
    let content = fs::read(path).context("cannot read the file")?;
    ensure!(
        !content.starts_with(b"PK"),
        "expected a .npy file, and got a .npz archive; save each array with numpy.save"
    );
    let mut data = &content[..];
    let header = NpyHeader::from_reader(&mut data).map_err(|error| {
        anyhow!("expected a .npy file, and its header is damaged or truncated: {error}")
    })?;
    let DType::Plain(dtype) = header.dtype() else {
        bail!("expected an array of numbers, and got one of records");
    };
    let element = match (dtype.type_char(), dtype.size_field() as usize) {
        (TypeChar::Bool, 1) => Element::Bool,
        (kind @ (TypeChar::Int | TypeChar::Uint), bytes) => {
            Element::Int { bytes, unsigned: kind == TypeChar::Uint }
        }
        (TypeChar::Float, bytes @ ..=8) => Element::Float(bytes),
        (TypeChar::Complex, bytes @ ..=16) => Element::Complex(bytes / 2),
        // NumPy saves the bfloat16 of ml_dtypes as two raw bytes.
        (TypeChar::RawData, 2) => Element::Bfloat,
        _ => bail!("expected an array of numbers, and got NumPy's type {dtype}"),
    };
    let mut array = Array { shape: header.shape().into(), element, bytes: Vec::new() };
    let bytes = byte_count(&array.shape, element).unwrap_or(usize::MAX);
    let fault = if data.len() < bytes { "is truncated" } else { "has more after its array" };
    ensure!(
        data.len() == bytes,
        "the file {fault}: expected {bytes} bytes for {}, and got {}",
        array.form(),
        data.len()
    );

    array.bytes = match header.order() {
        Order::C => data.into(),
        Order::Fortran => {
            let element_at = |number: usize| {
                let indices = array.position(number as u64).into_iter().zip(&array.shape).rev();
                let offset =
                    indices.fold(0, |offset, (index, size)| offset * size + index) as usize;
                &data[offset * element.bytes()..][..element.bytes()]
            };
            (0..bytes / element.bytes()).flat_map(element_at).copied().collect()
        }
    };
    if dtype.endianness() == Endianness::Big {
        let part = if let Element::Complex(part) = element { part } else { element.bytes() };
        array.bytes.chunks_exact_mut(part).for_each(<[u8]>::reverse);
    }
    Ok(array)
}

/// A file that replaces its destination only when it is complete.
pub struct Output {
    partial: NamedTempFile,
    path: PathBuf,
}

impl Output {
    /// Fails now, and not after the run, if the place cannot be written.
    pub fn create(path: &Path) -> Result<Output> {
        let create = || {
            // A link keeps pointing at the file.
            let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
            let old = fs::metadata(&path).ok();
            ensure!(old.as_ref().is_none_or(fs::Metadata::is_file), "it is not a regular file");
            let permissions = old.map_or(fs::Permissions::from_mode(0o666), |it| it.permissions());
            let folder = path.parent().unwrap_or(&path);
            let partial = tempfile::Builder::new()
                .prefix(".mgpu-")
                .permissions(permissions)
                .tempfile_in(folder)?;
            Ok(Output { partial, path })
        };
        create().with_context(|| format!("cannot write {}", path.display()))
    }

    pub fn write(&mut self, array: &Array) -> Result<()> {
        write(self.partial.as_file_mut(), array)
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    pub fn keep(self) -> Result<()> {
        self.partial
            .persist(&self.path)
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        Ok(())
    }
}

/// `npyz` writes only elements whose Rust type is known, and has none for bf16.
fn write(file: &mut File, array: &Array) -> Result<()> {
    let kind = match array.element {
        Element::Bool => 'b',
        Element::Int { unsigned: true, .. } => 'u',
        Element::Int { .. } => 'i',
        Element::Float(_) => 'f',
        Element::Bfloat => 'V',
        Element::Complex(_) => 'c',
    };
    let (bytes, shape) = (
        array.element.bytes(),
        array.shape.iter().map(|size| format!("{size},")).collect::<String>(),
    );
    let order = if bytes == 1 || kind == 'V' { '|' } else { '<' };
    let header = format!(
        "{{'descr': '{order}{kind}{bytes}', 'fortran_order': False, 'shape': ({shape}), }}"
    );
    // With the ten bytes before it and its newline, the header fills whole lines of 64.
    let width = (header.len() + 11).next_multiple_of(64) - 11;
    file.write_all(b"\x93NUMPY\x01\x00")?;
    file.write_all(&u16::try_from(width + 1)?.to_le_bytes())?;
    writeln!(file, "{header:width$}")?;
    Ok(file.write_all(&array.bytes)?)
}
