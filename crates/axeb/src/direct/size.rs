//! The analysis of a complete factorisation, and what it predicts.

use std::sync::Arc;

use axeb_direct::{Form, Pivoting, Plan, Symbolic, Weights};
use axeb_graph::elimination::{OrderChoice, OrderKind};
use serde::Serialize;

use crate::auto::Decision;
use crate::cost::goes_to_gpu;
use crate::given::Given;
use crate::{Cause, Device, Method, Options, Ordering, Result, Scalar, SparseMatrix};

/// With fewer stored values, `auto` orders for the CPU.
const GPU_WORTHY_VALUES: usize = 1 << 20;

/// Ordering so few rows costs as much as about this many flops for each stored value.
const SMALL_ROWS: usize = 200;
const ORDERING_FLOPS: usize = 150;

/// What a complete factorisation will take.
///
/// ```
/// use axeb::{FactorSize, Options, SparseMatrix};
///
/// let a = SparseMatrix::from_csr((2, 2), vec![0, 2, 4], vec![0, 1, 0, 1], vec![4.0, 1.0, 1.0, 3.0])?;
/// let size = FactorSize::of(&a, &Options::default())?;
/// assert_eq!((size.nnz, size.flops), (3, 5.0));
/// # Ok::<(), axeb::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct FactorSize {
    /// The ordering that is used.
    pub ordering: Ordering,
    /// The entries of the factor, or of both for LU.
    pub nnz: u64,
    /// The sum of the squares of its columns' lengths, which LU has twice.
    pub flops: f64,
    /// The memory of the factor and of the work on it, on the CPU. A GPU's is near that.
    pub bytes: usize,
}

impl FactorSize {
    /// Analyses a square matrix as a [`crate::Solver`] would, and starts no GPU. Unless the options
    /// name another factorisation it is for Cholesky, which looks at the pattern alone.
    #[inline(never)]
    pub fn of<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let method =
            if options.method.is_factorization() { options.method } else { Method::Cholesky };
        let options = Options { method, ..options.clone() };
        let given = Given::new(a, &options)?;
        let form = Decision::of(&given.matrix, &options)?.form;
        let symbolic = analyze(&given.matrix, None, form.unwrap_or(Form::Cholesky), &options)?;
        Ok(Self::of_plan(&symbolic, &Plan::<T>::new(&Device::cpu(None)?, &symbolic)?))
    }

    pub(crate) fn of_plan<T: Scalar>(symbolic: &Symbolic, plan: &Plan<T>) -> Self {
        let ordering = match symbolic.kind {
            OrderKind::Natural => Ordering::Natural,
            OrderKind::Given => Ordering::Given,
            OrderKind::MinimumDegree => Ordering::MinimumDegree,
            OrderKind::NestedDissection => Ordering::NestedDissection,
        };
        Self {
            ordering,
            nnz: symbolic.factor_entries,
            flops: symbolic.flops,
            bytes: plan.arena_bytes(),
        }
    }
}

/// For a matrix that holds both triangles. If there are `weights`, its own values are not read.
pub(crate) fn analyze<T: Scalar>(
    a: &SparseMatrix<T>,
    weights: Option<&Weights>,
    form: Form,
    options: &Options,
) -> std::result::Result<Arc<Symbolic>, Cause> {
    let choice = match (&options.permutation, options.ordering) {
        (Some(permutation), _) => OrderChoice::Given(permutation),
        (None, Ordering::Natural) => OrderChoice::Natural,
        (None, Ordering::MinimumDegree) => OrderChoice::MinimumDegree,
        (None, Ordering::NestedDissection) => OrderChoice::NestedDissection,
        (None, _) if is_cheap_as_it_is(a) => OrderChoice::Natural,
        (None, _) => OrderChoice::Auto,
    };
    let is_for_gpu = goes_to_gpu(&options.device, a.values().len() >= GPU_WORTHY_VALUES);
    let pattern = (&**a.square_pattern()?, a.block_size());
    crate::set_up::host_threads(options)?.install_for_values(a.values().len(), || {
        let pivoting = match weights {
            _ if form == Form::Cholesky => Pivoting::NONE,
            Some(weights) => Pivoting::of::<T>(weights, form, &options.cancel)?,
            None => Pivoting::of::<T>(&Weights::of(a)?, form, &options.cancel)?,
        };
        Symbolic::new(pattern, pivoting, choice, is_for_gpu, &options.cancel)
    })
}

/// Whether factoring in the natural order would take less time than finding a better one.
fn is_cheap_as_it_is<T: Scalar>(a: &SparseMatrix<T>) -> bool {
    a.rows().max(a.columns()) <= SMALL_ROWS && natural_flops(a) <= ORDERING_FLOPS * a.values().len()
}

/// The sum of the squared column counts of the factor of a small `A + A'`.
fn natural_flops<T: Scalar>(a: &SparseMatrix<T>) -> usize {
    // For each column, a bit for each row below the diagonal.
    let mut below = [[0u64; SMALL_ROWS.div_ceil(64)]; SMALL_ROWS];
    for row in 0..a.rows() {
        a.for_each_in_row(row, |column, _| {
            let (first, last) = (row.min(column), row.max(column));
            below[first][last / 64] |= u64::from(first != last) << (last % 64);
        });
    }
    let mut flops = 0;
    for column in 0..a.rows() {
        let mut rows = below[column];
        flops += (1 + rows.iter().map(|word| word.count_ones() as usize).sum::<usize>()).pow(2);
        // The first of the rows is the column's parent, and inherits the others.
        let Some(word) = rows.iter().position(|&word| word != 0) else { continue };
        let parent = 64 * word + rows[word].trailing_zeros() as usize;
        rows[word] &= rows[word] - 1;
        below[parent].iter_mut().zip(rows).for_each(|(own, inherited)| *own |= inherited);
    }
    flops
}

#[cfg(test)]
mod tests {
    use axeb_io::gallery;

    use super::*;

    #[test]
    fn the_count_by_bits_is_that_of_the_analysis() {
        let options = Options { ordering: Ordering::Natural, ..Options::default() };
        for name in ["poisson2d:14", "poisson3d:5", "mesh2d:200", "mesh3d:70@3"] {
            let a = gallery::make(name).unwrap().into_complex().unwrap().into_sparse().unwrap();
            let symbolic = analyze(&a, None, Form::Cholesky, &options).unwrap();
            assert_eq!(natural_flops(&a) as f64, symbolic.flops, "{name}");
        }
    }
}
