//! A known null space, and the projection that keeps vectors out of it.

use axeb_core::{C64, DenseMatrix, Error, Result, Scalar, max_norm, memory, norm, require};
use axeb_device::{Buffer, Halt};
use axeb_kernels::Ptr;
use axeb_kernels::scalar::normalizer;

use crate::basis::{Basis, Pass};
use crate::matrix::Matrix;

/// A vector depends on the earlier ones if less than this many epsilons of it are left.
const DEPENDENT: f64 = 1e3;
/// The most that `|W A n|inf / |n|inf` may be. It allows for vectors that were printed or rounded.
const MOST_DEFECT: f64 = 1e-4;
/// So many times the defect, or epsilon, of a vector may only seem to lie in the null space.
const NOISE: f64 = 10.0;

/// Each near-null vector is a row of every coarse node.
const MOST_NEAR: usize = 32;

/// Orthonormal vectors `N` with `A N = 0`.
pub struct Nullspace<T>(Vec<Vec<T>>);

impl<T: Scalar> Nullspace<T> {
    /// The span of independent columns of `rows` finite values each.
    pub fn spanned_by(columns: &DenseMatrix<T>, rows: usize) -> Result<Self> {
        Self::named("the null space", columns, rows)
    }

    /// The same for vectors that are only near it: they are given by rows, with their number.
    pub fn near(columns: &DenseMatrix<T>, rows: usize) -> Result<(Vec<T>, usize)> {
        let count = columns.columns();
        require!(
            count <= MOST_NEAR,
            "the near-null space has {count} columns, past the limit of {MOST_NEAR}"
        );
        let Self(basis) = Self::named("the near-null space", columns, rows)?;
        Ok((
            memory::collect((0..rows * count).map(|index| basis[index % count][index / count]))?,
            count,
        ))
    }

    fn named(name: &'static str, columns: &DenseMatrix<T>, rows: usize) -> Result<Self> {
        let given = columns.rows();
        require!(given == rows, "{name} has {given} rows, but the matrix has {rows}");
        require!(columns.columns() > 0, "{name} has no columns");
        let mut basis: Vec<Vec<T::Wide>> = Vec::new();
        for index in 0..columns.columns() {
            let column = columns.column(index);
            if let Some(row) = column.iter().position(|value| !value.is_finite()) {
                let (vector, precision) = (name, T::NAME);
                return Err(Error::VectorNotFinite { vector, row, precision });
            }
            let vector = orthonormal_to(&basis, column)?;
            basis.push(vector.ok_or(Error::DependentNullVector { column: index, space: name })?);
        }
        let rounded = |vector: &Vec<T::Wide>| memory::collect(vector.iter().map(|v| v.cast()));
        basis.iter().map(rounded).collect::<Result<_>>().map(Self)
    }
}

/// Modified Gram-Schmidt, twice. None if `column` lies in the span of `basis`.
fn orthonormal_to<T: Scalar>(basis: &[Vec<T::Wide>], column: &[T]) -> Result<Option<Vec<T::Wide>>> {
    let scale = normalizer(max_norm(column));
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

/// The norms of a vector's two parts.
pub(crate) struct Split {
    pub inside: f64,
    pub outside: f64,
    /// How far off either may be.
    pub noise: f64,
}

/// `I - N N'`, on a device and in the layout's order.
pub(crate) struct Projector<T: Scalar> {
    basis: Basis<T>,
    /// The largest entry of each vector.
    extents: Vec<f64>,
    /// The worst that the last check found.
    defect: f64,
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
            extents: vectors.iter().map(|vector| max_norm(vector)).collect(),
            defect: 0.0,
            count: device.upload(&[vectors.len() as u32])?,
            coefficients: device.zeros(vectors.len())?,
            norm_squared: device.zeros(1)?,
        })
    }

    /// An error unless `A N` is nearly 0. `image` is a spare vector.
    pub fn check(&mut self, matrix: &Matrix<T>, image: &mut Buffer<T>) -> Result<()> {
        self.defect = 0.0;
        for (column, extent) in self.extents.iter().enumerate() {
            let vector = self.basis.vectors.ptr().at(column * image.len());
            // SAFETY: these are two different vectors of the matrix's size.
            unsafe { matrix.multiply([vector, image.ptr(), vector], Ptr::NULL, Ptr::NULL)? };
            let defect = matrix.extent_of(image)?.largest_weighted / extent;
            if defect > MOST_DEFECT || defect.is_nan() {
                return Err(Error::NotANullVector { column, defect });
            }
            self.defect = self.defect.max(defect);
        }
        Ok(())
    }

    fn pass(&self, w: Ptr<T>) -> Pass<T> {
        let (coefficients, norm_squared) = (self.coefficients.ptr(), self.norm_squared.ptr());
        Pass { count: self.count.ptr(), w, coefficients, norm_squared }
    }

    /// Queues `vector -= N N' vector`.
    ///
    /// # Safety
    ///
    /// `vector` is on the device, and of the matrix's size.
    pub unsafe fn apply(&self, vector: Ptr<T>, halt: Halt) -> Result<()> {
        // SAFETY: the caller's contract, and the rest was sized in `new`.
        unsafe { self.basis.project_out(self.pass(vector), halt) }
    }

    /// [`Projector::apply`], unless the part to remove could be mere error in `N`, for a vector
    /// that was computed from one of norm `source_norm`. Waits.
    ///
    /// # Safety
    ///
    /// As for [`Projector::apply`].
    pub unsafe fn split(&self, vector: Ptr<T>, source_norm: f64) -> Result<Option<Split>> {
        let noise = NOISE * self.defect.max(T::EPSILON) * source_norm;
        // SAFETY: the caller's contract, and the rest was sized in `new`.
        unsafe { self.basis.dots(self.pass(vector), Ptr::NULL)? };
        let inside = norm(&self.coefficients.to_vec()?);
        if inside <= noise {
            return Ok(None);
        }
        // SAFETY: as above.
        unsafe { self.basis.subtract(self.pass(vector), Ptr::NULL)? };
        Ok(Some(Split { inside, outside: self.norm_squared.first()?.sqrt(), noise }))
    }
}
