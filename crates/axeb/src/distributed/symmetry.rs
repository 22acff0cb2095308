//! Whether a matrix whose rows are shared among ranks is Hermitian.

use axeb_comm::Shares;
use axeb_core::memory;
use axeb_kernels::sliced::{asymmetry_tolerance, exceeds_rounding, mirror_hash};
use rayon::prelude::*;

use crate::{Cause, Communicator, Scalar, SparseMatrix};

const TASK_ROWS: usize = 4096;

/// `first` is the global number of the first scalar row.
pub(super) fn has_positive_diagonal<T: Scalar>(rows: &SparseMatrix<T>, first: usize) -> bool {
    (0..rows.rows()).all(|row| rows.get(row, first + row).is_some_and(|entry| entry.re() > 0.0))
}

/// The row and the column of an entry that is not the conjugate of its mirror image. All ranks call it,
/// and are given the same.
pub(super) fn find_asymmetry<T: Scalar>(
    ranks: &Communicator,
    rows: &SparseMatrix<T>,
    shares: &Shares,
) -> Result<Option<[usize; 2]>, Cause> {
    let (size, first) = (rows.block_size(), shares.own().start * rows.block_size());
    let own = first..first + rows.rows();
    if ranks.join(vec![hash(rows, first)], |_, a, b| a.wrapping_add(b))? == [0] {
        return Ok(None);
    }
    let root = |row: usize| rows.get(row - first, row).map_or(0.0, T::abs).sqrt();
    // The entry is in another row, whose diagonal entry has this root.
    let differs = |[row, column]: [usize; 2], value: T, other_root: f64| {
        let image = rows.get(column - first, row).unwrap_or(T::ZERO);
        exceeds_rounding([value, image], (true, asymmetry_tolerance::<T>()), || {
            other_root * root(column)
        })
    };
    let mut entries = own
        .clone()
        .flat_map(|row| rows.row(row - first).map(move |(column, value)| ([row, column], value)));
    let (mut outgoing, mut found) = (vec![Vec::<f64>::new(); ranks.size()], None);
    for (place @ [row, column], value) in &mut entries {
        if !own.contains(&column) {
            let message = &mut outgoing[shares.owner(column / size)];
            memory::reserve(message, 5)?;
            message.extend([row as f64, column as f64, value.re(), value.im(), root(row)]);
        } else if differs(place, value, root(row)) {
            found = Some(place);
            break;
        }
    }
    for &[row, column, re, im, root] in
        ranks.deal(outgoing)?.iter().flat_map(|message| message.as_chunks().0)
    {
        let place = [row as usize, column as usize];
        found = found.or(differs(place, T::from_parts(re, im), root).then_some(place));
    }
    Ok(ranks.concatenate(Vec::from_iter(found))?.into_iter().min())
}

/// Those of all ranks cancel if it is Hermitian bit for bit.
fn hash<T: Scalar>(rows: &SparseMatrix<T>, first: usize) -> u64 {
    let of_row = |row: usize| {
        let mut total = 0u64;
        rows.for_each_in_row(row, |column, value| {
            let (sign, hash) = mirror_hash([first + row, column], value, true);
            total = total.wrapping_add(hash.wrapping_mul(sign as u64));
        });
        total
    };
    (0..rows.rows())
        .into_par_iter()
        .with_min_len(TASK_ROWS)
        .map(of_row)
        .reduce(|| 0, u64::wrapping_add)
}
