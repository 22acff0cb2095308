//! Fill-reducing orders for a Cholesky factor L, with its elimination tree and column counts.

pub(crate) mod arrays;
mod clusters;
mod counts;
mod dissection;
mod effort;
mod estimate;
mod minimum_degree;
mod pairs;
mod reduced;
mod search;
mod tree;

use axeb_core::{Cancel, Result, memory};
use rayon::prelude::*;

pub use crate::graph::Graph;
use arrays::{gather, nodes, places_in, tabulate};
pub use estimate::Estimate;
use reduced::Reduced;
use tree::{Tree, lower_triangle};

/// The parent of a root.
pub const NO_PARENT: u32 = u32::MAX;

/// Where an order came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OrderKind {
    /// The numbering of the matrix.
    Natural,
    /// The caller.
    Given,
    /// Approximate minimum degree.
    MinimumDegree,
    /// Multilevel nested dissection.
    NestedDissection,
}

/// The order to use.
#[derive(Clone, Copy, Debug)]
pub enum OrderChoice<'a> {
    /// Whichever is predicted to take the least time to find and then to factor.
    Auto,
    /// The numbering of the matrix.
    Natural,
    /// The old node at each new number. It must be a permutation.
    Given(&'a [u32]),
    /// Approximate minimum degree.
    MinimumDegree,
    /// Multilevel nested dissection.
    NestedDissection,
}

/// What a factorisation costs, which decides how much effort its order deserves.
#[derive(Clone, Copy, Debug)]
pub struct Costs {
    /// The scalar unknowns of each node.
    pub block_size: usize,
    /// Whether a GPU will factor.
    pub is_for_gpu: bool,
}

/// An order of the nodes, and the shape of the factor in that order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elimination {
    /// What was used.
    pub kind: OrderKind,
    /// The old node at each new number. It is a postorder of the elimination tree, and an order
    /// that is one already is kept.
    pub order: Vec<u32>,
    /// The new number of each old node.
    pub places: Vec<u32>,
    /// The elimination tree, in new numbers.
    pub parents: Vec<u32>,
    /// The nodes in each column of L, with the diagonal, in new numbers.
    pub counts: Vec<u32>,
}

impl Elimination {
    /// Orders a graph. The result does not depend on the number of threads.
    pub fn new(graph: &Graph, choice: OrderChoice, costs: Costs, cancel: &Cancel) -> Result<Self> {
        cancel.check()?;
        match choice {
            OrderChoice::Natural => {
                Self::in_order(graph, OrderKind::Natural, &tabulate(graph.len(), |node| node)?)
            }
            OrderChoice::Given(order) => Self::in_order(graph, OrderKind::Given, order),
            OrderChoice::MinimumDegree => Self::by_minimum_degree(&Reduced::of(graph)?, cancel),
            OrderChoice::NestedDissection => {
                Self::by_dissection(&Reduced::of(graph)?, costs, cancel)
            }
            OrderChoice::Auto => match Self::of_sorted_forest(graph, costs)? {
                Some(found) => Ok(found),
                None => Self::by_least_cost(&Reduced::of(graph)?, costs, cancel),
            },
        }
    }

    /// A forest that is numbered towards its roots, or away from them, needs no search for its leaves.
    /// But its tree may be too deep for a GPU.
    fn of_sorted_forest(graph: &Graph, costs: Costs) -> Result<Option<Self>> {
        if costs.is_for_gpu {
            return Ok(None);
        }
        let last = (graph.len() as u32).wrapping_sub(1);
        let has_one_later = |node| graph.around(node).iter().nth_back(1) < Some(&node);
        let has_one_earlier = |node| graph.around(node).get(1).is_none_or(|&other| other > node);
        let order = if nodes(graph.len()).all(has_one_later) {
            tabulate(graph.len(), |node| node)?
        } else if nodes(graph.len()).all(has_one_earlier) {
            tabulate(graph.len(), |node| last - node)?
        } else {
            return Ok(None);
        };
        Self::in_order(graph, OrderKind::MinimumDegree, &order).map(Some)
    }

    fn by_minimum_degree(reduced: &Reduced, cancel: &Cancel) -> Result<Self> {
        let mut order = memory::zeros(reduced.graph().len())?;
        minimum_degree::minimum_degree(reduced.graph(), &reduced.weights, &mut order, cancel)?;
        Self::expanded(reduced, OrderKind::MinimumDegree, &order)
    }

