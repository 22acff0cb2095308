//! Sparse entries: a row, a column and a value a line, in any order.

use axeb_core::{Scalar, SparseMatrix, Triplet, memory, require};
use rayon::prelude::*;

use super::fields::Fields;
use super::header::{Field, Header, Object, Symmetry};
use super::lines::Lines;
use super::ordered::{from_storage_order, is_in_storage_order};
use crate::error::{Fault, Result};
use crate::limits::borne_out_by;

pub fn read<T: Scalar>(header: &Header, lines: Lines) -> Result<SparseMatrix<T>> {
    let mut entries =
        lines.parse_entries(Some(header.entries), |fields| parse_entry(header, fields))?;
    if header.symmetry != Symmetry::General {
        check_no_entry_is_mirrored(&entries)?;
        add_mirror_images(&mut entries, header.symmetry)?;
    }
    if is_in_storage_order(&entries, header.block_size) {
        return from_storage_order(header, &entries);
    }
    check_block_padding(&entries, header.block_size)?;
    let matrix = SparseMatrix::from_triplets(header.shape, header.block_size, &entries);
    Ok(matrix.map_err(|error| error.counting_from(1))?)
}

#[inline]
fn parse_entry<T: Scalar>(header: &Header, fields: &mut Fields) -> Result<Triplet<T>> {
    let row = parse_index(fields, "the row index", header.shape.0)?;
    let column = match header.object {
        Object::Matrix => parse_index(fields, "the column index", header.shape.1)?,
        Object::Vector => 0,
    };
    let value = if header.field == Field::Pattern { T::ONE } else { fields.value()? };
    fields.finish("the entry that the banner describes")?;
    Ok(Triplet::new(row, column, value))
}

/// Returns the index counted from 0.
#[inline]
fn parse_index(fields: &mut Fields, what: &str, count: usize) -> Result<u32> {
    let index = fields.whole_number(what)?;
    if (1..=count).contains(&index) {
        Ok(index as u32 - 1)
    } else {
        Err(out_of_range(what, index, count))
    }
}

#[cold]
fn out_of_range(what: &str, index: usize, count: usize) -> Fault {
    Fault::invalid(match index {
        0 => {
            format!("{what} is 0: the file seems to count from 0, but Matrix Market counts from 1")
        }
        _ => format!("{what} {index} is out of range: the size line gives {count}"),
    })
}

/// Either triangle may hold an entry, but if both did, mirroring would double it.
fn check_no_entry_is_mirrored<T: Scalar>(entries: &[Triplet<T>]) -> Result<()> {
    if entries.iter().all(|entry| entry.row >= entry.column) {
        return Ok(());
    }
    let lower = entries.iter().filter(|entry| entry.row > entry.column);
    let lower = distinct_places(lower.map(|entry| (entry.row, entry.column)))?;
    let is_mirrored = |entry: &&Triplet<T>| lower.binary_search(&(entry.column, entry.row)).is_ok();
    let Some(entry) = entries.par_iter().find_first(is_mirrored) else { return Ok(()) };
    let (i, j) = (entry.row + 1, entry.column + 1);
    Err(Fault::invalid(format!(
        "entries ({i}, {j}) and ({j}, {i}) are both stored, but the banner's symmetry implies one \
         from the other: store one triangle, or declare the matrix general"
    )))
}

fn add_mirror_images<T: Scalar>(entries: &mut Vec<Triplet<T>>, symmetry: Symmetry) -> Result<()> {
    let stored = entries.len();
    memory::reserve(entries, stored)?;
    for index in 0..stored {
        let Triplet { row, column, value } = entries[index];
        if row != column {
            entries.push(Triplet::new(column, row, symmetry.mirror(value)));
        }
    }
    Ok(())
}

/// A block is stored whole, so a large block size could turn a few entries into gigabytes.
fn check_block_padding<T>(entries: &[Triplet<T>], block_size: usize) -> Result<()> {
    let values_in = |blocks: usize| blocks.saturating_mul(block_size).saturating_mul(block_size);
    let limit = borne_out_by(entries.len());
    if values_in(entries.len()) <= limit {
        return Ok(());
    }
    // The block size divides a size that is not 0, so it fits.
    let size = block_size as u32;
    let blocks = entries.iter().map(|entry| (entry.row / size, entry.column / size));
    let values = values_in(distinct_places(blocks)?.len());
    require!(
        values <= limit,
        "the ISTL_STRUCT block size {size} would pad an entry count of {} to {values} stored \
         values, past the limit of {limit}",
        entries.len()
    );
    Ok(())
}

/// Sorted, with each place once.
fn distinct_places(places: impl Iterator<Item = (u32, u32)>) -> Result<Vec<(u32, u32)>> {
    let mut distinct = Vec::new();
    for place in places {
        if distinct.last() != Some(&place) {
            memory::reserve(&mut distinct, 1)?;
            distinct.push(place);
        }
    }
    distinct.par_sort_unstable();
    distinct.dedup();
    Ok(distinct)
}
