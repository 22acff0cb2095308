//! Dense entries: one value a line, column by column.

use axeb_core::{DenseMatrix, Scalar, memory};

use super::fields::Fields;
use super::header::{Header, Symmetry};
use super::lines::Lines;
use crate::error::Result;

pub fn read<T: Scalar>(header: &Header, lines: Lines) -> Result<DenseMatrix<T>> {
    let (rows, columns) = header.shape;
    let mut values = lines.parse_entries(Some(header.entries), parse_value)?;
    if header.symmetry != Symmetry::General {
        values = unpack_lower_triangle(&values, rows, header.symmetry)?;
    }
    Ok(DenseMatrix::new(rows, columns, values)?)
}

pub fn read_plain_column(lines: Lines) -> Result<DenseMatrix<f64>> {
    lines.parse_entries(None, parse_value).map(DenseMatrix::from_column)
}

fn parse_value<T: Scalar>(fields: &mut Fields) -> Result<T> {
    let value = fields.value()?;
    fields.finish("the value: each takes a line of its own")?;
    Ok(value)
}

/// A skew-symmetric array leaves out its diagonal.
fn unpack_lower_triangle<T: Scalar>(packed: &[T], n: usize, symmetry: Symmetry) -> Result<Vec<T>> {
    let gap = usize::from(symmetry == Symmetry::Skew);
    let places = (0..n).flat_map(|column| (column + gap..n).map(move |row| (row, column)));
    let mut values = memory::zeros(n.saturating_mul(n))?;
    for ((row, column), &value) in places.zip(packed) {
        // The mirror image goes first, so that the diagonal ends up as it is stored.
        values[row * n + column] = symmetry.mirror(value);
        values[column * n + row] = value;
    }
    Ok(values)
}
