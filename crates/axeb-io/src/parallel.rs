//! Large arrays, filled by all threads.

use axeb_core::{Result, memory};
use bytemuck::Pod;
use rayon::prelude::*;

/// `item(0), ..., item(len - 1)`.
pub fn tabulate<T: Pod + Send>(len: usize, item: impl Fn(usize) -> T + Sync) -> Result<Vec<T>> {
    let mut items = memory::zeros(len)?;
    items.par_iter_mut().enumerate().for_each(|(index, out)| *out = item(index));
    Ok(items)
}
