//! Chooses the tiles and the steps of a GPU's sweeps, by a model of their time.

use axeb_core::{Pattern, Result, memory};
use rayon::prelude::*;

use crate::levels::{LEVEL, RUN};
use crate::{Levels, Tiling};

// Times in nanoseconds, measured on an H100. Only their ratios matter.
/// From one step of a tile to the next, at the least.
const HANDOVER: usize = 130;
/// What a warp takes over one slice, if it need not wait.
const TURN: usize = 1100;
/// For a result to reach another thread block.
const CROSSING: usize = 900;
/// From one level to the next without tiles.
const POLLED_LEVEL: usize = 1100;

/// With no more layers, and few levels, the rows are numbered at random. No tile would keep a result.
const SCATTERED_LAYERS: usize = 1;

/// Further groups of warps would only wait, as a turn lasts fewer handovers.
const MOST_GROUPS: usize = 15;

/// What a GPU's sweeps can hold.
#[derive(Clone, Copy, Debug)]
pub struct GpuShape {
    /// The most block rows in a slice.
    pub slice_rows: usize,
    /// The most warps in the block that runs a tile, or 0 if there can be no tiles.
    pub tile_warps: usize,
    /// The most entries of a row that a lane loads at once in a sweep without tiles.
    pub polled_entries: usize,
    /// The most tiles that run at once.
    pub workers: usize,
}

/// Tiles, each swept in steps of a number of slices.
pub(crate) struct Relay<'a> {
    pub tiling: Tiling<'a>,
    pub step_slices: usize,
    time: usize,
}

impl<'a> Relay<'a> {
    /// The fastest of a few candidates, unless plain level order promises more.
    pub fn choose(levels: &'a Levels, gpu: GpuShape) -> Result<Option<Self>> {
        if gpu.tile_warps == 0 || levels.count == 0 {
            return Ok(None);
        }
        let rounds = levels.rows() / (gpu.slice_rows * gpu.tile_warps * gpu.workers);
        let layers = layers(&levels.pattern);
        if rounds > 0 && layers <= SCATTERED_LAYERS && levels.count < levels.mean_width() {
            return Ok(None);
        }
        let histograms = levels.histograms()?;
        let widest = histograms.iter().map(|counts| counts[LEVEL]).fold(0, u32::max) as usize;
        let runs = memory::collect(histograms.iter().map(|counts| counts[RUN]))?;
        let run_length = runs.iter().rposition(|&count| count > 0).unwrap_or(0) + 1;

        // A level may be spread as thinly as one slice a tile.
        let most = widest.div_ceil(gpu.slice_rows).min(gpu.workers).min(levels.mean_width());
        let mut shapes = Vec::new();
        for tiles in [most, (2 * most).div_ceil(3), most.div_ceil(3)] {
            // Pencils of a square cross-section have the fewest boundaries on any one path.
            let square = (tiles * run_length / layers).isqrt();
            let spread = if tiles == most { 3 } else { 1 };
            for strands in (square..=square + spread).chain([1]) {
                let strands = strands.clamp(1, tiles.min(run_length));
                shapes.push((tiles / strands, strands));
            }
        }
        shapes.sort_unstable();
        shapes.dedup();

        let candidates = shapes.into_par_iter().map(|(bands, strands)| {
            let crossings = (bands + strands - 2).min(levels.count);
            let tiling = Tiling::in_strands(levels, bands, strands, &runs)?;
            Ok(Self::with_best_steps(tiling, crossings, gpu))
        });
        let best =
            candidates.collect::<Result<Vec<_>>>()?.into_iter().min_by_key(|relay| relay.time);
        let polled = levels.count * POLLED_LEVEL + rounds * TURN;
        Ok(best.filter(|relay| relay.time < polled))
    }

    /// Narrow steps follow each other sooner, as more groups of warps take turns.
    fn with_best_steps(tiling: Tiling<'a>, crossings: usize, gpu: GpuShape) -> Self {
        let fullest = tiling.fullest_groups();
        let time_with = |step_slices: usize| {
            let step_rows = step_slices * gpu.slice_rows;
            let steps: usize =
                fullest.iter().map(|&rows| (rows as usize).div_ceil(step_rows)).sum();
            let step_time = HANDOVER.max(TURN / (gpu.tile_warps / step_slices));
            (steps * step_time + crossings * CROSSING, step_slices)
        };
        let narrowest = gpu.tile_warps.div_ceil(MOST_GROUPS);
        let choices = narrowest..=narrowest.max(gpu.tile_warps / 3);
        let (time, step_slices) = choices.map(time_with).min().expect("the range is not empty");
        Self { tiling, step_slices, time }
    }
}

/// The number of rows over the typical reach of a row: on a grid, the slowest dimension.
fn layers(pattern: &Pattern) -> usize {
    let sample = (0..pattern.rows()).step_by(pattern.rows() / 1000 + 1);
    let reach = |row| pattern.row(row).first().map_or(0, |&first| row.abs_diff(first as usize));
    let mut reaches: Vec<usize> = sample.map(reach).collect();
    reaches.sort_unstable();
    let typical = reaches.get(reaches.len() * 3 / 4).map_or(1, |&reach| reach.max(1));
    (pattern.rows() / typical).max(1)
}
