//! Brings values from the caller's order into that of a sorted pattern with row-major blocks.

use axeb::{Buffer, Pattern, Scalar};
use axeb_comm::{Gather, Lists, Terms};
use axeb_core::{Result, memory, require};

use crate::Array;

pub(crate) enum ValueOrder {
    Same,
    Other {
        /// Where each of the caller's values goes, among `len`.
        targets: Vec<u32>,
        len: usize,
        /// The inverse of `targets`, once values have come on a device.
        sources: Option<Box<Gather>>,
    },
}

/// The caller's blocks, counted from 0. They may be unsorted, and repeat.
pub(crate) struct ListedBlocks<'a> {
    pub starts: &'a [u32],
    pub columns: &'a [u32],
    pub size: usize,
    /// Whether each is stored column by column.
    pub is_transposed: bool,
}

/// Values in the pattern's order.
pub(crate) enum Arranged<'a, T> {
    Borrowed(&'a [T]),
    Host(Vec<T>),
    Device(Buffer<T>),
}

impl<T: Scalar> Arranged<'_, T> {
    pub fn into_vec(self, given: &Array) -> Result<Vec<T>> {
        match self {
            Self::Borrowed(_) => given.to_vec(),
            Self::Host(values) => Ok(values),
            Self::Device(values) => values.to_vec(),
        }
    }
}

impl ValueOrder {
    /// For the caller's blocks, whose entries all lie in `pattern`, with its blocks of `size` rows.
    pub fn new(given: &ListedBlocks, pattern: &Pattern, size: usize) -> Result<Self> {
        let &ListedBlocks { starts, columns, size: own, is_transposed } = given;
        let count = columns.len() * own.pow(2);
        let len = pattern.columns().len().saturating_mul(size.pow(2));
        require!(
            count.max(len) <= u32::MAX as usize,
            "values that are not in order are limited to {}, not {}",
            u32::MAX,
            count.max(len)
        );
        let target = |row: usize, column: usize| {
            let (block_row, block_column) = (row / size, (column / size) as u32);
            let block = pattern.entries(block_row).start
                + pattern.row(block_row).partition_point(|&other| other < block_column);
            (block * size + row % size) * size + column % size
        };
        let offsets = memory::collect((0..own.pow(2)).map(|place| match is_transposed {
            true => (place % own, place / own),
            false => (place / own, place % own),
        }))?;
        let mut targets = Vec::new();
        memory::reserve(&mut targets, count)?;
        for (block_row, ends) in starts.windows(2).enumerate() {
            for &block_column in &columns[ends[0] as usize..ends[1] as usize] {
                let (row, column) = (block_row * own, block_column as usize * own);
                let first = target(row, column);
                targets.extend(offsets.iter().map(|&(down, across)| match size % own {
                    0 => (first + down * size + across) as u32,
                    _ => target(row + down, column + across) as u32,
                }));
            }
        }
        Ok(Self::Other { targets, len, sources: None })
    }

    /// Values on a device stay there.
    pub fn arrange<'a, T: Scalar>(&mut self, given: &'a Array) -> Result<Arranged<'a, T>> {
        let buffer = given.buffer()?;
        let Self::Other { targets, len, sources } = self else {
            return Ok(buffer.map_or_else(|| Arranged::Borrowed(given.slice()), Arranged::Device));
        };
        let Some(buffer) = buffer else {
            return summed(given.slice(), targets, *len).map(Arranged::Host);
        };
        let device = buffer.device();
        let sources = match sources {
            Some(sources) if sources.device() == device => sources,
            _ => sources.insert(Box::new(Gather::new(device, inverse(targets, *len)?)?)),
        };
        let mut values = device.scratch(*len)?;
        sources.run(Terms::of(&buffer, 1), &mut values)?;
        Ok(Arranged::Device(values))
    }
}

/// For each of `len` values, the caller's that add up to it.
fn inverse(targets: &[u32], len: usize) -> Result<Lists> {
    let lists = Lists::grouping(len, targets.iter().copied().zip(0..))?;
    let is_one_each = lists.starts.iter().copied().eq(0..=len as u32);
    Ok(if is_one_each { Lists::picking(lists.sources) } else { lists })
}

fn summed<T: Scalar>(given: &[T], targets: &[u32], len: usize) -> Result<Vec<T>> {
    let mut values: Vec<T> = memory::zeros(len)?;
    for (&target, &value) in targets.iter().zip(given) {
        values[target as usize] = values[target as usize] + value;
    }
    Ok(values)
}
