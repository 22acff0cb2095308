//! Has a GPU find the levels of a pattern, which on the host is one core's work.

use std::sync::Arc;

use axeb_core::{Pattern, Result};
use axeb_device::{Budget, Device, DevicePattern, GpuInfo, Grid, Launch};
use axeb_graph::Levels;
use axeb_kernels::Sums;
use axeb_kernels::ilu::Queue;
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::wavefront::{CheckDepths, FindDepths, RowDepths};

/// The more nodes wait for their depths at once, the longer the wavefront that they form.
const THREADS: usize = 256;
const RESIDENT: usize = 6;
/// With fewer rows for each multiprocessor, the host is done sooner.
const LEAST_ROWS: usize = 16 * WARP;
/// A lane takes a row, so a longer one would hold up all that follow.
const LONGEST_ROW: usize = 1 << 10;
/// With this much for each block and each row, the search fits.
const AMPLE_BYTES: usize = 32;

/// That of a search among so many nodes.
pub(crate) fn wavefront_grid(gpu: &GpuInfo, nodes: usize) -> Grid {
    let resident = RESIDENT.min(gpu.resident_threads.div_ceil(THREADS));
    let blocks = nodes.div_ceil(THREADS).min(resident * gpu.multiprocessors);
    Grid { blocks, threads: THREADS, shared_bytes: 0, resident }
}

/// [`Levels::of_pattern`], with the help of the device if that is known and quicker. `resident`
/// is the same pattern, if the device has it already.
pub(crate) fn find_levels(
    pattern: &Arc<Pattern>,
    device: Option<(&Device, Budget)>,
    resident: Option<&DevicePattern>,
) -> Result<Levels> {
    if let Some((device, budget)) = device
        && device.gpu_info().is_some_and(|gpu| pattern.rows() >= LEAST_ROWS * gpu.multiprocessors)
        && pattern.longest_row() <= LONGEST_ROW
        && device.has_room(AMPLE_BYTES * (pattern.columns().len() + pattern.rows()), budget)?
        && let Some(levels) = on_gpu(pattern, device, resident)?
    {
        return Ok(levels);
    }
    Levels::of_pattern(pattern)
}

/// `None` unless the lower triangle alone decides.
fn on_gpu(
    pattern: &Arc<Pattern>,
    device: &Device,
    resident: Option<&DevicePattern>,
) -> Result<Option<Levels>> {
    let upload = || DevicePattern::upload(device, pattern, 1);
    let (resident, rows) = (resident.cloned().map_or_else(upload, Ok)?, pattern.rows());
    let (mut depths, lower_counts) = (device.unwritten(rows)?, device.unwritten(rows)?);
    let (tickets, result) = (device.zeros(Queue::TICKET_WORDS)?, device.unwritten::<Sums>(1)?);
    depths.fill_bytes(0..rows, PENDING_BYTE)?;
    let arrays = RowDepths {
        row_starts: resident.row_starts().ptr(),
        columns: resident.columns().ptr(),
        rows,
        depths: depths.ptr(),
        lower_counts: lower_counts.ptr(),
    };
    let search = Launch::new(FindDepths { pattern: arrays, tickets: tickets.ptr() }, 0);
    // SAFETY: the pattern is checked, and the rest was sized for it.
    unsafe {
        search.run_grid(device, |gpu| wavefront_grid(gpu, rows))?;
        Launch::new(CheckDepths { pattern: arrays, result: result.ptr() }, rows).run(device)?;
    }
    let [count, 0, gaps, _] = result.first()?.0.map(|sum| sum as usize) else { return Ok(None) };
    let (depths, lower_counts) = (depths.to_vec()?, lower_counts.to_vec()?);
    Ok(Some(Levels::from_depths(pattern, (depths, count), lower_counts, gaps == 0)))
}

#[cfg(test)]
mod tests {
    use axeb_core::random::Random;
    use axeb_core::{SparseMatrix, Triplet};
    use axeb_device::{Emulator, Specification};

    use super::*;

    #[test]
    fn a_gpu_finds_the_levels_that_the_host_does() {
        let (rows, mut random) = (701, Random::new(1));
        for seed in 0..6 {
            let device = Emulator::new(Specification { seed, ..Default::default() }).device();
            let mut entries = Vec::new();
            for row in 1..rows {
                for reach in [1, 40, row].into_iter().skip(random.below(4)) {
                    let column = row - 1 - random.below(reach.min(row));
                    entries.extend([[row, column], [column, row]]);
                }
            }
            entries.extend((0..rows - seed as usize % 2).map(|row| [row; 2]));
            let pattern_of = |entries: &[[usize; 2]]| {
                let entry = |&[i, j]: &[usize; 2]| Triplet::new(i as u32, j as u32, 1f32);
                let triplets = Vec::from_iter(entries.iter().map(entry));
                SparseMatrix::from_triplets((rows, rows), 1, &triplets).unwrap().pattern().clone()
            };
            let (pattern, device) = (pattern_of(&entries), device.unwrap());
            let found = on_gpu(&pattern, &device, None).unwrap();
            assert!(found == Some(Levels::of_pattern(&pattern).unwrap()));

            entries.retain(|[row, column]| row <= column);
            assert!(on_gpu(&pattern_of(&entries), &device, None).unwrap().is_none());
        }
    }
}
