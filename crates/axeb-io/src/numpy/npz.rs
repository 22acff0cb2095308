//! Sparse matrices in each form that `scipy.sparse.save_npz` writes.

use std::fs::File;
use std::io::Read;

use axeb_core::{Scalar, SparseMatrix, Triplet, memory, require};
use npyz::Order;
use zip::ZipArchive;
use zip::result::ZipError;

use super::array::Array;
use crate::error::{Fault, Result};
use crate::limits::check_declared_shape;
use crate::{AnyMatrix, Matrix};

type Shape = (usize, usize);

/// Where the values of a matrix stand.
enum Structure {
    /// CSR and BSR.
    Rows { is_blocked: bool, row_starts: Vec<u32>, columns: Vec<u32> },
    /// COO and CSC.
    Entries { rows: Vec<u32>, columns: Vec<u32> },
    /// DIA: `data[k, j]` stands in row `j - offsets[k]` of column `j`.
    Diagonals { offsets: Vec<i128> },
}

pub fn read(file: File) -> Result<AnyMatrix> {
    let mut archive = ZipArchive::new(file).map_err(unreadable)?;
    let format = member(&mut archive, "format")?.word()?;
    let [rows, columns] = *member(&mut archive, "shape")?.indices()? else {
        return Err(Fault::invalid("the sparse array must have 2 dimensions"));
    };
    let shape = (rows as usize, columns as usize);
    let structure = Structure::read(&mut archive, &format, shape)?;
    let data = member(&mut archive, "data")?;
    if data.is_complex() {
        structure.with_values(shape, data).map(Matrix::Sparse).map(AnyMatrix::Complex)
    } else {
        structure.with_values(shape, data).map(Matrix::Sparse).map(AnyMatrix::Real)
    }
}

impl Structure {
    fn read(archive: &mut ZipArchive<File>, format: &str, shape: Shape) -> Result<Self> {
        let mut indices = |name| member(archive, name)?.indices();
        match format {
            "csr" | "bsr" => Ok(Self::Rows {
                is_blocked: format == "bsr",
                row_starts: indices("indptr")?,
                columns: indices("indices")?,
            }),
            "csc" => {
                let rows = indices("indices")?;
                let columns = expand_columns(&indices("indptr")?, shape.1, rows.len())?;
                Ok(Self::Entries { rows, columns })
            }
            "coo" => Ok(Self::Entries { rows: indices("row")?, columns: indices("col")? }),
            "dia" => Ok(Self::Diagonals { offsets: member(archive, "offsets")?.offsets()? }),
            _ => Err(Fault::invalid(format!(
                "the matrix is in {} form, but must be csr, csc, bsr, coo or dia",
                format.escape_default()
            ))),
        }
    }

    fn with_values<T: Scalar>(
        self,
        shape: Shape,
        data: Array<impl Read>,
    ) -> Result<SparseMatrix<T>> {
        let data_shape = data.shape();
        let values = data.values(Order::C)?;
        match (self, data_shape.as_slice()) {
            (Self::Rows { is_blocked: false, row_starts, columns }, [_]) => {
                from_rows(shape, 1, row_starts, columns, values)
            }
            (Self::Rows { is_blocked: true, row_starts, columns }, &[_, height, width]) => {
                require!(
                    height == width,
                    "the blocks are {height} x {width}, but must be square: save `A.tocsr()`"
                );
                from_rows(shape, height, row_starts, columns, values)
            }
            (Self::Entries { rows, columns }, &[len]) => {
                require!(
                    rows.len() == len && columns.len() == len,
                    "there are {len} values, but {} row and {} column indices",
                    rows.len(),
                    columns.len()
                );
                let entry = |k: usize| Triplet::new(rows[k], columns[k], values[k]);
                from_entries(shape, &memory::collect((0..len).map(entry))?)
            }
            (Self::Diagonals { offsets }, &[count, len]) if count == offsets.len() => {
                from_entries(shape, &diagonal_entries(shape, &offsets, len, &values)?)
            }
            _ => Err(Fault::invalid(format!("data of shape {data_shape:?} do not fit the form"))),
        }
    }
}

fn from_rows<T: Scalar>(
    shape: Shape,
    block_size: usize,
    row_starts: Vec<u32>,
    columns: Vec<u32>,
    values: Vec<T>,
) -> Result<SparseMatrix<T>> {
    check_declared_shape(shape, values.len().max(row_starts.len()))?;
    Ok(SparseMatrix::from_bsr(shape, block_size, row_starts, columns, values)?)
}

fn from_entries<T: Scalar>(shape: Shape, entries: &[Triplet<T>]) -> Result<SparseMatrix<T>> {
    check_declared_shape(shape, entries.len())?;
    Ok(SparseMatrix::from_triplets(shape, 1, entries)?)
}

/// The column of each of `len` entries, from the place where each column starts.
fn expand_columns(starts: &[u32], column_count: usize, len: usize) -> Result<Vec<u32>> {
    require!(
        starts.len() == column_count + 1,
        "{column_count} columns need {} column starts, not {}",
        column_count + 1,
        starts.len()
    );
    require!(
        starts[0] == 0 && starts.is_sorted() && starts[column_count] as usize == len,
        "the column starts must rise from 0 to the number of entries, {len}"
    );
    let mut columns: Vec<u32> = memory::zeros(len)?;
    for (column, ends) in starts.windows(2).enumerate() {
        columns[ends[0] as usize..ends[1] as usize].fill(column as u32);
    }
    Ok(columns)
}

/// Diagonals of `len` values each. Zeros and what lies outside the matrix are padding.
fn diagonal_entries<T: Scalar>(
    shape: Shape,
    offsets: &[i128],
    len: usize,
    values: &[T],
) -> Result<Vec<Triplet<T>>> {
    let mut entries = Vec::new();
    for (place, &value) in values.iter().enumerate() {
        let column = place % len;
        let row = column as i128 - offsets[place / len];
        if value != T::ZERO && column < shape.1 && (0..shape.0 as i128).contains(&row) {
            memory::reserve(&mut entries, 1)?;
            entries.push(Triplet::new(row as u32, column as u32, value));
        }
    }
    Ok(entries)
}

fn member<'a>(archive: &'a mut ZipArchive<File>, name: &str) -> Result<Array<impl Read + use<'a>>> {
    match archive.by_name(&format!("{name}.npy")) {
        Ok(member) => Array::open(member),
        Err(ZipError::FileNotFound) => Err(Fault::invalid(format!(
            "the archive has no {name}.npy, so it is not from `scipy.sparse.save_npz`; \
             save a dense array with `numpy.save`"
        ))),
        Err(error) => Err(unreadable(error)),
    }
}

fn unreadable(error: ZipError) -> Fault {
    match error {
        ZipError::Io(error) => error.into(),
        error => Fault::invalid(format!("the archive cannot be read: {error}")),
    }
}
