//! The size of a tile on a kind of device, and what steps cost there.

use axeb_core::Scalar;
use axeb_device::Device;
use axeb_kernels::simt::TENSOR_CAPABILITY;
use axeb_kernels::state::{LANE_BITS, MOST_TARGETS};

use crate::Action;

/// A tile has at least so many qubits: those of a warp's slots, or the lanes and the widest step.
pub(crate) const LEAST_TILE_QUBITS: usize = LANE_BITS + MOST_TARGETS;
/// Two tiles fit in a multiprocessor, and one in a core's L2 cache.
const GPU_TILE_QUBITS: usize = 12;
const CPU_TILE_QUBITS: usize = 14;
/// Runs of so many qubits' worth are read from a GPU's memory at its full rate.
const RUN_QUBITS: usize = 3;
/// Tensor cores take so many targets at least.
const TENSOR_TARGETS: usize = 4;
/// Diagonals are merged up to so many qubits, if the state is large enough to repay that.
const TABLE_QUBITS: std::ops::RangeInclusive<usize> = 4..=10;
const UNREPAID_QUBITS: usize = 10;
/// What a diagonal costs beside a matrix on two qubits, given that several are merged.
const DIAGONAL_COST: f64 = 0.15;

pub(crate) struct Shape {
    pub is_gpu: bool,
    has_tensor_cores: bool,
    pub tile_qubits: usize,
    /// The lowest qubits, which every tile has.
    pub run_qubits: usize,
    /// The most that the actions of a pass may mix, with those.
    pub mixed_qubits: usize,
    /// The most targets of a fused matrix, and of a merged diagonal.
    pub fused_targets: usize,
    pub table_qubits: usize,
}

impl Shape {
    /// For devices of one kind, which each have the amplitudes of so many qubits.
    pub fn new<T: Scalar>(devices: &[Device], qubits: usize) -> Self {
        let gpus = Vec::from_iter(devices.iter().filter_map(Device::gpu_info));
        let is_gpu = !gpus.is_empty();
        let has_tensor_cores = is_gpu
            && size_of::<T>() == size_of::<T::Wide>()
            && gpus.iter().all(|gpu| gpu.capability >= TENSOR_CAPABILITY.into());
        let by_memory = gpus.iter().map(|gpu| (gpu.max_shared_bytes / size_of::<T>()).ilog2());
        let most = if is_gpu { GPU_TILE_QUBITS } else { CPU_TILE_QUBITS };
        let tile_qubits = by_memory.fold(most.min(qubits), |least, own| least.min(own as usize));
        Self {
            is_gpu,
            has_tensor_cores,
            tile_qubits,
            run_qubits: if is_gpu { RUN_QUBITS } else { 0 },
            mixed_qubits: if is_gpu { tile_qubits } else { tile_qubits - LANE_BITS },
            fused_targets: if has_tensor_cores { TENSOR_TARGETS } else { TENSOR_TARGETS - 1 },
            table_qubits: qubits
                .saturating_sub(UNREPAID_QUBITS)
                .clamp(*TABLE_QUBITS.start(), *TABLE_QUBITS.end()),
        }
    }

    /// Whether a matrix on so many targets runs on tensor cores. A warp's slots hold five other qubits.
    pub fn is_tensor(&self, width: usize) -> bool {
        self.has_tensor_cores && width > 2 && self.tile_qubits >= width.max(TENSOR_TARGETS) + 5
    }

    /// The targets of the step for a matrix on so many. It is the identity on the others.
    pub fn padded_width(&self, width: usize) -> usize {
        match self.is_gpu {
            true if self.is_tensor(width) => width.max(TENSOR_TARGETS),
            true => width.max(2),
            false => width,
        }
    }

    /// The time for a matrix, beside that of one on two qubits: a part for moving the amplitudes, and one
    /// for the arithmetic.
    pub fn dense_cost(&self, width: usize) -> f64 {
        let products = f64::from(1 << self.padded_width(width)) / 4.0;
        0.4 + 0.6 * products / if self.is_tensor(width) { 2.0 } else { 1.0 }
    }

    pub fn cost_of(&self, action: &Action) -> f64 {
        if action.is_diagonal { DIAGONAL_COST } else { self.dense_cost(action.width()) }
    }
}
