//! A rank's overlapping subdomains, and the solves on them.

use std::sync::Arc;

use axeb_comm::{Gather, Lists, Terms};
use axeb_core::{Error, MAX_ROWS, Pattern, Result, Scalar, SparseMatrix, memory, require};
use axeb_device::{Buffer, Device};
use rayon::prelude::*;

use crate::reach::Reach;
use crate::{Deal, Design, Local, MakeLocal, Role, pick};

const OUTSIDE: u32 = u32::MAX;
/// Each solution starts at a multiple of so many blocks, so it is aligned as a buffer of its own is.
const ALIGNMENT: usize = 4;

/// The nodes of a subdomain, and its matrix.
pub(crate) struct Extent {
    label: u32,
    /// In the order of the whole matrix.
    nodes: Vec<u32>,
    pattern: Arc<Pattern>,
    /// The block of the reach for each of its own.
    blocks: Vec<u32>,
}

impl Extent {
    /// Those that are not empty.
    pub fn all(reach: &Reach, design: &Design) -> Result<Vec<Self>> {
        let deal = Deal::new(design.labels)?;
        let mut places = memory::collect(std::iter::repeat_n(OUTSIDE, reach.numbering.nodes()))?;
        let grow = |(label, core): (u32, &[u32])| {
            design.cancel.check()?;
            let nodes = grown(reach, core, design.overlap, &mut places)?;
            let extent = Self::new(reach, label, nodes, &mut places)?;
            extent.nodes.iter().for_each(|&node| places[node as usize] = OUTSIDE);
            Ok(extent)
        };
        deal.parts().map(grow).collect()
    }

    fn new(reach: &Reach, label: u32, nodes: Vec<u32>, places: &mut [u32]) -> Result<Self> {
        nodes.iter().zip(0..).for_each(|(&node, place)| places[node as usize] = place);
        let (mut starts, mut columns, mut blocks) =
            (memory::zeros(nodes.len() + 1)?, Vec::new(), Vec::new());
        let most = nodes.iter().map(|&node| reach.row(node).1.len()).sum();
        memory::reserve(&mut columns, most)?;
        memory::reserve(&mut blocks, most)?;
        for (end, &node) in starts[1..].iter_mut().zip(&nodes) {
            let (entries, row) = reach.row(node);
            for (block, &column) in entries.zip(row) {
                let place =
                    reach.numbering.find(column).map_or(OUTSIDE, |node| places[node as usize]);
                if place != OUTSIDE {
                    columns.push(place);
                    blocks.push(block);
                }
            }
            *end = columns.len() as u32;
        }
        let pattern = Arc::new(Pattern::from_sorted_rows(nodes.len(), starts, columns)?);
        Ok(Self { label, nodes, pattern, blocks })
    }
}

/// The nodes that are up to `overlap` steps from a core. They are marked in `places`.
fn grown(reach: &Reach, core: &[u32], overlap: usize, places: &mut [u32]) -> Result<Vec<u32>> {
    let (mut nodes, mut first) = (memory::collect(core.iter().copied())?, 0);
    core.iter().for_each(|&node| places[node as usize] = 0);
    for _ in 0..overlap {
        let layer = std::mem::replace(&mut first, nodes.len())..nodes.len();
        if layer.is_empty() {
            break;
        }
        for at in layer {
            for node in
                reach.row(nodes[at]).1.iter().filter_map(|&column| reach.numbering.find(column))
            {
                if std::mem::replace(&mut places[node as usize], 0) == OUTSIDE {
                    memory::push(&mut nodes, node)?;
                }
            }
        }
    }
    nodes.sort_by_key(|&node| reach.numbering.global(node));
    Ok(nodes)
}

/// Where the solution on a subdomain is.
pub(crate) struct Placement {
    pub label: u32,
    /// Its first block among all the solutions, and the node of each.
    pub first: u32,
    pub nodes: Vec<u32>,
}

struct Subdomain<T> {
    label: u32,
    /// The global number of each node, for messages.
    rows: Vec<u32>,
    values: Gather,
    restriction: Gather,
    local: Box<dyn Local<T>>,
    input: Buffer<T>,
    /// Its part of [`Subdomains::solutions`].
    output: Buffer<T>,
}

pub(crate) struct Subdomains<T> {
    list: Vec<Subdomain<T>>,
    block_size: usize,
    /// Those of each subdomain in turn.
    solutions: Buffer<T>,
}

