//! Nested dissection: a separator comes last, after the two halves that it leaves.

mod band;
mod coarsen;
mod cut;
mod flow;
mod landmarks;
mod leaf;
mod multilevel;
mod outlook;
mod piece;
mod refine;
mod separator;

use std::borrow::Cow;

use axeb_core::{Cancel, Result, memory};

use super::arrays::{gather, select, tabulate};
use super::effort::Budget;
use super::{Costs, Graph};
use leaf::order_leaf;
use outlook::Outlook;
use piece::{Level, Piece};
use separator::Separator;

/// Bounds the recursion where separators split off only a little.
const MOST_CUTS: usize = 64;

/// The old node at each new number.
pub fn nested_dissection(
    graph: &Graph,
    weights: &[u32],
    costs: Costs,
    cancel: &Cancel,
) -> Result<Vec<u32>> {
    let whole = Level { graph, weights };
    let dissection =
        Dissection { whole, budget: Budget::new(graph, whole.weight() as f64, costs), cancel };
    let mut order = memory::zeros(graph.len())?;
    if !graph.is_empty() {
        dissection.run(dissection.first_task()?, &mut order)?;
    }
    Ok(order)
}

struct Dissection<'a> {
    whole: Level<'a>,
    budget: Budget,
    cancel: &'a Cancel,
}

enum Task<'a> {
    Leaf { labels: Vec<u32> },
    Cut { piece: Piece<'a>, outlook: Outlook },
}

impl Task<'_> {
    fn len(&self) -> usize {
        match self {
            Self::Leaf { labels } => labels.len(),
            Self::Cut { piece, .. } => piece.labels.len(),
        }
    }
}

impl<'a> Dissection<'a> {
    fn first_task(&self) -> Result<Task<'a>> {
        let Level { graph, weights } = self.whole;
        let labels = tabulate(graph.len(), |node| node)?;
        let outlook = Outlook::of_weight(self.whole.weight() as f64, 0);
        if self.budget.is_leaf(graph.len(), outlook.width) {
            return Ok(Task::Leaf { labels });
        }
        let (graph, weights) = (Cow::Borrowed(graph), Cow::Borrowed(weights));
        let piece = Piece {
            labels,
            graph,
            weights,
            coarse: Vec::new(),
            distances: Vec::new(),
            is_regular: false,
        };
        Ok(Task::Cut { piece, outlook })
    }

    fn run(&self, task: Task, order: &mut [u32]) -> Result<()> {
        self.cancel.check()?;
        let (mut piece, outlook) = match task {
            Task::Leaf { labels } => return order_leaf(self.whole, &labels, order, self.cancel),
            Task::Cut { piece, outlook } => (piece, outlook),
        };
        let separator = cut::cut(&mut piece, outlook, &self.budget, self.cancel)?;
        let Some(mut separator) = separator.filter(Separator::is_useful) else {
            return order_leaf(self.whole, &piece.labels, order, self.cancel);
        };
        let half = |side: u8| self.half(&piece, &separator, side, outlook.below(&separator, side));
        let (left, right) = rayon::join(|| half(0), || half(1));
        let (left, right) = (left?, right?);

        let (left_order, rest) = order.split_at_mut(left.len());
        let (right_order, last) = rest.split_at_mut(right.len());
        separator.nodes.sort_unstable();
        last.copy_from_slice(&gather(&piece.labels, &separator.nodes)?);
        drop((piece, separator));
        let (left, right) =
            rayon::join(|| self.run(left, left_order), || self.run(right, right_order));
        left.and(right)
    }

    fn half(
        &self,
        piece: &Piece,
        separator: &Separator,
        side: u8,
        outlook: Outlook,
    ) -> Result<Task<'a>> {
        let nodes = select(piece.labels.len(), |node| separator.sides[node] == side)?;
        Ok(if outlook.depth == MOST_CUTS || self.budget.is_leaf(nodes.len(), outlook.width) {
            Task::Leaf { labels: gather(&piece.labels, &nodes)? }
        } else {
            Task::Cut { piece: piece.part(&nodes)?, outlook }
        })
    }
}
