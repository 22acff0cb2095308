//! Host allocations that fail with an error, not an abort.

use bytemuck::Zeroable;

use crate::{Error, Result};

fn refused<T>(len: usize) -> Error {
    Error::OutOfHostMemory { bytes: len.saturating_mul(size_of::<T>()) }
}

/// `len` zeros. Pages are not touched until they are used.
pub fn zeros<T: Zeroable>(len: usize) -> Result<Vec<T>> {
    bytemuck::allocation::try_zeroed_vec(len).map_err(|()| refused::<T>(len))
}

/// Makes room for `more` elements, growing geometrically.
pub fn reserve<T>(vector: &mut Vec<T>, more: usize) -> Result<()> {
    vector.try_reserve(more).map_err(|_| refused::<T>(more))
}

/// Collects an iterator of known length.
pub fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>> {
    let mut vector = Vec::new();
    reserve(&mut vector, items.len())?;
    vector.extend(items);
    Ok(vector)
}
