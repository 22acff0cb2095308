//! Estimates the 1-norm of an inverse from a few solves, by the method of Hager and Higham.

use axeb_core::{Result, Scalar, memory};

/// The most columns of the inverse that are tried.
const MOST_COLUMNS: usize = 5;

/// A lower bound on `|A^-1|1` for a Hermitian `A`, which is seldom low by more than 3 times. `solve`
/// overwrites a vector with `A^-1` times it.
pub fn inverse_norm<T: Scalar>(
    rows: usize,
    mut solve: impl FnMut(&mut [T]) -> Result<()>,
) -> Result<f64> {
    let mut x: Vec<T> = memory::zeros(rows)?;
    let mut norm_of_image = |x: &mut [T]| {
        solve(x)?;
        let norm: f64 = x.iter().map(|value| value.abs()).sum();
        Ok::<_, axeb_core::Error>(if norm.is_nan() { f64::INFINITY } else { norm })
    };
    x.fill(T::from_real(1.0 / rows as f64));
    let (mut estimate, mut tried) = (norm_of_image(&mut x)?, None);
    for _ in 0..MOST_COLUMNS {
        // The gradient of `|A^-1 x|1` is steepest towards the most promising column.
        x.iter_mut().for_each(|value| *value = sign(*value));
        norm_of_image(&mut x)?;
        let steepest = (0..rows).max_by(|&a, &b| x[a].abs().total_cmp(&x[b].abs()));
        let Some(column) = steepest.filter(|_| steepest != tried) else { break };
        x.fill(T::ZERO);
        x[column] = T::ONE;
        let norm = norm_of_image(&mut x)?;
        if norm <= estimate {
            break;
        }
        (estimate, tried) = (norm, steepest);
    }

    // A vector that alternates and grows finds what cancellation has hidden from the search.
    for (row, value) in x.iter_mut().enumerate() {
        let size = (1.0 + row as f64 / rows as f64) / (1.5 * rows as f64);
        *value = T::from_real(if row % 2 == 0 { size } else { -size });
    }
    Ok(estimate.max(norm_of_image(&mut x)?))
}

fn sign<T: Scalar>(value: T) -> T {
    let size = value.abs();
    if size.is_normal() { T::from_parts(value.re() / size, value.im() / size) } else { T::ONE }
}
