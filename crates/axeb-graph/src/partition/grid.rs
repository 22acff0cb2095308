//! Rectangles of a regular grid.

use axeb_core::{Result, require};

use crate::elimination::arrays::tabulate;
use crate::graph::Graph;

/// Rectangles, for a grid that is numbered line by line. A line ends where consecutive nodes are not
/// neighbours.
pub fn grid(graph: &Graph, parts: usize) -> Result<Vec<u32>> {
    let len = graph.len();
    let begins_line = |&node: &usize| !graph.around(node as u32).contains(&(node as u32 - 1));
    let width = (1..len).find(begins_line).unwrap_or(len).max(1);
    require!(
        len.is_multiple_of(width) && (1..len).filter(begins_line).eq((width..len).step_by(width)),
        "the partition grid needs a regular grid that is numbered line by line, but the lines of this \
         matrix do not all have the {width} rows of the first: use kway"
    );
    let height = len / width;
    let border =
        |&across: &usize| (across > width, (across - 1) * height + (parts / across - 1) * width);
    let across = (1..=parts).filter(|across| parts.is_multiple_of(*across)).min_by_key(border);
    let across = across.unwrap_or(1);
    tabulate(len, |node| {
        let (x, y) = (node as usize % width, node as usize / width);
        (y * (parts / across) / height * across + x * across / width) as u32
    })
}