    fn by_dissection(reduced: &Reduced, costs: Costs, cancel: &Cancel) -> Result<Self> {
        let order =
            dissection::nested_dissection(reduced.graph(), &reduced.weights, costs, cancel)?;
        Self::expanded(reduced, OrderKind::NestedDissection, &order)
    }

    /// Starts with the likelier order, and tries the other if the first leaves enough to gain.
    fn by_least_cost(reduced: &Reduced, costs: Costs, cancel: &Cancel) -> Result<Self> {
        let (first, second);
        if effort::suits_both_at_once(reduced.graph(), costs) {
            let both = rayon::join(
                || Self::by_minimum_degree(reduced, cancel),
                || Self::by_dissection(reduced, costs, cancel),
            );
            (first, second) = (both.0?, both.1?);
        } else if effort::suits_minimum_degree(reduced.graph(), costs) {
            first = Self::by_minimum_degree(reduced, cancel)?;
            if !costs.deserves_second_order(&first, reduced.whole) {
                return Ok(first);
            }
            second = Self::by_dissection(reduced, costs, cancel)?;
        } else {
            first = Self::by_dissection(reduced, costs, cancel)?;
            if effort::has_small_separators(&first)
                || !costs.deserves_second_order(&first, reduced.whole)
            {
                return Ok(first);
            }
            second = Self::by_minimum_degree(reduced, cancel)?;
        }
        Ok(if costs.time_to_factor(&second) < costs.time_to_factor(&first) {
            second
        } else {
            first
        })
    }

    fn expanded(reduced: &Reduced, kind: OrderKind, order: &[u32]) -> Result<Self> {
        let expanded = reduced.expand(order)?;
        if reduced.is_whole() {
            // The same triangle, read from the graph with the better locality.
            return Self::of_triangle(&lower_triangle(reduced.graph(), order)?, kind, &expanded);
        }
        Self::in_order(reduced.whole, kind, &expanded)
    }

    fn in_order(graph: &Graph, kind: OrderKind, order: &[u32]) -> Result<Self> {
        Self::of_triangle(&lower_triangle(graph, order)?, kind, order)
    }

    /// `order` has the old node of each row of `lower`.
    fn of_triangle(lower: &Graph, kind: OrderKind, order: &[u32]) -> Result<Self> {
        let tree = Tree::of(lower)?;
        let post_places = tree.postorder_places()?;
        let postorder = places_in(&post_places)?;
        let parents = tabulate(order.len(), |node| {
            let parent = tree.parents[postorder[node as usize] as usize];
            if parent == NO_PARENT { NO_PARENT } else { post_places[parent as usize] }
        })?;
        let counts = counts::column_counts(lower, &post_places, &parents)?;
        let order = gather(order, &postorder)?;
        Ok(Self { kind, places: places_in(&order)?, order, parents, counts })
    }

    /// The most nodes on a path from a leaf of the tree to a root.
    pub fn depth(&self) -> u32 {
        // Going down a postorder, the path to each node is a part of the path to the one before.
        let (mut path, mut depth) = (Vec::new(), 0);
        for (node, &parent) in self.parents.iter().enumerate().rev() {
            while path.pop_if(|above| *above != parent).is_some() {}
            path.push(node as u32);
            depth = depth.max(path.len());
        }
        depth as u32
    }

    /// The scalar entries of L, with its diagonal.
    pub fn entries(&self, block_size: usize) -> u64 {
        let size = block_size as u64;
        let blocks: u64 = self.counts.iter().map(|&count| u64::from(count)).sum();
        blocks * size * size - self.counts.len() as u64 * (size * size.saturating_sub(1) / 2)
    }

    /// The sum of the squared scalar column counts.
    pub fn flops(&self, block_size: usize) -> f64 {
        // The columns of a node hold `below + 1` to `below + size` entries.
        let size = block_size as f64;
        let (sum, squares) =
            (size * (size + 1.0) / 2.0, size * (size + 1.0) * (2.0 * size + 1.0) / 6.0);
        let of_node = |&count: &u32| {
            let below = f64::from(count - 1) * size;
            below * (below * size + 2.0 * sum) + squares
        };
        self.counts.iter().map(of_node).sum()
    }
}
