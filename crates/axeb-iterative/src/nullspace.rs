//! A known null space, and the projection that keeps vectors out of it.

use axeb_core::{C64, DenseMatrix, Error, Result, Scalar, memory, norm, require};
use axeb_device::{Buffer, Halt};
use axeb_kernels::Ptr;
use axeb_kernels::scalar::{larger, normalizer};

use crate::basis::Basis;
use crate::matrix::Matrix;

/// A vector depends on the earlier ones if less than this many epsilons of it are left.
const DEPENDENT: f64 = 1e3;
/// The most that `|W A n|inf / |n|inf` may be. It allows for vectors that were printed or rounded.
const MOST_DEFECT: f64 = 1e-4;

/// Orthonormal vectors `N` with `A N = 0`.
pub struct Nullspace<T>(Vec<Vec<T>>);

impl<T: Scalar> Nullspace<T> {
    /// The span of independent columns of `rows` finite values each.
    pub fn spanned_by(columns: &DenseMatrix<T>, rows: usize) -> Result<Self> {
        let given = columns.rows();
        require!(given == rows, "the null space has {given} rows, but the matrix has {rows}");
        require!(columns.columns() > 0, "the null space has no columns");
        let mut basis: Vec<Vec<T::Wide>> = Vec::new();
        for index in 0..columns.columns() {
            let column = columns.column(index);
            if let Some(row) = column.iter().position(|value| !value.is_finite()) {
                let (vector, precision) = ("the null space", T::NAME);
                return Err(Error::VectorNotFinite { vector, row, precision });
            }
            let vector = orthonormal_to(&basis, column)?;
            basis.push(vector.ok_or(Error::DependentNullVector { column: index })?);
        }
        let rounded = |vector: &Vec<T::Wide>| memory::collect(vector.iter().map(|v| v.cast()));
        basis.iter().map(rounded).collect::<Result<_>>().map(Self)
    }
}

/// Modified Gram-Schmidt, twice. None if `column` lies in the span of `basis`.
fn orthonormal_to<T: Scalar>(basis: &[Vec<T::Wide>], column: &[T]) -> Result<Option<Vec<T::Wide>>> {
    let scale = normalizer(largest(column));
    let mut vector = memory::collect(column.iter().map(|v| v.cast::<T::Wide>().scaled(scale)))?;
    let whole = norm(&vector);
    for earlier in basis.iter().chain(basis) {
        let products = earlier.iter().zip(&vector).map(|(&e, &v)| e.conj() * v);
        let overlap = products.fold(T::Wide::ZERO, |sum, product| sum + product);
        vector.iter_mut().zip(earlier).for_each(|(v, &e)| *v = *v - overlap * e);
    }
    let left = norm(&vector);
    vector.iter_mut().for_each(|value| *value = value.scaled(1.0 / left));
    Ok((left > DEPENDENT * T::EPSILON * whole).then_some(vector))
}

fn largest<T: Scalar>(vector: &[T]) -> f64 {
    vector.iter().map(|value| value.abs()).fold(0.0, larger)
}

/// The norms of a vector's two parts.
pub(crate) struct Split {
    pub inside: f64,
    pub outside: f64,
}

/// `I - N N'`, on a device and in the layout's order.
pub(crate) struct Projector<T: Scalar> {
    basis: Basis<T>,
    /// The largest entry of each vector.
    extents: Vec<f64>,
    count: Buffer<u32>,
    coefficients: Buffer<C64>,
    norm_squared: Buffer<f64>,
}

impl<T: Scalar> Projector<T> {
    /// `spare` is two vectors.
    pub fn new(
        Nullspace(vectors): &Nullspace<T>,
        matrix: &Matrix<T>,
        [given, ordered]: &mut [Buffer<T>; 2],
    ) -> Result<Self> {
        let (device, rows) = (&matrix.layout.device, matrix.layout.rows());
        let mut basis = Basis::new(device, rows, vectors.len())?;
        for (index, vector) in vectors.iter().enumerate() {
            given.write(vector)?;
            matrix.import("the null space", given, ordered)?;
            basis.vectors.copy_range(index * rows, ordered, 0..rows)?;
        }
        Ok(Self {
            basis,
            extents: vectors.iter().map(|vector| largest(vector)).collect(),
            count: device.upload(&[vectors.len() as u32])?,
            coefficients: device.zeros(vectors.len())?,
            norm_squared: device.zeros(1)?,
        })
    }

    /// An error unless `A N` is nearly 0. `image` is a spare vector.
    pub fn check(&self, matrix: &Matrix<T>, image: &mut Buffer<T>) -> Result<()> {
        for (column, extent) in self.extents.iter().enumerate() {
            let vector = self.basis.vectors.ptr().at(column * image.len());
            // SAFETY: these are two different vectors of the matrix's size.
            unsafe { matrix.multiply([vector, image.ptr(), vector], Ptr::NULL, Ptr::NULL)? };
            let defect = matrix.extent_of(image)?.largest_weighted / extent;
            if defect > MOST_DEFECT || defect.is_nan() {
                return Err(Error::NotANullVector { column, defect });
            }
        }
        Ok(())
    }

    /// Queues `vector -= N N' vector`.
    ///
    /// # Safety
    ///
    /// `vector` is on the device, and of the matrix's size.
    pub unsafe fn apply(&self, vector: Ptr<T>, halt: Halt) -> Result<()> {
        let results = (self.coefficients.ptr(), self.norm_squared.ptr());
        // SAFETY: the caller's contract, and the rest was sized in `new`.
        unsafe { self.basis.project_out(self.count.ptr(), vector, results, halt) }
    }

    /// Waits, and measures the last vector that was projected.
    pub fn last_split(&self) -> Result<Split> {
        let inside = norm(&self.coefficients.to_vec()?);
        Ok(Split { inside, outside: self.norm_squared.first()?.sqrt() })
    }
}
