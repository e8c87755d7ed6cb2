//! 2:4 SpMM: A is stored in full, with at most two non-zeros in each aligned four along the
//! dimension that the product sums over.

use super::arguments::arguments;
use super::job::Job;
use super::matrix::{Dense, check_shapes};
use super::types::{Mode, Types, ValueType};
use super::{check, kernels, layout};
use crate::error::{Error, Result};

/// What the size query fixes for the products that follow it.
#[derive(Clone, Copy, Debug)]
pub struct Plan {
    a_mode: Mode,
    b_mode: Mode,
    in_integers: bool,
}

impl Plan {
    /// `compute` has an enumeration of its own here.
    pub fn new(a_mode: Mode, b_mode: Mode, compute: i32) -> Result<Self> {
        if !matches!(compute, 0 | 1) {
            return Err(Error::new(
                format!("the 2:4 compute type code {compute} is unknown"),
                "pass 0 (f16) for floating-point values, or 1 (i32) for integers",
            ));
        }
        Ok(Self { a_mode, b_mode, in_integers: compute == 1 })
    }

    /// `c += op(a) op(b)`
    pub fn multiply(&self, job: &mut Job, a: &Dense, b: &Dense, c: &Dense) -> Result<()> {
        let types = Types::of_operands(a.value_type, b.value_type, c.value_type)?;
        if self.in_integers != (types.factors.accumulator() == ValueType::I32) {
            let compute = if self.in_integers { "i32" } else { "f16" };
            return Err(Error::new(
                format!(
                    "mismatched types: the compute type is {compute}, but the result is {}",
                    types.result
                ),
                "compute in f16 for floating-point values, and in i32 for integers",
            ));
        }
        let (rows, k) = a.shape(self.a_mode);
        let names = ["op(A)", "op(B)", "C"];
        check_shapes(names, (rows, k), b.shape(self.b_mode), (c.rows, c.columns))?;
        check::device(job, types.factors)?;
        for (name, matrix) in [("A", a), ("B", b), ("C", c)] {
            check::dense(job, name, matrix)?;
        }
        if k == 0 || c.elements() == 0 {
            return Ok(());
        }
        let a = layout::row_major(job, a, self.a_mode)?;
        let b = layout::row_major(job, b, self.b_mode)?;
        job.launch_items(
            (kernels::general(types.factors), c"two_of_four_spmm"),
            c.elements(),
            arguments![a, rows, k, b, c.values, c.columns, types],
        )
    }

    /// Prunes `a` in place if `flag` asks for it. What this pruning leaves needs no check.
    pub fn prune(&self, job: &Job, a: &Dense, flag: i32) -> Result<()> {
        match flag {
            0 => return Ok(()),
            1 | 2 => check::dense(job, "A", a)?,
            _ => {
                return Err(Error::new(
                    format!("the prune flag {flag} is unknown"),
                    "pass 0 for none, 1 to prune or 2 to prune and check",
                ));
            }
        }
        let (rows, k) = a.shape(self.a_mode);
        let strides = self.a_mode.apply((a.columns, 1u64));
        job.launch_items(
            (kernels::general(a.value_type), c"prune"),
            rows * k.div_ceil(4),
            arguments![a.values, rows, k, strides, a.value_type],
        )
    }
}