/// Does something for each item: on the CPU side by side. The error is that of the first.
fn for_each<I: Send, R: Send>(
    device: &Device,
    items: Vec<I>,
    work: impl Fn(I) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    if device.gpu_info().is_some() {
        return items.into_iter().map(work).collect();
    }
    // A lone item wakes other threads by itself, if it is large enough.
    let weight = if items.len() > 1 { usize::MAX } else { 0 };
    let results: Vec<_> =
        device.install(weight, || items.into_par_iter().with_max_len(1).map(&work).collect());
    results.into_iter().collect()
}

/// Gives an error of a local solver its place, and its row in the whole matrix.
fn blame(error: Error, label: u32, rows: &[u32], size: usize) -> Error {
    let Error::Located { kind, message, row, .. } = error else { return error };
    Error::Located { place: format!("subdomain {label}"), kind, message, row }.in_order(rows, size)
}

impl<T: Scalar> Subdomains<T> {
    /// `values` are the blocks of the reach.
    pub fn new(
        reach: &Reach,
        extents: Vec<Extent>,
        (values, block_size): (Terms<T>, usize),
        make: &MakeLocal<T>,
    ) -> Result<(Self, Vec<Placement>)> {
        let (device, mut end) = (values.own.device(), 0);
        let with_first = |extent: Extent| {
            let next = end + extent.nodes.len().next_multiple_of(ALIGNMENT);
            (extent, std::mem::replace(&mut end, next))
        };
        let extents: Vec<_> = extents.into_iter().map(with_first).collect();
        require!(
            end <= MAX_ROWS,
            "the subdomains of a rank have {end} rows in all, past the limit of {MAX_ROWS}"
        );
        let solutions: Buffer<T> = device.zeros(end * block_size)?;
        let made =
            for_each(device, extents, |(Extent { label, nodes, pattern, blocks }, first)| {
                let rows = memory::collect(nodes.iter().map(|&node| reach.numbering.global(node)))?;
                let picked = Gather::new(device, Lists::picking(blocks))?;
                let matrix = SparseMatrix::on_pattern(pattern, block_size, picked.to_vec(values)?)?;
                let local = make(Role::Subdomain, &matrix, device)
                    .map_err(|error| blame(error, label, &rows, block_size))?;
                let len = matrix.rows();
                drop(matrix);
                let nodes = match local.order()? {
                    Some(order) => pick(&nodes, &order, 1)?,
                    None => nodes,
                };
                let subdomain = Subdomain {
                    label,
                    rows,
                    values: picked,
                    restriction: Gather::new(
                        device,
                        Lists::picking(memory::collect(nodes.iter().copied())?),
                    )?,
                    local,
                    input: device.zeros(len)?,
                    // SAFETY: the parts are apart, they are dropped first, and only `solve` uses them.
                    output: unsafe {
                        Buffer::borrow(device, solutions.ptr().at(first * block_size).0, len)?
                    },
                };
                Ok((subdomain, Placement { label, first: first as u32, nodes }))
            })?;
        let (list, placements) = made.into_iter().unzip();
        Ok((Self { list, block_size, solutions }, placements))
    }

    /// The blocks of all the solutions.
    pub fn solution_blocks(&self) -> u32 {
        (self.solutions.len() / self.block_size) as u32
    }

    pub fn count(&self) -> usize {
        self.list.len()
    }

    pub fn names(&self) -> impl Iterator<Item = String> {
        self.list.iter().map(|subdomain| subdomain.local.name())
    }

    fn each(&mut self, work: impl Fn(&mut Subdomain<T>) -> Result<()> + Sync) -> Result<()> {
        let blamed = |own: &mut Subdomain<T>| {
            work(own).map_err(|error| blame(error, own.label, &own.rows, self.block_size))
        };
        for_each(self.solutions.device(), self.list.iter_mut().collect(), blamed).map(drop)
    }

    pub fn update(&mut self, values: Terms<T>) -> Result<()> {
        self.each(|own| own.local.update(&own.values.collect(values)?))
    }

    /// Queues a solve on each, for a vector on the nodes of the reach. Returns all the solutions.
    pub fn solve(&mut self, residual: Terms<T>) -> Result<&Buffer<T>> {
        self.each(|own| {
            own.restriction.run(residual, &mut own.input)?;
            own.local.solve(&own.input, &mut own.output)
        })?;
        Ok(&self.solutions)
    }
}
