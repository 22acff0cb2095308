//! Matrix Market text, and plain columns of numbers.

mod array;
mod coordinate;
mod fields;
mod header;
mod lines;
mod ordered;
mod write;

use std::io::Read;

use axeb_core::Scalar;

use self::header::{Field, Header, Layout};
use self::lines::Lines;
pub use self::write::{write_dense, write_sparse};
use crate::error::Result;
use crate::{AnyMatrix, Matrix};

pub fn read(bytes: impl Read + Send) -> Result<AnyMatrix> {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    let mut text = decoder.utf8_passthru(true).strip_bom(true).build(bytes);
    let mut lines = Lines::new(&mut text);
    match Header::read(&mut lines)? {
        None => Ok(AnyMatrix::Real(Matrix::Dense(array::read_plain_column(lines)?))),
        Some(header) if header.field == Field::Complex => {
            read_entries(&header, lines).map(AnyMatrix::Complex)
        }
        Some(header) => read_entries(&header, lines).map(AnyMatrix::Real),
    }
}

fn read_entries<T: Scalar>(header: &Header, lines: Lines) -> Result<Matrix<T>> {
    match header.layout {
        Layout::Coordinate => coordinate::read(header, lines).map(Matrix::Sparse),
        Layout::Array => array::read(header, lines).map(Matrix::Dense),
    }
}
