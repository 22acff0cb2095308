//! What the two sweeps need beside the factor itself.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, GpuInfo, Grid, Halt, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::entry::Declared;
use axeb_kernels::ilu::{FindSources, RelaySweep, SLACK_SLOTS, Sources, Sweep};
use axeb_kernels::simt::PENDING_BYTE;

use crate::layout::Layout;

/// Blocks of a sweep without tiles, which leave each thread 128 registers.
const POLLING_BLOCK: Grid = Grid { blocks: 0, threads: 256, shared_bytes: 0, resident: 2 };
const LEVELS_AHEAD: usize = 8;

pub(super) struct Sweeps<T> {
    relaxation: T,
    /// For the forward and the backward sweep, where there are tiles.
    sources: [Buffer<Sources>; 2],
    /// On a GPU, the forward sweep's result. It is pending between applications.
    halfway: Buffer<T>,
}

impl<T: Scalar> Sweeps<T> {
    pub fn analyze(layout: &Layout, relaxation: f64) -> Result<Self> {
        let device = &layout.device;
        let table = || device.zeros(layout.tiles().map_or(0, |_| layout.block_rows + SLACK_SLOTS));
        let (forward, backward) = (table()?, table()?);
        if let Some((tiles, tile_count)) = layout.tiles() {
            let kernel = FindSources {
                layout: layout.arrays(),
                tiles,
                tile_count,
                scalar_bytes: size_of::<T>(),
                forward: forward.ptr(),
                backward: backward.ptr(),
            };
            // SAFETY: the tables were sized above.
            unsafe {
                Launch::new(kernel, layout.block_rows).block_size(layout.block_size).run(device)?
            };
        }
        let halfway = device.zeros(device.gpu_info().map_or(0, |_| layout.rows()))?;
        Ok(Self { relaxation: T::from_real(relaxation), sources: [forward, backward], halfway })
    }

    /// Must come before the first run, and after one that failed.
    pub fn reset(&mut self) -> Result<()> {
        self.halfway.fill_bytes(0..self.halfway.len(), PENDING_BYTE)
    }

    /// # Safety
    ///
    /// `layout` is the one that was analysed, `factor` is as [`Sweep::factor`] says, and the
    /// others are two different vectors.
    pub unsafe fn run(
        &self,
        layout: &Layout,
        factor: Ptr<T>,
        [input, output]: [Ptr<T>; 2],
        halt: Halt,
    ) -> Result<()> {
        let halfway = if self.halfway.is_empty() { output } else { self.halfway.ptr() };
        // SAFETY: the caller's contract. On a GPU each sweep leaves the other's output pending.
        unsafe {
            self.sweep::<true>(layout, factor, [input, halfway, output], halt)?;
            self.sweep::<false>(layout, factor, [halfway, output, halfway], halt)
        }
    }

    unsafe fn sweep<const FORWARD: bool>(
        &self,
        layout: &Layout,
        factor: Ptr<T>,
        [input, output, other_output]: [Ptr<T>; 3],
        halt: Halt,
    ) -> Result<()>
    where
        Sweep<T, FORWARD>: Declared,
        RelaySweep<T, FORWARD>: Declared,
    {
        let sweep = Sweep::<T, FORWARD> {
            layout: layout.arrays(),
            queue: layout.queue(),
            factor,
            input,
            output,
            other_output,
            relaxation: self.relaxation,
        };
        let Some((tiles, blocks)) = layout.tiles() else {
            let grid = |gpu: &GpuInfo| layout.queue_grid(gpu, POLLING_BLOCK, LEVELS_AHEAD, 1);
            // SAFETY: the caller's contract.
            return unsafe { layout.sweep(sweep, FORWARD, halt, grid) };
        };
        let relay = RelaySweep { sweep, tiles, sources: self.sources[usize::from(!FORWARD)].ptr() };
        let threads = layout.tile_threads();
        let shared_bytes = RelaySweep::<T, FORWARD>::shared_bytes(layout.block_size, threads);
        // SAFETY: the caller's contract, and only a GPU has tiles.
        unsafe {
            layout.sweep(relay, FORWARD, halt, |_| Grid {
                blocks,
                threads,
                shared_bytes,
                resident: 1,
            })
        }
    }
}
