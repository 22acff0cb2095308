//! The undirected graph of a square pattern.

use std::num::Wrapping;
use std::ops::Range;

use axeb_core::{Pattern, Result, memory};
use axeb_kernels::scalar::split_mix;
use bytemuck::Pod;
use rayon::prelude::*;

/// The nodes that one task takes in a parallel pass.
pub(crate) const CHUNK: usize = 4096;

/// Fewer links are not worth another thread.
const SHARE_LINKS: usize = 1 << 13;

/// A list of neighbours for each node.
#[derive(Clone, Debug)]
pub struct Graph<Link = u32> {
    /// Where each list starts and ends in `links`. There may be gaps between lists.
    spans: Vec<[u32; 2]>,
    links: Vec<Link>,
}

impl Graph {
    /// For each row, the other rows that it refers to or that refer to it, in ascending order.
    pub fn of(pattern: &Pattern) -> Result<Self> {
        let mirrors = (!is_symmetric(pattern)).then(|| missing_mirrors(pattern)).transpose()?;
        let missing =
            |row: usize| mirrors.as_ref().map_or(&[][..], |mirrors| mirrors.around(row as u32));
        let room = |rows: Range<usize>| {
            let own = (pattern.row_starts()[rows.end] - pattern.row_starts()[rows.start]) as usize;
            own + if mirrors.is_some() { rows.map(|row| missing(row).len()).sum() } else { 0 }
        };
        Self::build(pattern.rows(), room, |rows, lists| {
            for row in rows {
                let all = pattern.row(row).iter().chain(missing(row)).copied();
                let list = lists.push_list(all, |other| other as usize != row);
                if !missing(row).is_empty() {
                    // A stable sort merges the two sorted halves in one pass.
                    list.sort();
                }
            }
            Ok(())
        })
    }

    /// The graph with a link from the first node of each pair to the second, by counting sort.
    pub(crate) fn from_links(len: usize, pairs: &[[u32; 2]]) -> Result<Self> {
        let mut starts: Vec<u32> = memory::zeros(len)?;
        pairs.iter().for_each(|&[from, _]| starts[from as usize] += 1);
        let mut links = memory::zeros(crate::counts_to_starts(&mut starts))?;
        let mut spans = memory::collect(starts.iter().map(|&start| [start; 2]))?;
        for &[from, to] in pairs {
            let [_, end] = &mut spans[from as usize];
            links[*end as usize] = to;
            *end += 1;
        }
        Ok(Self { spans, links })
    }

    /// Brings the lists of some nodes into the cache, with all the misses in flight at once.
    #[inline]
    pub(crate) fn fetch(&self, nodes: &[u32]) {
        let first_link = |&node: &u32| self.links.get(self.spans[node as usize][0] as usize);
        std::hint::black_box(nodes.iter().filter_map(first_link).fold(0, |all, link| all ^ link));
    }

    /// The graph on some of the nodes. `numbers` has the place of each in `nodes`, and
    /// `u32::MAX` for the others.
    pub(crate) fn induced(&self, nodes: &[u32], numbers: &[u32]) -> Result<Self> {
        let room = |chunk: Range<usize>| self.degrees(&nodes[chunk]);
        Self::build(nodes.len(), room, |chunk, lists| {
            for &node in &nodes[chunk] {
                let others = self.around(node).iter().map(|&other| numbers[other as usize]);
                lists.push_list(others, |number| number != u32::MAX);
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
        let chunk_len = (len / 32).clamp(CHUNK / 4, CHUNK);
        let nodes_of = |chunk: usize| chunk * chunk_len..len.min((chunk + 1) * chunk_len);
        let rooms: Vec<usize> = (0..len.div_ceil(chunk_len))
            .into_par_iter()
            .with_min_len(CHUNK / chunk_len)
            .map(|chunk| room(nodes_of(chunk)))
            .collect();
        let mut graph =
            Self { spans: memory::zeros(len)?, links: memory::zeros(rooms.iter().sum())? };

        let (mut rest, mut offset) = (&mut graph.links[..], 0);
        let mut chunks = Vec::new();
        for (spans, room) in graph.spans.chunks_mut(chunk_len).zip(rooms) {
            let links;
            (links, rest) = rest.split_at_mut(room);
            chunks.push(Lists { spans, links, offset, ended: 0, used: 0 });
            offset += room;
        }
        let share = SHARE_LINKS * chunks.len() / offset.max(1);
        chunks
            .into_par_iter()
            .with_min_len(share)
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
    used: usize,
}

impl<Link: Copy> Lists<'_, Link> {
    /// Writes the next list, of the links that pass a test. It does not branch on the test.
    #[inline]
    pub fn push_list(
        &mut self,
        links: impl Iterator<Item = Link>,
        is_kept: impl Fn(Link) -> bool,
    ) -> &mut [Link] {
        let room = self.room();
        let len = links.fold(0, |len, link| {
            room[len] = link;
            len + usize::from(is_kept(link))
        });
        self.end_list(len)
    }

    /// Where the next list goes.
    #[inline]
    pub fn room(&mut self) -> &mut [Link] {
        &mut self.links[self.used..]
    }

    /// Ends a list that was written to the room.
    #[inline]
    pub fn end_list(&mut self, len: usize) -> &mut [Link] {
        let (start, end) = (self.used, self.used + len);
        self.spans[self.ended] = [start, end].map(|at| (self.offset + at) as u32);
        (self.ended, self.used) = (self.ended + 1, end);
        &mut self.links[start..end]
    }
}

fn has_entry(pattern: &Pattern, row: u32, column: usize) -> bool {
    pattern.row(row as usize).binary_search(&(column as u32)).is_ok()
}

/// Compares 64-bit hashes of the two triangles, which needs no access out of order.
fn is_symmetric(pattern: &Pattern) -> bool {
    let excess_above = |row: usize| {
        let signed_hash = |&column: &u32| {
            let (row, column) = (row as u64, u64::from(column));
            let hash = split_mix(row.min(column) << 32 | row.max(column), 0);
            Wrapping(hash) * Wrapping(column.cmp(&row) as u64)
        };
        pattern.row(row).iter().map(signed_hash).sum::<Wrapping<u64>>()
    };
    let rows = (0..pattern.rows()).into_par_iter().with_min_len(CHUNK);
    rows.map(excess_above).sum::<Wrapping<u64>>() == Wrapping(0)
}

/// The columns that each row lacks for the pattern to be symmetric, in ascending order.
fn missing_mirrors(pattern: &Pattern) -> Result<Graph> {
    let starts = pattern.row_starts();
    let room = |rows: Range<usize>| (starts[rows.end] - starts[rows.start]) as usize;
    let unmirrored = Graph::build(pattern.rows(), room, |rows, lists| {
        for row in rows {
            let columns = pattern.row(row).iter().copied();
            lists.push_list(columns, |column| !has_entry(pattern, column, row));
        }
        Ok(())
    })?;
    let mut mirrors = Vec::new();
    memory::reserve(&mut mirrors, unmirrored.link_count())?;
    for row in 0..pattern.rows() as u32 {
        mirrors.extend(unmirrored.around(row).iter().map(|&column| [column, row]));
    }
    Graph::from_links(pattern.rows(), &mirrors)
}
