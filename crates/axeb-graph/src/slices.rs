//! Chooses the tiles for a GPU, and packs their rows into slices.

use std::cmp::Reverse;

use axeb_core::{Pattern, Result, memory, require};
use rayon::prelude::*;

use crate::levels::{LEVEL, RUN};
use crate::{Group, Levels, Tiling, tune};

/// A result reaches another tile in about the time of this many steps within one.
const CROSSING_STEPS: usize = 6;
/// Rows up to this long share a slice whatever their lengths.
const SHORT_ROW: u32 = 4;
/// Rows longer than this get narrower slices, so that spare lanes can share their work.
const LONG_ROW: u32 = 64;

/// What the sweeps' kernels can hold.
#[derive(Clone, Copy, Debug)]
pub struct GpuShape {
    /// The most block rows in a slice.
    pub slice_rows: usize,
    /// The slices in a step.
    pub step_slices: usize,
    /// The steps that one thread block has in flight.
    pub steps_in_flight: usize,
    /// The thread blocks that run at once.
    pub workers: usize,
    /// The most tiles that a launch can have.
    pub max_tiles: usize,
}

/// A row order, cut into slices. Each table ends with the end of its last item.
#[derive(Debug, Default)]
pub struct Slices {
    /// The row at each position.
    pub order: Vec<u32>,
    /// Each slice's first position.
    pub positions: Vec<u32>,
    /// The first slot of each slice's lower part.
    pub lower_slots: Vec<u32>,
    /// The first slot of each slice's upper part. These follow all lower parts.
    pub upper_slots: Vec<u32>,
    /// Each tile's first slice. For a GPU only.
    pub tiles: Vec<u32>,
}

#[derive(Clone, Copy, Default)]
struct Shape {
    tile: u32,
    rows: u32,
    lower: u32,
    upper: u32,
}

impl Slices {
    /// One slice for each row, with no padding.
    pub fn for_cpu(levels: &Levels, order: Vec<u32>) -> Result<Self> {
        let shapes = order.iter().map(|&row| {
            let (lower, upper) = levels.lengths(row as usize);
            Shape { tile: 0, rows: 1, lower, upper }
        });
        let slices = Self::from_shapes(shapes)?;
        Ok(Self { order, ..slices })
    }

    /// Slices of rows of one tile and level, in whole steps.
    pub fn for_gpu(levels: &Levels, gpu: GpuShape) -> Result<Self> {
        let local = local_tiling(levels, gpu)?;
        let is_local = local.is_some();
        let tiling = local.map_or_else(|| Tiling::new(levels, 1, 1), Ok)?;
        let groups = tiling.groups()?;
        let mut order = tiling.order()?;
        let shapes = shape_groups(levels, &groups, &mut order, gpu)?;

        // Without local tiles, each is a run of steps in level order that one block takes at once.
        let steps = shapes.len() / gpu.step_slices;
        let run =
            tune("T_RUN", gpu.steps_in_flight).max(steps.div_ceil(gpu.max_tiles)) * gpu.step_slices;
        let starts_tile = |&slice: &usize| {
            if is_local {
                slice == 0 || shapes[slice].tile != shapes[slice - 1].tile
            } else {
                slice % run == 0
            }
        };
        let tiles = (0..shapes.len()).filter(starts_tile).chain([shapes.len()]);
        let tiles = tiles.map(|slice| slice as u32).collect();
        Ok(Self { order, tiles, ..Self::from_shapes(shapes.iter().copied())? })
    }

    fn from_shapes(shapes: impl ExactSizeIterator<Item = Shape>) -> Result<Self> {
        let table = || memory::zeros::<u32>(shapes.len() + 1);
        let (mut positions, mut lower_slots, mut upper_slots) = (table()?, table()?, table()?);
        let (mut rows, mut lower, mut upper) = (0, 0, 0);
        for (end, shape) in (1..).zip(shapes) {
            rows += u64::from(shape.rows);
            lower += u64::from(shape.rows) * u64::from(shape.lower);
            upper += u64::from(shape.rows) * u64::from(shape.upper);
            positions[end] = rows as u32;
            lower_slots[end] = lower as u32;
            upper_slots[end] = upper as u32;
        }
        let slots = (rows + lower + upper).max(positions.len() as u64);
        require!(slots < u32::MAX.into(), "with padding, the matrix needs over 2^32 block slots");
        upper_slots.iter_mut().for_each(|slot| *slot += lower as u32);
        Ok(Self { positions, lower_slots, upper_slots, ..Self::default() })
    }
}

