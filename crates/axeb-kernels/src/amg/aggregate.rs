//! Aggregates grow from *roots*: a maximal set of nodes that are over two strong couplings apart.
//!
//! An item is a node. Each reads only its own row, so the couplings need not be symmetric.

use super::{Lane, NONE, Rows, across_team, team_loops};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::{Kernel, Ptr, Sums, simt};

/// The state of a root. That of a node which cannot be one is 0, and the others have their priority.
const ROOT: u32 = u32::MAX;
/// A node with no strong neighbour in an aggregate may follow a coupling of this share of its largest.
const LOOSE: f32 = 0.5;

#[inline(always)]
fn is_open(state: u32) -> bool {
    state != 0 && state != ROOT
}

/// The highest of `values` over a node and its neighbours.
#[inline(always)]
unsafe fn highest(strong: Rows, values: Ptr<u32>, node: Option<usize>, lane: Lane) -> u32 {
    let mut most = 0;
    if let Some(node) = node {
        most = values.get(node);
        for entry in lane.share(strong.entries(node)) {
            most = most.max(values.get(strong.columns.index(entry)));
        }
    }
    across_team(
        most,
        lane.lanes_log,
        #[inline(always)]
        |most, lane| most.max(simt::shuffle_bits(most, lane)),
    )
}

/// The first half of a round.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Spread {
    /// The strong neighbours.
    pub strong: Rows,
    /// Each node's state.
    pub states: Ptr<u32>,
    /// Receives the highest state within one coupling. At first it is a copy of the states.
    pub nearby: Ptr<u32>,
    /// A GPU has `1 << lanes_log` lanes for each item.
    pub lanes_log: u32,
}

impl Spread {
    #[inline(always)]
    unsafe fn row(&self, node: Option<usize>, lane: Lane, _: &mut Sums) {
        let node = node.filter(|&node| is_open(self.nearby.get(node)));
        let most = highest(self.strong, self.states, node, lane);
        if let (Some(node), 0) = (node, lane.rank) {
            self.nearby.set(node, most);
        }
    }
}

impl Kernel for Spread {
    team_loops!();
}

declare!("amg_spread": Spread);

/// The second half: a node that is the highest within two couplings becomes a root.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Decide {
    /// What the first half took.
    pub round: Spread,
    /// As in that.
    pub lanes_log: u32,
    /// Receives the number of nodes that are still open.
    pub result: Ptr<Sums>,
}

impl Decide {
    #[inline(always)]
    unsafe fn row(&self, node: Option<usize>, lane: Lane, sums: &mut Sums) {
        let Spread { strong, states, nearby, .. } = self.round;
        let node = node.filter(|&node| is_open(states.get(node)));
        let most = highest(strong, nearby, node, lane);
        if let (Some(node), 0) = (node, lane.rank) {
            match most {
                ROOT => states.set(node, 0),
                _ if most == states.get(node) => states.set(node, ROOT),
                _ => sums.0[0] += 1.0,
            }
        }
    }
}

impl Kernel for Decide {
    const SUMS: usize = 1;
    team_loops!();

    #[inline(always)]
    unsafe fn finish(&self, total: Sums) {
        self.result.set(0, total);
    }
}

declare!("amg_decide": Decide);

/// Turns each state into the node's root: itself, or [`NONE`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MarkRoots(pub Ptr<u32>);

impl Kernel for MarkRoots {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        self.0.set(node, if self.0.get(node) == ROOT { node as u32 } else { NONE });
    }
}

declare!("amg_roots": MarkRoots);

/// Gives each node that has no root that of the neighbour which it is most coupled to.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Join {
    /// The strong neighbours, or with `is_loose` all.
    pub rows: Rows,
    /// See `rows`.
    pub is_loose: bool,
    /// As [`super::Couplings`] left them.
    pub largest: Ptr<f64>,
    /// The same.
    pub ratios: Ptr<f32>,
    /// Each node's root.
    pub roots: Ptr<u32>,
    /// Receives the new ones.
    pub joined: Ptr<u32>,
    /// Optional: a node that finds none becomes a root, and this receives 1 for each root and else 0.
    pub flags: Ptr<u32>,
}

impl Kernel for Join {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        let mut root = self.roots.get(node);
        if root == NONE && self.largest.get(node) > 0.0 {
            let mut best = if self.is_loose { LOOSE } else { 0.0 };
            for entry in self.rows.entries(node) {
                let other = self.roots.get(self.rows.columns.index(entry));
                if other != NONE && self.ratios.get(entry) > best {
                    (root, best) = (other, self.ratios.get(entry));
                }
            }
            root = if root == NONE && self.flags.is_given() { node as u32 } else { root };
        }
        self.joined.set(node, root);
        if self.flags.is_given() {
            self.flags.set(node, u32::from(root == node as u32));
        }
    }
}

declare!("amg_join": Join);

/// Turns each node's root into its aggregate.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Number {
    /// The roots.
    pub roots: Ptr<u32>,
    /// How many roots come before each node.
    pub numbers: Ptr<u32>,
}

impl Kernel for Number {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, node: usize, _: &mut Sums) {
        if self.roots.get(node) != NONE {
            self.roots.set(node, self.numbers.get(self.roots.index(node)));
        }
    }
}

declare!("amg_number": Number);
