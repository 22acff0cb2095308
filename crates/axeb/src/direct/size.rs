//! The analysis of a complete factorisation, and what it predicts.

use std::sync::Arc;

use axeb_direct::{Plan, Symbolic, WholePattern};
use axeb_graph::elimination::{OrderChoice, OrderKind};
use serde::Serialize;

use crate::{Cause, Device, DeviceChoice, Method, Options, Ordering, Result, Scalar, SparseMatrix};

/// With fewer stored values, `auto` orders for the CPU.
const GPU_WORTHY_VALUES: usize = 1 << 20;

/// What a Cholesky factorisation will take, from the pattern alone.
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
    /// The entries of the factor.
    pub nnz: u64,
    /// The sum of the squares of its columns' lengths.
    pub flops: f64,
    /// The memory of the factor and of the work on it, on the CPU. A GPU's is near that.
    pub bytes: usize,
}

impl FactorSize {
    /// Analyses a square matrix as a [`crate::Solver`] would, and starts no GPU.
    pub fn of<T: Scalar>(a: &SparseMatrix<T>, options: &Options) -> Result<Self> {
        let options = Options { method: Method::Cholesky, ..options.clone() };
        options.validate()?;
        let stand_in = WholePattern::new(a, options.triangle)?.stand_in()?;
        let symbolic = analyze(stand_in.as_ref().unwrap_or(a), &options)?;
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

/// For a matrix that holds both triangles.
pub(crate) fn analyze<T: Scalar>(
    a: &SparseMatrix<T>,
    options: &Options,
) -> std::result::Result<Arc<Symbolic>, Cause> {
    let choice = match (&options.permutation, options.ordering) {
        (Some(permutation), _) => OrderChoice::Given(permutation),
        (None, Ordering::Natural) => OrderChoice::Natural,
        (None, Ordering::MinimumDegree) => OrderChoice::MinimumDegree,
        (None, Ordering::NestedDissection) => OrderChoice::NestedDissection,
        (None, _) => OrderChoice::Auto,
    };
    let (is_for_gpu, threads) = match &options.device {
        DeviceChoice::Auto => (
            a.values().len() >= GPU_WORTHY_VALUES && axeb_device::has_driver(),
            Device::cpu(options.threads)?,
        ),
        DeviceChoice::Open(device) => (device.gpu_info().is_some(), device.clone()),
        other => (*other != DeviceChoice::Cpu, Device::cpu(options.threads)?),
    };
    let pattern = (&**a.square_pattern()?, a.block_size());
    threads
        .install(a.values().len(), || Symbolic::new(pattern, choice, is_for_gpu, &options.cancel))
}
