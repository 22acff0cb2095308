//! Dense matrices and vectors in `.npy` files.

use std::io::{self, Read, Write};

use axeb_core::{C32, C64, DenseMatrix, Scalar};
use npyz::{AutoSerialize, Order, WriteOptions, WriterBuilder};

use super::array::Array;
use crate::error::{Fault, Result};
use crate::limits::check_declared_shape;
use crate::matrix::check_finite;
use crate::{AnyMatrix, Matrix};

pub fn read(source: impl Read) -> Result<AnyMatrix> {
    let array = Array::open(source)?;
    if array.is_complex() {
        read_dense(array).map(AnyMatrix::Complex)
    } else {
        read_dense(array).map(AnyMatrix::Real)
    }
}

fn read_dense<T: Scalar>(array: Array<impl Read>) -> Result<Matrix<T>> {
    let (rows, columns) = match *array.shape() {
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        ref shape => {
            let count = shape.len();
            return Err(Fault::invalid(format!("the array has {count} dimensions, not 1 or 2")));
        }
    };
    check_declared_shape((rows, columns), rows.saturating_mul(columns))?;
    let matrix = DenseMatrix::new(rows, columns, array.values(Order::Fortran)?)?;
    check_finite(&matrix)?;
    Ok(Matrix::Dense(matrix))
}

/// One column is written as a one-dimensional array.
pub fn write<T: Scalar>(out: &mut dyn Write, x: &DenseMatrix<T>) -> io::Result<()> {
    let is_single = T::EPSILON > f64::EPSILON;
    match (T::IS_COMPLEX, is_single) {
        (false, true) => write_as::<f32, T>(out, x),
        (false, false) => write_as::<f64, T>(out, x),
        (true, true) => write_as::<C32, T>(out, x),
        (true, false) => write_as::<C64, T>(out, x),
    }
}

/// `S` is `T` by its own name, which `npyz` knows.
fn write_as<S: Scalar + AutoSerialize, T: Scalar>(
    out: &mut dyn Write,
    x: &DenseMatrix<T>,
) -> io::Result<()> {
    let shape = [x.rows() as u64, x.columns() as u64];
    let (shape, order) =
        if x.columns() == 1 { (&shape[..1], Order::C) } else { (&shape[..], Order::Fortran) };
    let options = WriteOptions::<S>::new().default_dtype().shape(shape).order(order);
    let mut writer = options.writer(out).begin_nd()?;
    writer.extend(x.values().iter().map(|value| value.cast()))?;
    writer.finish()
}
