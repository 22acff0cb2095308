//! Orders of the rows for incomplete factorisations. Each lists the old row at every new number.

use axeb_core::{Pattern, Result, memory, require};

pub use crate::elimination::arrays::places_in;
use crate::graph::Graph;

/// Rows by colour, where no two neighbours share one. A sweep then has a level for each colour.
///
/// Each row in turn takes the lowest colour that is free, which gives red and black on a grid.
pub fn multicolor(pattern: &Pattern) -> Result<Vec<u32>> {
    let graph = Graph::of(pattern)?;
    let mut colors: Vec<u32> = memory::zeros(graph.len())?;
    // For each colour, the last row that found it among its neighbours.
    let mut barred_for: Vec<u32> = Vec::new();
    for row in 0..graph.len() as u32 {
        for &earlier in graph.around(row).iter().take_while(|&&other| other < row) {
            barred_for[colors[earlier as usize] as usize] = row;
        }
        let free = barred_for.iter().position(|&barred| barred != row);
        colors[row as usize] = free.unwrap_or(barred_for.len()) as u32;
        if free.is_none() {
            barred_for.push(row);
        }
    }

    let mut cursors = vec![0; barred_for.len()];
    colors.iter().for_each(|&color| cursors[color as usize] += 1);
    let mut order = memory::zeros(crate::counts_to_starts(&mut cursors))?;
    for (row, &color) in colors.iter().enumerate() {
        order[cursors[color as usize] as usize] = row as u32;
        cursors[color as usize] += 1;
    }
    Ok(order)
}

/// The most searches for a better row to start a connected piece from.
const MOST_SEARCHES: usize = 8;

/// Reverse Cuthill-McKee, which keeps neighbours close: breadth first from a far end of each
/// connected piece, the rows with fewest neighbours first, and then all reversed.
pub fn reverse_cuthill_mckee(pattern: &Pattern) -> Result<Vec<u32>> {
    let graph = Graph::of(pattern)?;
    let mut search = Search { is_seen: memory::zeros(graph.len())?, order: Vec::new(), graph };
    memory::reserve(&mut search.order, pattern.rows())?;
    for row in 0..pattern.rows() {
        if search.is_seen[row] {
            continue;
        }
        let first = search.order.len();
        let (mut depth, mut far_end) = search.spread_from(row as u32);
        for _ in 1..MOST_SEARCHES {
            search.forget_from(first);
            let previous_depth = depth;
            (depth, far_end) = search.spread_from(far_end);
            if depth == previous_depth {
                break;
            }
        }
    }
    search.order.reverse();
    Ok(search.order)
}

struct Search {
    graph: Graph,
    is_seen: Vec<bool>,
    order: Vec<u32>,
}

impl Search {
    /// Appends the piece that holds `root`. Returns the number of fronts, and the row of the last
    /// one that has fewest neighbours.
    fn spread_from(&mut self, root: u32) -> (usize, u32) {
        let Self { graph, is_seen, order } = self;
        let degree = |&row: &u32| (graph.around(row).len(), row);
        let (mut front, mut depth) = (order.len()..order.len() + 1, 1);
        is_seen[root as usize] = true;
        order.push(root);
        loop {
            for place in front.clone() {
                let first_new = order.len();
                for &other in graph.around(order[place]) {
                    if !std::mem::replace(&mut is_seen[other as usize], true) {
                        order.push(other);
                    }
                }
                order[first_new..].sort_unstable_by_key(degree);
            }
            if order.len() == front.end {
                return (depth, order[front].iter().copied().min_by_key(degree).unwrap_or(root));
            }
            (front, depth) = (front.end..order.len(), depth + 1);
        }
    }

    fn forget_from(&mut self, first: usize) {
        self.order.drain(first..).for_each(|row| self.is_seen[row as usize] = false);
    }
}

/// A square pattern with its rows and its columns in a new order.
pub fn permuted(pattern: &Pattern, order: &[u32]) -> Result<Pattern> {
    let places = places_in(order)?;
    let (mut row_starts, mut columns) = (memory::zeros::<u32>(order.len() + 1)?, Vec::new());
    memory::reserve(&mut columns, pattern.columns().len())?;
    for (new_row, &row) in order.iter().enumerate() {
        let start = columns.len();
        columns.extend(pattern.row(row as usize).iter().map(|&column| places[column as usize]));
        columns[start..].sort_unstable();
        row_starts[new_row + 1] = columns.len() as u32;
    }
    Pattern::from_sorted_rows(order.len(), row_starts, columns)
}

/// An error unless each of `0..rows` is there once.
pub fn check_permutation(permutation: &[u32], rows: usize) -> Result<()> {
    let len = permutation.len();
    require!(len == rows, "the permutation has {len} entries, but the matrix has {rows} rows");
    let mut is_seen: Vec<bool> = memory::zeros(rows)?;
    for index in permutation.iter().map(|&index| index as usize) {
        require!(
            index < rows,
            "the permutation holds {index}, but must count from 0 to {}",
            rows - 1
        );
        require!(!is_seen[index], "the permutation holds {index} twice");
        is_seen[index] = true;
    }
    Ok(())
}
