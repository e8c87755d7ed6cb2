//! Finds where a module ends when it comes with no size, without reading unmapped memory.

use std::ops::Range;

use super::image::{foreign, refused};
use crate::error::{Error, ErrorKind, Result};
use crate::runtime::host_pages::{self, PAGE};
use crate::spirv::{self, Format, MAX_MODULE_BYTES};

/// Enough to tell the formats apart.
const PREFIX_BYTES: usize = 64;

/// Gives the bytes at a range of offsets, if they exist.
type Reader<'a, 'bytes> = &'a mut dyn FnMut(Range<usize>) -> Option<&'bytes [u8]>;

/// The module that starts at `data`.
///
/// # Safety
/// The memory from `data` on does not change while the result is in use.
pub unsafe fn measure<'a>(data: *const u8) -> Result<&'a [u8]> {
    let (start, mut readable) = (data as usize, 0);
    let mut read = |range: Range<usize>| -> Option<&'a [u8]> {
        if range.end > readable {
            let end =
                start.checked_add(range.end).filter(|_| range.end <= MAX_MODULE_BYTES + PAGE)?;
            let pages = host_pages::whole_pages(&(start + readable..end));
            readable = host_pages::is_readable(pages.clone()).then(|| pages.end - start)?;
        }
        // SAFETY: the range has been found readable.
        Some(unsafe { std::slice::from_raw_parts(data.add(range.start), range.len()) })
    };

    let in_first_page = PAGE - start % PAGE;
    let prefix = read(0..PREFIX_BYTES).or_else(|| read(0..in_first_page));
    let unreadable = || {
        Error::of(
            ErrorKind::InvalidModule,
            "the module's address is not readable",
            "pass the module's data",
        )
    };
    let length = match spirv::identify(prefix.ok_or_else(unreadable)?) {
        Format::Binary => spirv::binary_length(|index| {
            let word = read(index * 4..index * 4 + 4)?;
            Some(u32::from_le_bytes(word.try_into().ok()?))
        })
        .map_err(refused)?,
        Format::Text => {
            (0..).take_while(|&at| read(at..at + 1).is_some_and(|it| it != [0])).count()
        }
        Format::Native => native_length(&mut read)?.ok_or_else(|| {
            Error::of(
                ErrorKind::InvalidModule,
                "this kind of native binary needs its size",
                "pass it to mgpuModuleLoad",
            )
        })?,
        Format::Foreign(what) => return Err(foreign(what)),
    };
    read(0..length).ok_or_else(unreadable)
}

/// The length that a native binary's own headers give, which Intel's older formats do not.
/// Fails if any of it is missing.
pub fn native_length(read: Reader) -> Result<Option<usize>> {
    let length = match read(0..5) {
        Some(b"\x7fELF\x02") => elf_length(read),
        Some(b"!<arc") => archive_length(read),
        _ => return Ok(None),
    };
    let whole = length.filter(|&length| read(0..length).is_some());
    whole.map(Some).ok_or_else(|| {
        Error::of(
            ErrorKind::InvalidModule,
            "the native binary is truncated or damaged",
            "build it again with ocloc",
        )
    })
}

/// A little-endian field.
fn number(read: Reader, offset: usize, bytes: usize) -> Option<usize> {
    let field = read(offset..offset.checked_add(bytes)?)?;
    Some(field.iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte)))
}

fn elf_length(read: Reader) -> Option<usize> {
    const HEADER_BYTES: usize = 64;
    const NO_BITS: usize = 8;
    let (table, entry_bytes) = (number(read, 0x28, 8)?, number(read, 0x3a, 2)?);
    let sections = number(read, 0x3c, 2)?;
    let mut end = table.checked_add(sections * entry_bytes)?.max(HEADER_BYTES);
    read(0..end)?;
    for entry in (0..sections).map(|index| table + index * entry_bytes) {
        if number(read, entry + 4, 4)? != NO_BITS {
            let (offset, size) = (number(read, entry + 0x18, 8)?, number(read, entry + 0x20, 8)?);
            end = end.max(offset.checked_add(size)?);
        }
    }
    Some(end)
}

fn archive_length(read: Reader) -> Option<usize> {
    const HEADER_BYTES: usize = 60;
    let mut end = b"!<arch>\n".len();
    // Each member starts at an even offset. Whatever is not a member's header ends the archive.
    while let start = end.next_multiple_of(2)
        && let Some(header) = read(start..start + HEADER_BYTES).filter(|it| it.ends_with(b"`\n"))
    {
        let size: usize = str::from_utf8(&header[48..58]).ok()?.trim().parse().ok()?;
        end = start + HEADER_BYTES + size;
    }
    Some(end)
}
