//! Deals the rows of a whole matrix out, by their labels.

use std::ops::Range;
use std::sync::Arc;

use axeb_core::{Pattern, Result, memory};
use axeb_graph::ordering::places_in;

/// The rows in the order of their labels.
pub struct Deal<'a> {
    labels: &'a [u32],
    /// Those of one label ascend.
    pub order: Vec<u32>,
}

/// One rank's rows, in the numbering of a [`Deal`].
pub struct Hand {
    /// Their places in that order.
    pub rows: Range<usize>,
    /// Their pattern.
    pub pattern: Arc<Pattern>,
    /// The block of the whole matrix for each of its own.
    pub blocks: Vec<u32>,
    /// Their labels.
    pub labels: Vec<u32>,
}

impl<'a> Deal<'a> {
    /// For the label of each block row.
    pub fn new(labels: &'a [u32]) -> Result<Self> {
        let mut order = memory::collect(0..labels.len() as u32)?;
        order.sort_by_key(|&row| labels[row as usize]);
        Ok(Self { labels, order })
    }

    /// Each label that there is, and its rows.
    pub fn parts(&self) -> impl Iterator<Item = (u32, &[u32])> {
        let label = |row: &u32| self.labels[*row as usize];
        self.order
            .chunk_by(move |a, b| label(a) == label(b))
            .map(move |rows| (label(&rows[0]), rows))
    }

    /// The hand of each of so many ranks, which get about as many parts each.
    pub fn hands(
        &self,
        whole: &Pattern,
        ranks: usize,
    ) -> Result<impl Iterator<Item = Result<Hand>>> {
        let (places, mut starts) = (places_in(&self.order)?, vec![0]);
        self.parts().for_each(|(_, rows)| starts.push(starts[starts.len() - 1] + rows.len()));
        let start_of = move |rank: usize| starts[(rank * (starts.len() - 1)).div_ceil(ranks)];
        Ok((0..ranks)
            .map(move |rank| self.hand(whole, &places, start_of(rank)..start_of(rank + 1))))
    }

    fn hand(&self, whole: &Pattern, places: &[u32], rows: Range<usize>) -> Result<Hand> {
        let (own, mut entries) = (&self.order[rows.clone()], Vec::<(u32, u32)>::new());
        let mut starts = memory::zeros(own.len() + 1)?;
        memory::reserve(&mut entries, own.iter().map(|&row| whole.row(row as usize).len()).sum())?;
        for (end, &row) in starts[1..].iter_mut().zip(own) {
            let (first, blocks) = (entries.len(), whole.entries(row as usize));
            entries.extend(
                blocks.map(|block| (places[whole.columns()[block] as usize], block as u32)),
            );
            entries[first..].sort_unstable();
            *end = entries.len() as u32;
        }
        let columns = memory::collect(entries.iter().map(|entry| entry.0))?;
        Ok(Hand {
            rows,
            pattern: Arc::new(Pattern::from_sorted_rows(places.len(), starts, columns)?),
            blocks: memory::collect(entries.iter().map(|entry| entry.1))?,
            labels: memory::collect(own.iter().map(|&row| self.labels[row as usize]))?,
        })
    }
}

/// Some blocks of `width` items each.
pub fn pick<T: Copy>(items: &[T], blocks: &[u32], width: usize) -> Result<Vec<T>> {
    let mut picked = Vec::new();
    memory::reserve(&mut picked, blocks.len() * width)?;
    picked.extend(blocks.iter().flat_map(|&block| &items[block as usize * width..][..width]));
    Ok(picked)
}

/// The inverse of [`pick`].
pub fn place<T: Copy>(picked: &[T], blocks: &[u32], width: usize, items: &mut [T]) {
    for (own, &block) in picked.chunks(width).zip(blocks) {
        items[block as usize * width..][..width].copy_from_slice(own);
    }
}
