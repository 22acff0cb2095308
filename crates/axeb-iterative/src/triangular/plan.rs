//! The host's part of the analysis of a triangle, which takes no memory of the device.

use std::sync::Arc;

use axeb_core::{Pattern, Result, memory, require};
use axeb_device::Device;
use axeb_graph::triangular::{Reading, Rows, Schedule, Triangle};
use axeb_graph::{Group, Levels};

use super::{Operation, TriangularForm};
use crate::pipeline::Pipeline;

/// The schedules of a triangle for one kind of device.
pub struct TriangularPlan {
    pub(super) pattern: Arc<Pattern>,
    pub(super) block_size: usize,
    pub(super) steps: Vec<Step>,
}

/// One substitution.
pub(super) struct Step {
    pub schedule: Schedule,
    pub rows: usize,
    pub block_size: usize,
    pub is_forward: bool,
    pub conjugates: bool,
    /// For the CPU: what its threads take in turn.
    pub groups: Vec<Group>,
}

impl TriangularPlan {
    /// Orders the work on a pattern, which must be square.
    pub fn new(
        device: &Device,
        pattern: &Arc<Pattern>,
        block_size: usize,
        form: &TriangularForm,
    ) -> Result<Self> {
        let rows = pattern.rows() * block_size;
        let permutation = form.permutation.as_deref();
        permutation.map(|permutation| check_permutation(permutation, rows)).transpose()?;
        let &TriangularForm { triangle, unit_diagonal, ignore_other_side, operation, .. } = form;
        let reading = Reading { triangle, unit_diagonal, ignore_other_side };
        let is_lower = triangle == Triangle::Lower;
        let transposes: &[bool] = match operation {
            Operation::Plain => &[false],
            Operation::Transposed | Operation::Adjoint => &[true],
            Operation::Pair | Operation::SymmetricPair => &[!is_lower, is_lower],
        };

        device.install(rows, || {
            let stored = Rows::read(pattern, block_size, reading)?;
            // The order of ILU(0)'s sweeps serves a triangle and its transpose.
            let order_for_cpu = || Pipeline::order(&Levels::of_pattern(pattern)?, block_size);
            let on_cpu = device.gpu_info().is_none().then(order_for_cpu).transpose()?;
            let step = |&is_transposed: &bool| {
                let transposed = is_transposed.then(|| stored.transposed()).transpose()?;
                let own = transposed.as_ref().unwrap_or(&stored);
                let (schedule, groups) = match &on_cpu {
                    Some((order, groups)) => {
                        (Schedule::for_cpu(own, order, permutation)?, groups.clone())
                    }
                    None => (Schedule::for_gpu(own, permutation)?, Vec::new()),
                };
                let conjugates =
                    is_transposed && matches!(operation, Operation::Adjoint | Operation::Pair);
                let is_forward = is_lower != is_transposed;
                Ok(Step { schedule, rows, block_size, is_forward, conjugates, groups })
            };
            let steps = transposes.iter().map(step).collect::<Result<_>>()?;
            Ok(Self { pattern: Arc::clone(pattern), block_size, steps })
        })
    }
}

fn check_permutation(permutation: &[u32], rows: usize) -> Result<()> {
    let len = permutation.len();
    require!(len == rows, "the permutation has {len} entries, but the matrix has {rows} rows");
    let mut is_seen: Vec<bool> = memory::zeros(rows)?;
    for index in permutation.iter().map(|&index| index as usize) {
        require!(
            index < rows,
            "the permutation holds {index}, but must count from 0 to {}",
            rows - 1
        );
        require!(!is_seen[index], "the permutation holds {index} twice");
        is_seen[index] = true;
    }
    Ok(())
}
