//! CSR and BSR matrices, as `scipy.sparse.save_npz` writes them.

use std::fs::File;
use std::io::Read;

use axeb_core::{Scalar, SparseMatrix, require};
use npyz::Order;
use zip::ZipArchive;
use zip::result::ZipError;

use super::array::Array;
use crate::error::{Fault, Result};
use crate::limits::check_declared_shape;
use crate::{AnyMatrix, Matrix};

/// All of a matrix but its values.
struct Structure {
    is_blocked: bool,
    shape: (usize, usize),
    row_starts: Vec<u32>,
    columns: Vec<u32>,
}

pub fn read(file: File) -> Result<AnyMatrix> {
    let mut archive = ZipArchive::new(file).map_err(unreadable)?;
    let structure = Structure::read(&mut archive)?;
    let data = member(&mut archive, "data")?;
    if data.is_complex() {
        structure.with_values(data).map(AnyMatrix::Complex)
    } else {
        structure.with_values(data).map(AnyMatrix::Real)
    }
}

impl Structure {
    fn read(archive: &mut ZipArchive<File>) -> Result<Self> {
        let format = member(archive, "format")?.word()?;
        require!(
            format == "csr" || format == "bsr",
            "the matrix is in {} form, but must be csr or bsr: save `A.tocsr()`",
            format.escape_default()
        );
        let [rows, columns] = *member(archive, "shape")?.indices()? else {
            return Err(Fault::invalid("the sparse array must have 2 dimensions"));
        };
        let shape = (rows as usize, columns as usize);
        let row_starts = member(archive, "indptr")?.indices()?;
        let columns = member(archive, "indices")?.indices()?;
        Ok(Self { is_blocked: format == "bsr", shape, row_starts, columns })
    }

    fn with_values<T: Scalar>(self, data: Array<impl Read>) -> Result<Matrix<T>> {
        let Self { is_blocked, shape, row_starts, columns } = self;
        let (height, width) = match (is_blocked, data.shape().as_slice()) {
            (false, [_]) => (1, 1),
            (true, &[_, height, width]) => (height, width),
            (_, shape) => {
                return Err(Fault::invalid(format!("data of shape {shape:?} do not fit the form")));
            }
        };
        require!(
            height == width,
            "the blocks are {height} x {width}, but must be square: save `A.tocsr()`"
        );
        let values = data.values(Order::C)?;
        check_declared_shape(shape, values.len().max(row_starts.len()))?;
        Ok(Matrix::Sparse(SparseMatrix::from_bsr(shape, height, row_starts, columns, values)?))
    }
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
