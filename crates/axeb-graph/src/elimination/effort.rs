//! How much work an order deserves.
//!
//! The work of ordering is close to proportional to the links of the graph. So the measure is the
//! *stake*: the predicted time to factor, in nanoseconds of one ordering core, for each link.

use super::{Costs, Elimination, Graph};

const CPU_FLOPS_PER_NANOSECOND: f64 = 35.0;
const GPU_FLOPS_PER_NANOSECOND: f64 = 25_000.0;
/// What each column on the longest path of the tree costs a GPU, however little work it holds.
const GPU_NANOSECONDS_PER_DEPTH: f64 = 100.0;
/// The cores that order for a GPU. The real number is never used, as it must not change the result.
const GPU_HOST_CORES: f64 = 16.0;

/// A graph with fewer links is ordered sooner by minimum degree on one core than by dissection.
const FEW_LINKS_FOR_GPU: usize = 100_000;
const FEW_LINKS_FOR_CPU: usize = 300_000;
/// A hub has this many times the mean degree.
pub const HUB_RATIO: usize = 20;
/// No piece of this many scalar nodes is cut. Blocks make fill dearer, and leaves smaller, down to
/// `TINY_LEAF` nodes.
const SMALL_LEAF: f64 = 384.0;
const TINY_LEAF: usize = 64;
/// Whatever the stake, pieces are cut until they fit the cache and can be shared among cores.
const LARGEST_LEAF: usize = 40_000;
const FEWEST_LEAVES: usize = 6;
/// In a smaller piece, local search does about as well as a least cut.
const SMALLEST_BANDED: usize = 1000;
const MOST_BANDS: usize = 2;

// The stakes from which each step saves more time than it takes.
const CUT_STAKE: f64 = 10.0;
const BAND_STAKE: f64 = 50.0;
const SECOND_ORDER_STAKE: f64 = 150.0;
const MANY_BANDS_STAKE: f64 = 600.0;
const THOROUGH_STAKE: f64 = 5000.0;

impl Costs {
    /// The time to factor, in nanoseconds of one ordering core.
    fn time(self, flops: f64, depth: u32) -> f64 {
        if self.is_for_gpu {
            let latency = f64::from(depth) * self.block_size as f64 * GPU_NANOSECONDS_PER_DEPTH;
            GPU_HOST_CORES * (flops / GPU_FLOPS_PER_NANOSECOND + latency)
        } else {
            flops / CPU_FLOPS_PER_NANOSECOND
        }
    }

    pub(super) fn time_to_factor(self, found: &Elimination) -> f64 {
        self.time(found.flops(self.block_size), if self.is_for_gpu { found.depth() } else { 0 })
    }

    pub(super) fn deserves_second_order(self, first: &Elimination, graph: &Graph) -> bool {
        self.time_to_factor(first) > SECOND_ORDER_STAKE * (graph.len() + graph.link_count()) as f64
    }
}

/// Whether a graph is small, or unlike a mesh: close to a tree, or with hubs.
pub fn suits_minimum_degree(graph: &Graph, costs: Costs) -> bool {
    let links = graph.link_count();
    let highest_degree = (0..graph.len() as u32).map(|node| graph.degree(node)).max().unwrap_or(0);
    let few_links = if costs.is_for_gpu { FEW_LINKS_FOR_GPU } else { FEW_LINKS_FOR_CPU };
    links < few_links
        || 2 * links < 5 * graph.len()
        || highest_degree * graph.len() > HUB_RATIO * links
}

/// Whether minimum degree suits a large graph, but a GPU may lose by its deep tree. It takes one core,
/// so the others can dissect meanwhile.
pub fn suits_both_at_once(graph: &Graph, costs: Costs) -> bool {
    costs.is_for_gpu
        && graph.link_count() >= FEW_LINKS_FOR_GPU
        && suits_minimum_degree(graph, costs)
}

/// The nodes on one face of a cube of this many.
pub fn cube_face(nodes: f64) -> f64 {
    nodes.cbrt().round().powi(2)
}

/// Whether no column is far taller than in a dissected mesh.
pub fn has_small_separators(dissected: &Elimination) -> bool {
    let tallest = dissected.counts.iter().copied().fold(0, u32::max);
    f64::from(tallest) <= 4.0 * cube_face(dissected.counts.len() as f64)
}

/// Decides the effort for each piece of one graph.
pub struct Budget {
    costs: Costs,
    links_per_node: f64,
    small_leaf: usize,
    largest_leaf: usize,
}

impl Budget {
    pub fn new(graph: &Graph, weight: f64, costs: Costs) -> Self {
        let links_per_node = (graph.link_count() as f64 / graph.len().max(1) as f64).max(1.0);
        let largest_leaf = (graph.len() / FEWEST_LEAVES).min(LARGEST_LEAF);
        let unknowns_per_node = weight * costs.block_size as f64 / graph.len() as f64;
        let small_leaf = TINY_LEAF.max((SMALL_LEAF / unknowns_per_node.powi(2)) as usize);
        Self { costs, links_per_node, small_leaf, largest_leaf }
    }

    /// The stake of a piece of `len` nodes whose separator weighs `width`.
    fn stake(&self, len: usize, width: f64) -> f64 {
        let flops = 10.0 * (width * self.costs.block_size as f64).powi(3);
        self.costs.time(flops, 0) / (len as f64 * self.links_per_node)
    }

    /// Whether a piece is left to minimum degree. Small leaves save a GPU's memory.
    pub fn is_leaf(&self, len: usize, width: f64) -> bool {
        let may_be_large = !self.costs.is_for_gpu && self.stake(len, width) < CUT_STAKE;
        len <= self.small_leaf || (may_be_large && len <= self.largest_leaf)
    }

    /// The most bands in which to look for a better separator.
    pub fn bands(&self, len: usize, width: f64, is_regular: bool) -> usize {
        let stake = self.stake(len, width);
        if len < SMALLEST_BANDED {
            0
        } else if stake > MANY_BANDS_STAKE {
            MOST_BANDS
        } else {
            usize::from(!is_regular && (self.costs.is_for_gpu || stake > BAND_STAKE))
        }
    }

    /// Whether to keep up multilevel separators where fronts have been as good.
    pub fn is_thorough(&self, len: usize, width: f64) -> bool {
        self.stake(len, width) > THOROUGH_STAKE
    }
}
