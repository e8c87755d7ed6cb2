//! Compares a result with the array that it should be.

use anyhow::{Result, bail};

use super::array::{Array, Number};

/// A number passes if it is within `absolute + relative * |expected|`, as in `numpy.allclose`.
#[derive(Clone, Copy)]
pub struct Tolerance {
    pub relative: Option<f64>,
    pub absolute: Option<f64>,
}

/// For floats. Integers must be equal, unless a tolerance is given.
const DEFAULT: f64 = 1e-4;

/// By how many times its allowance `got` is off.
fn excess(got: Number, expected: Number, tolerance: Tolerance) -> f64 {
    let (default, distance) = match (got, expected) {
        (Number::Whole(got), Number::Whole(expected)) => (0.0, got.abs_diff(expected) as f64),
        _ => {
            let apart = |(got, expected): (f64, f64)| match got == expected
                || (got.is_nan() && expected.is_nan())
            {
                true => 0.0,
                false => got - expected,
            };
            (
                DEFAULT,
                got.parts().into_iter().zip(expected.parts()).map(apart).fold(0.0, f64::hypot),
            )
        }
    };
    let size = expected.parts().into_iter().fold(0.0, f64::hypot);
    let allowed =
        tolerance.absolute.unwrap_or(default) + tolerance.relative.unwrap_or(default) * size;
    match distance {
        0.0 => 0.0,
        _ if !distance.is_finite() || !size.is_finite() => f64::INFINITY,
        // With no allowance, the distance itself ranks the differences.
        _ if allowed == 0.0 => 2.0 + distance,
        _ => distance / allowed,
    }
}

pub fn compare(got: &Array, expected: &Array, tolerance: Tolerance) -> Result<()> {
    got.check(&expected.form())?;
    let pairs = || {
        let wanted =
            expected.bytes.chunks_exact(got.element.bytes()).map(|bytes| got.element.number(bytes));
        got.numbers().zip(wanted).zip(0..)
    };
    let judged =
        pairs().map(|((got, expected), at)| (excess(got, expected, tolerance), got, expected, at));
    let mut count = 0;
    let failures = judged.filter(|it| it.0 > 1.0).inspect(|_| count += 1);
    if let Some((_, number, wanted, at)) =
        failures.reduce(|worst, it| if it.0 > worst.0 { it } else { worst })
    {
        bail!(
            "{count} of {} elements differ; the worst is at {:?}: expected {wanted}, and got {number}",
            got.numbers().len(),
            got.position(at)
        );
    }
    Ok(())
}
