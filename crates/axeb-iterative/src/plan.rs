//! The host's part of the analysis, which takes no memory of the device.

use axeb_core::{MAX_ROWS, Result, Scalar, require};
use axeb_device::{Device, DevicePattern, GpuInfo};
use axeb_graph::{GpuShape, Group, Levels, Slices};
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::{Factor, polled_entries, slice_rows};
use axeb_kernels::simt::{SIGNALS_CAPABILITY, WARP};

use crate::pipeline::Pipeline;

/// What a GPU's sweeps can hold of a matrix of this kind.
fn gpu_shape<T: Scalar>(gpu: &GpuInfo, block_size: usize) -> GpuShape {
    // As many warps as have registers for the blocks that they hold.
    let by_registers = if block_size * size_of::<T>() <= 24 { 20 } else { 16 };
    GpuShape {
        slice_rows: slice_rows(block_size),
        tile_warps: if is_fixed::<T>(block_size) && gpu.capability >= SIGNALS_CAPABILITY.into() {
            by_registers.min(gpu.max_threads / WARP)
        } else {
            0
        },
        polled_entries: polled_entries::<T>(block_size),
        workers: gpu.multiprocessors,
    }
}

/// Whether a block size has code of its own.
pub(crate) fn is_fixed<T: Scalar>(block_size: usize) -> bool {
    Factor::<T>::entry(block_size).is_fixed()
}

/// An order of the rows for one scalar type and kind of device, from which all sizes follow.
pub struct Plan<'a, T> {
    pub(crate) levels: &'a Levels,
    pub(crate) block_size: usize,
    pub(crate) slices: Slices,
    /// For the CPU: what its threads take in turn.
    pub(crate) groups: Vec<Group>,
    /// For a GPU: the warps that run a tile, and the blocks in the longest row.
    pub(crate) tile_warps: usize,
    pub(crate) longest_row: usize,
    /// The most slots, and the most lower slots, in any slice.
    pub(crate) fullest_slice: (usize, usize),
    /// The pattern of the levels, if the device has it already.
    pub(crate) resident: Option<&'a DevicePattern>,
    scalar: std::marker::PhantomData<T>,
}

impl<'a, T: Scalar> Plan<'a, T> {
    /// Orders the rows of the pattern of `levels`.
    pub fn new(device: &Device, levels: &'a Levels, block_size: usize) -> Result<Self> {
        let shape = device.gpu_info().map(|gpu| gpu_shape::<T>(gpu, block_size));
        Self::of_shape(device, levels, block_size, shape)
    }

    /// The same for products alone, which need no tiles. Any levels will do.
    pub fn without_sweeps(device: &Device, levels: &'a Levels, block_size: usize) -> Result<Self> {
        let shape = |gpu| GpuShape { tile_warps: 0, ..gpu_shape::<T>(gpu, block_size) };
        Self::of_shape(device, levels, block_size, device.gpu_info().map(shape))
    }

    fn of_shape(
        device: &Device,
        levels: &'a Levels,
        block_size: usize,
        shape: Option<GpuShape>,
    ) -> Result<Self> {
        let rows = levels.rows().saturating_mul(block_size);
        require!(
            block_size > 0 && rows <= MAX_ROWS,
            "a block size of {block_size} is out of range"
        );
        device.install(rows, || {
            let (slices, groups, longest_row) = match shape {
                Some(shape) => {
                    (Slices::for_gpu(levels, shape)?, Vec::new(), levels.pattern().longest_row())
                }
                None => {
                    let (order, groups) = Pipeline::order(levels, block_size)?;
                    (Slices::for_cpu(levels, order)?, groups, 0)
                }
            };
            Ok(Self {
                levels,
                block_size,
                fullest_slice: slices.fullest(),
                slices,
                groups,
                tile_warps: shape.map_or(0, |shape| shape.tile_warps),
                longest_row,
                resident: None,
                scalar: std::marker::PhantomData,
            })
        })
    }
}
