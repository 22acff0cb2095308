//! Groups the nodes of a level into aggregates.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::amg::{
    Couplings, Decide, Join, MarkRoots, Number, Rows, Spread, StrongNeighbors,
};

use crate::level::Level;
use crate::store::{Store, in_teams};

/// A GPU runs so many rounds before the host first looks.
const BLIND_ROUNDS: usize = 4;

/// A number and a weight for each entry of a level, and for each of its nodes.
pub(crate) struct Lists {
    pub numbers: Buffer<u32>,
    pub weights: Buffer<f32>,
}

/// Returns each node's aggregate, and their number. `mode` is as in [`Couplings`].
pub(crate) fn aggregate<T: Scalar>(
    store: &Store,
    level: &Level<T>,
    mode: Ptr<T>,
    lists: &Lists,
) -> Result<(Buffer<u32>, usize)> {
    let (device, rows, nodes) = (store.device, level.pattern.rows, level.pattern.count);
    let (mut roots, mut spare) = (store.lasting::<u32>(nodes)?, store.passing::<u32>(nodes)?);
    let (largest, mut numbers) = (store.passing::<f64>(nodes)?, store.passing(nodes + 1)?);
    let (largest, ratios) = (largest.ptr(), lists.weights.ptr());
    let strong = Rows { columns: lists.numbers.ptr(), ..rows };
    let couplings = Couplings {
        matrix: level.blocks(),
        mode,
        longest_row: level.longest_row(),
        largest,
        ratios,
    };
    let neighbors =
        StrongNeighbors { rows, largest, ratios, neighbors: strong.columns, states: roots.ptr() };
    let lanes_log = level.pattern.lanes_log(nodes, 8);
    let round = Spread { strong, states: roots.ptr(), nearby: spare.ptr(), lanes_log };
    let decide = Decide { round, lanes_log, result: store.result.ptr() };
    // SAFETY: the crate's.
    unsafe {
        Launch::new(couplings, nodes).run(device)?;
        Launch::new(neighbors, nodes).run(device)?;
        spare.copy_from(&roots)?;
        for number in 1.. {
            in_teams(round, nodes, lanes_log).run(device)?;
            in_teams(decide, nodes, lanes_log).run(device)?;
            if number >= BLIND_ROUNDS && store.count()? == 0 {
                break;
            }
        }
        Launch::new(MarkRoots(roots.ptr()), nodes).run(device)?;
        for (is_loose, flags) in
            [(false, Ptr::NULL), (false, Ptr::NULL), (true, Ptr::NULL), (true, numbers.ptr())]
        {
            let rows = if is_loose { rows } else { strong };
            let (from, joined) = (roots.ptr(), spare.ptr());
            let join = Join { rows, is_loose, largest, ratios, roots: from, joined, flags };
            Launch::new(join, nodes).run(device)?;
            std::mem::swap(&mut roots, &mut spare);
        }
        let count = store.accumulate(&mut numbers)?;
        Launch::new(Number { roots: roots.ptr(), numbers: numbers.ptr() }, nodes).run(device)?;
        Ok((roots, count))
    }
}