/// The best tiling that keeps neighbours together, unless plain level order promises more.
fn local_tiling<'a>(levels: &'a Levels, gpu: GpuShape) -> Result<Option<Tiling<'a>>> {
    let step_rows = gpu.slice_rows * gpu.step_slices;
    let widest = levels.histogram(LEVEL)?.into_iter().max().unwrap_or(0) as usize;
    let tiles = (widest * tune("T_SPREAD", 150) / 100)
        .div_ceil(step_rows)
        .min(gpu.workers)
        .min(levels.mean_width())
        .max(1);
    let tiles = tune("T_TILES", tiles);

    // Pencils that are square in cross-section have the fewest boundaries on any one path.
    let layers = layers(&levels.pattern);
    let run = levels.depths.par_iter().map(|depth| depth[RUN] as usize + 1).max().unwrap_or(1);
    let strands = ((tiles * run / layers).isqrt()).clamp(1, tiles.min(run));
    let strands = tune("T_STRANDS", strands);

    let in_level_order = levels.count * CROSSING_STEPS + levels.rows() / (step_rows * gpu.workers);
    let mut best = (in_level_order, None);
    let mode = tune("T_MODE", 0);
    for strands in [strands, 1] {
        let bands = tiles / strands;
        let tiling = Tiling::new(levels, bands, strands)?;
        let crossings = (bands + strands - 2).min(levels.count);
        let cost = tiling.steps(step_rows) + crossings * CROSSING_STEPS;
        if tune("T_VERBOSE", 0) == 1 {
            eprintln!(
                "levels {} widest {widest} layers {layers} run {run}: {bands}x{strands} steps {} cost {cost} vs {in_level_order}",
                levels.count,
                tiling.steps(step_rows)
            );
        }
        if mode == 1 {
            return Ok(None);
        }
        if mode == 2 {
            return Ok(Some(tiling));
        }
        if cost < best.0 {
            best = (cost, Some(tiling));
        }
    }
    Ok(best.1)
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

/// Sorts each group's rows by length, and cuts them into whole steps of slices.
fn shape_groups(
    levels: &Levels,
    groups: &[Group],
    mut order: &mut [u32],
    gpu: GpuShape,
) -> Result<Vec<Shape>> {
    let split = |group: &Group| {
        let (rows, rest) = std::mem::take(&mut order).split_at_mut(group.positions.len());
        order = rest;
        (group.tile, rows)
    };
    let groups = memory::collect(groups.iter().map(split))?;
    let pieces = groups.into_par_iter().fold(
        Default::default,
        |(mut shapes, mut keyed): (Vec<_>, Vec<_>), (tile, rows)| {
            keyed.clear();
            keyed.extend(rows.iter().map(|&row| (Reverse(levels.lengths(row as usize)), row)));
            keyed.sort_by_key(|&(Reverse((lower, upper)), _)| {
                Reverse((lower.max(upper) > SHORT_ROW).then_some((lower, upper)))
            });
            rows.iter_mut().zip(&keyed).for_each(|(row, key)| *row = key.1);
            cut(tile, keyed.iter().map(|key| key.0.0), gpu, &mut shapes);
            (shapes, keyed)
        },
    );
    Ok(pieces.flat_map_iter(|(shapes, _)| shapes).collect())
}

/// Appends slices for rows of these lengths. A row starts a new slice rather than double the
/// length of the others, or be padded to double its own.
fn cut(
    tile: u32,
    lengths: impl Iterator<Item = (u32, u32)>,
    gpu: GpuShape,
    shapes: &mut Vec<Shape>,
) {
    let empty = Shape { tile, ..Shape::default() };
    let (mut open, mut shortest) = (empty, u32::MAX);
    for (lower, upper) in lengths {
        let joined = Shape {
            tile,
            rows: open.rows + 1,
            lower: open.lower.max(lower),
            upper: open.upper.max(upper),
        };
        let longest = joined.lower.max(joined.upper);
        let capacity = gpu.slice_rows as u32 * LONG_ROW / longest.max(LONG_ROW);
        shortest = shortest.min(lower + upper);
        let is_even = joined.lower + joined.upper <= 2 * shortest.max(SHORT_ROW);
        if open.rows == 0 || (joined.rows <= capacity && is_even) {
            open = joined;
        } else {
            shapes.push(open);
            (open, shortest) = (Shape { tile, rows: 1, lower, upper }, lower + upper);
        }
    }
    shapes.push(open);
    shapes.resize(shapes.len().next_multiple_of(gpu.step_slices), empty);
}
