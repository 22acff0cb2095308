//! The undirected graph of a square pattern.

use std::ops::Range;

use axeb_core::{Pattern, Result, memory};
use bytemuck::Pod;
use rayon::prelude::*;

/// The nodes that one task takes in a parallel pass.
pub(crate) const CHUNK: usize = 4096;

/// A list of neighbours for each node.
pub struct Graph<Link = u32> {
    /// Where each list starts and ends in `links`. There may be gaps between lists.
    spans: Vec<[u32; 2]>,
    links: Vec<Link>,
}

impl Graph {
    /// For each row, the other rows that it refers to or that refer to it, in ascending order.
    pub fn of(pattern: &Pattern) -> Result<Self> {
        let mirrors = if is_symmetric(pattern) { Vec::new() } else { missing_mirrors(pattern)? };
        let mirrors_before = |row: usize| mirrors.partition_point(|&[of, _]| (of as usize) < row);
        let links_before = |row: usize| pattern.row_starts()[row] as usize + mirrors_before(row);
        let room = |rows: Range<usize>| links_before(rows.end) - links_before(rows.start);
        Self::build(pattern.rows(), room, |rows, lists| {
            let mut mirrors = mirrors[mirrors_before(rows.start)..].iter().peekable();
            for row in rows {
                for &column in pattern.row(row) {
                    lists.push_if(column as usize != row, column);
                }
                while let Some(&[_, other]) = mirrors.next_if(|&&[of, _]| of as usize == row) {
                    lists.push(other);
                }
                // A stable sort merges the two sorted halves in one pass.
                lists.open_list().sort();
                lists.end_list();
            }
            Ok(())
        })
    }
}

impl<Link: Pod + Send + Sync> Graph<Link> {
    /// The number of nodes.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no nodes.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The neighbours of a node.
    #[inline]
    pub fn around(&self, node: u32) -> &[Link] {
        let [start, end] = self.spans[node as usize];
        &self.links[start as usize..end as usize]
    }

    #[inline]
    pub(crate) fn degree(&self, node: u32) -> usize {
        let [start, end] = self.spans[node as usize];
        (end - start) as usize
    }

    /// The sum of the degrees of some nodes.
    pub(crate) fn degrees(&self, nodes: &[u32]) -> usize {
        nodes.iter().map(|&node| self.degree(node)).sum()
    }

    /// The sum of all degrees: twice the number of edges.
    pub(crate) fn link_count(&self) -> usize {
        self.spans.iter().map(|[start, end]| (end - start) as usize).sum()
    }

    /// Builds chunks of nodes in parallel. `fill` writes the lists of a chunk in turn, and offers
    /// at most `room` links to them.
    pub(crate) fn build(
        len: usize,
        room: impl Fn(Range<usize>) -> usize + Sync,
        fill: impl Fn(Range<usize>, &mut Lists<Link>) -> Result<()> + Sync,
    ) -> Result<Self> {
        let nodes_of = |chunk: usize| chunk * CHUNK..len.min((chunk + 1) * CHUNK);
        let rooms: Vec<usize> =
            (0..len.div_ceil(CHUNK)).into_par_iter().map(|chunk| room(nodes_of(chunk))).collect();
        let mut graph =
            Self { spans: memory::zeros(len)?, links: memory::zeros(rooms.iter().sum())? };

        let (mut rest, mut offset) = (&mut graph.links[..], 0);
        let mut chunks = Vec::new();
        for (spans, room) in graph.spans.chunks_mut(CHUNK).zip(rooms) {
            let links;
            (links, rest) = rest.split_at_mut(room);
            chunks.push(Lists { spans, links, offset, ended: 0, start: 0, end: 0 });
            offset += room;
        }
        chunks
            .into_par_iter()
            .enumerate()
            .try_for_each(|(chunk, mut lists)| fill(nodes_of(chunk), &mut lists))?;
        Ok(graph)
    }
}

/// The lists of one chunk of a graph, as they are written.
pub(crate) struct Lists<'a, Link> {
    spans: &'a mut [[u32; 2]],
    links: &'a mut [Link],
    /// Where `links` lies among those of the whole graph.
    offset: usize,
    ended: usize,
    /// The bounds of the open list in `links`.
    start: usize,
    end: usize,
}

impl<Link> Lists<'_, Link> {
    #[inline]
    pub fn push(&mut self, link: Link) {
        self.push_if(true, link);
    }

    /// A conditional push without a branch.
    #[inline]
    pub fn push_if(&mut self, is_kept: bool, link: Link) {
        self.links[self.end] = link;
        self.end += usize::from(is_kept);
    }

    #[inline]
    pub fn open_list(&mut self) -> &mut [Link] {
        &mut self.links[self.start..self.end]
    }

    #[inline]
    pub fn end_list(&mut self) {
        self.spans[self.ended] = [self.start, self.end].map(|at| (self.offset + at) as u32);
        (self.ended, self.start) = (self.ended + 1, self.end);
    }
}

fn has_entry(pattern: &Pattern, row: u32, column: usize) -> bool {
    pattern.row(row as usize).binary_search(&(column as u32)).is_ok()
}

/// If every entry above the diagonal has its mirror image, and there are as many below, so do they.
fn is_symmetric(pattern: &Pattern) -> bool {
    let excess_above = |row: usize| {
        let columns = pattern.row(row);
        let below = columns.partition_point(|&column| (column as usize) < row);
        let above = &columns[columns.partition_point(|&column| column as usize <= row)..];
        let is_mirrored = above.iter().all(|&column| has_entry(pattern, column, row));
        is_mirrored.then_some(above.len() as i64 - below as i64)
    };
    let rows = (0..pattern.rows()).into_par_iter().with_min_len(CHUNK);
    rows.map(excess_above).sum::<Option<i64>>() == Some(0)
}

/// The row and column of each entry that a pattern lacks to be symmetric, sorted.
fn missing_mirrors(pattern: &Pattern) -> Result<Vec<[u32; 2]>> {
    let starts = pattern.row_starts();
    let room = |rows: Range<usize>| (starts[rows.end] - starts[rows.start]) as usize;
    let unmirrored = Graph::build(pattern.rows(), room, |rows, lists| {
        for row in rows {
            for &column in pattern.row(row) {
                lists.push_if(!has_entry(pattern, column, row), column);
            }
            lists.end_list();
        }
        Ok(())
    })?;
    let mut mirrors = Vec::new();
    memory::reserve(&mut mirrors, unmirrored.link_count())?;
    for row in 0..pattern.rows() as u32 {
        mirrors.extend(unmirrored.around(row).iter().map(|&column| [column, row]));
    }
    mirrors.par_sort_unstable_by_key(|&[row, column]| u64::from(row) << 32 | u64::from(column));
    Ok(mirrors)
}
