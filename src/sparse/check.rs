//! Checks of operands: the cheap ones always, and their contents under `MGPU_CHECK`.

use super::job::Job;
use super::matrix::{Address, Dense, Format, Indices, Sparse};
use super::types::ValueType;
use crate::config::settings;
use crate::error::{Error, Result};

/// How many indices come to the host at a time.
const BATCH: u64 = 1 << 20;

pub fn device(job: &Job, value_type: ValueType) -> Result<()> {
    if value_type == ValueType::F64 && !job.device().has_f64() {
        return Err(Error::new(
            "the operands are f64, which this device lacks",
            "use f32, or choose another device with MGPU_DEVICE",
        ));
    }
    Ok(())
}

pub fn dense(job: &Job, name: &str, matrix: &Dense) -> Result<()> {
    array(job, (name, "values"), matrix.values, matrix.bytes())
}

pub fn sparse(job: &Job, name: &str, matrix: &Sparse) -> Result<()> {
    sparse_arrays(job, name, matrix)?;
    if job.is_rehearsal() || !settings()?.check {
        return Ok(());
    }
    let in_range = |indices, stride, entries, (axis, limit): (&str, u64)| {
        each_index(job, indices, stride, entries, |at, index| {
            if index < limit {
                return Ok(());
            }
            Err(Error::new(
                format!(
                    "a coordinate of {name} is out of range: entry {at} is in {axis} {index}, \
                     but there are {limit} {axis}s"
                ),
                "coordinates count from 0; check them, and the index type of the descriptor",
            ))
        })
    };
    let axes = match matrix.format {
        Format::Bsr { .. } => (("block row", matrix.rows), ("block column", matrix.columns)),
        _ => (("row", matrix.rows), ("column", matrix.columns)),
    };
    if let Format::Coo { rows, columns, stride } = matrix.format {
        in_range(rows, stride, 0..matrix.entries, axes.0)?;
        in_range(columns, stride, 0..matrix.entries, axes.1)?;
    } else if let Some((arrays, by_rows)) = matrix.compressed() {
        let ((_, majors), minor) = by_rows.apply(axes);
        let used = positions(job, name, arrays.positions, majors, matrix.entries)?;
        in_range(arrays.coordinates, 1, used, minor)?;
    }
    Ok(())
}

/// Checks that the arrays are there and long enough, but not what they hold.
pub fn sparse_arrays(job: &Job, name: &str, matrix: &Sparse) -> Result<()> {
    let indices = |what, indices: Indices, count: u64| {
        let bytes = count * indices.kind.bytes();
        array(job, (name, what), indices.address, bytes)
    };
    if let Format::Coo { rows, columns, stride } = matrix.format {
        indices("coordinates", rows, matrix.entries * stride)?;
        indices("coordinates", columns, matrix.entries)?;
    } else if let Some((arrays, by_rows)) = matrix.compressed() {
        let (majors, _) = by_rows.apply((matrix.rows, matrix.columns));
        indices("positions", arrays.positions, majors + 1)?;
        indices("coordinates", arrays.coordinates, matrix.entries)?;
    }
    let bytes = matrix.stored_values() * matrix.value_type.bytes();
    array(job, (name, "values"), matrix.values, bytes)
}

fn array(job: &Job, (name, what): (&str, &str), address: Address, bytes: u64) -> Result<()> {
    // A size query may come before the arrays exist.
    if bytes == 0 || job.is_rehearsal() {
        return Ok(());
    }
    let problem = match job.room(address) {
        _ if address == Address::NULL => "their pointer is NULL".into(),
        Some(room) if room < bytes => format!("their block has only {room}"),
        _ => return Ok(()),
    };
    Err(Error::new(
        format!("the {what} of {name} take {bytes} bytes, but {problem}"),
        "check the sizes and types in the descriptor against its arrays",
    ))
}

/// Returns the entries that the positions cover.
fn positions(
    job: &Job,
    name: &str,
    positions: Indices,
    majors: u64,
    entries: u64,
) -> Result<std::ops::Range<u64>> {
    let mut used = 0..0;
    each_index(job, positions, 1, 0..majors + 1, |at, position| {
        let problem = if position < used.end {
            format!("decrease: position {at} is {position}, after {}", used.end)
        } else if position > entries {
            format!("pass its {entries} entries: position {at} is {position}")
        } else {
            used = if at == 0 { position } else { used.start }..position;
            return Ok(());
        };
        Err(Error::new(
            format!("the positions of {name} {problem}"),
            "positions rise from 0 to the number of entries; check them, and the index type of \
             the descriptor",
        ))
    })?;
    Ok(used)
}

/// Visits every `stride`-th index with its number.
fn each_index(
    job: &Job,
    indices: Indices,
    stride: u64,
    numbers: std::ops::Range<u64>,
    mut visit: impl FnMut(u64, u64) -> Result<()>,
) -> Result<()> {
    for first in numbers.clone().step_by(BATCH as usize) {
        let last = (first + BATCH).min(numbers.end) - 1;
        let batch = job.read(indices, first * stride..last * stride + 1)?;
        for (at, index) in (first..).zip(batch.into_iter().step_by(stride as usize)) {
            visit(at, index)?;
        }
    }
    Ok(())
}
