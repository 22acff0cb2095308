//! Estimates the 1-norm of an inverse from a few solves, by the method of Hager and Higham.

use axeb_core::random::Random;
use axeb_core::{Result, Scalar, memory};

use crate::Part;

/// The most columns of the inverse that a search tries.
const MOST_COLUMNS: usize = 5;

/// A lower bound on `|A^-1|1`, which is seldom low by more than 3 times. `solve` works in place, with
/// the whole matrix or its adjoint.
pub fn inverse_norm<T: Scalar>(
    rows: usize,
    mut solve: impl FnMut(Part, &mut [T]) -> Result<()>,
) -> Result<f64> {
    // Ones suit an inverse whose entries are positive, but miss a pair of unknowns that are nearly
    // the same. A random start is orthogonal to nothing.
    let ones = memory::collect(std::iter::repeat_n(T::ONE, rows))?;
    let starts = [ones, Random::new(0).vector(rows)?];
    starts.into_iter().try_fold(0.0, |estimate, start| Ok(search(start, &mut solve)?.max(estimate)))
}

/// Climbs `|A^-1 x|1 / |x|1` from one column of the identity to the next.
fn search<T: Scalar>(
    mut x: Vec<T>,
    solve: &mut impl FnMut(Part, &mut [T]) -> Result<()>,
) -> Result<f64> {
    let norm = |x: &[T]| x.iter().fold(0.0, |sum, value| sum + value.abs());
    let mut growth = |part, x: &mut [T]| {
        let before = norm(x).max(f64::MIN_POSITIVE);
        solve(part, x)
            .map(|()| norm(x) / before)
            .map(|growth| if growth.is_nan() { f64::INFINITY } else { growth })
    };
    let (mut estimate, mut tried) = (growth(Part::Whole, &mut x)?, None);
    for _ in 0..MOST_COLUMNS {
        // The gradient is steepest towards the most promising column.
        x.iter_mut().for_each(|value| *value = sign(*value));
        growth(Part::Adjoint, &mut x)?;
        let steepest = (0..x.len()).max_by(|&a, &b| x[a].abs().total_cmp(&x[b].abs()));
        let Some(column) = steepest.filter(|_| steepest != tried) else { break };
        x.fill(T::ZERO);
        x[column] = T::ONE;
        let found = growth(Part::Whole, &mut x)?;
        if found <= estimate {
            break;
        }
        (estimate, tried) = (found, steepest);
    }
    Ok(estimate)
}

fn sign<T: Scalar>(value: T) -> T {
    let size = value.abs();
    if size.is_normal() { T::from_parts(value.re() / size, value.im() / size) } else { T::ONE }
}
