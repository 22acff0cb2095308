//! The analysis of a triangle, from which the sizes of a solver follow.

use axeb_core::{Result, require};
use axeb_device::{Budget, Device};
use axeb_graph::ordering::check_permutation;
use axeb_graph::triangular::{Reading, Rows, Schedule, Triangle};
use axeb_graph::{Group, Levels};

use axeb_kernels::triangular::source;

use super::analysis::{Analysis, DeviceSchedule};
use super::{GivenPattern, Operation, TriangularForm};
use crate::pipeline::Pipeline;

/// The schedules of a triangle for one kind of device.
pub struct TriangularPlan {
    pub(super) pattern: GivenPattern,
    pub(super) steps: Vec<Step>,
}

/// One substitution.
pub(super) struct Step {
    pub schedule: Scheduled,
    pub rows: usize,
    pub block_size: usize,
    pub is_forward: bool,
    pub conjugates: bool,
}

/// Who has made a schedule.
pub(super) enum Scheduled {
    /// For the CPU, it comes with what its threads take in turn.
    OnHost(Schedule, Vec<Group>),
    OnGpu(Box<DeviceSchedule>),
}

impl TriangularPlan {
    /// Orders the work on a pattern, which must be square.
    pub fn new(
        device: &Device,
        budget: Budget,
        pattern: GivenPattern,
        form: &TriangularForm,
    ) -> Result<Self> {
        let ((rows, stored), block_size) = (pattern.size(), pattern.block_size());
        let most = source::END as usize;
        require!(stored <= most, "a triangular solve takes {most} stored values, not {stored}");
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

        let on_gpu = |analysis: Analysis| {
            let schedules = transposes.iter().map(|&is_transposed| {
                let schedule = analysis.schedule(reading, is_transposed)?;
                Ok(schedule.map(|schedule| Scheduled::OnGpu(Box::new(schedule))))
            });
            schedules.collect::<Result<Option<Vec<_>>>>()
        };
        let on_host = || {
            let pattern = pattern.on_host()?;
            let stored = Rows::read(pattern, block_size, reading)?;
            // The order of ILU(0)'s sweeps serves a triangle and its transpose.
            let order_for_cpu = || Pipeline::order(&Levels::of_pattern(pattern)?, block_size);
            let on_cpu = device.gpu_info().is_none().then(order_for_cpu).transpose()?;
            let schedule = |&is_transposed: &bool| {
                let transposed = is_transposed.then(|| stored.transposed()).transpose()?;
                let own = transposed.as_ref().unwrap_or(&stored);
                Ok(match &on_cpu {
                    Some((order, groups)) => Scheduled::OnHost(
                        Schedule::for_cpu(own, order, permutation)?,
                        groups.clone(),
                    ),
                    None => Scheduled::OnHost(Schedule::for_gpu(own, permutation)?, Vec::new()),
                })
            };
            transposes.iter().map(schedule).collect::<Result<_>>()
        };
        let analysis = Analysis::begin(device, budget, &pattern, permutation)?;
        let schedules = match analysis.map_or(Ok(None), on_gpu)? {
            Some(schedules) => schedules,
            None => device.install(rows, on_host)?,
        };

        let step = |(schedule, &is_transposed): (Scheduled, &bool)| {
            let conjugates =
                is_transposed && matches!(operation, Operation::Adjoint | Operation::Pair);
            Step { schedule, rows, block_size, is_forward: is_lower != is_transposed, conjugates }
        };
        let steps = schedules.into_iter().zip(transposes).map(step).collect();
        Ok(Self { pattern, steps })
    }
}
