//! One cycle of flexible GMRES. `w` starts as `r`.
//!
//! ```text
//! v_j = w / |w|                                       Append
//! z_j = M^-1 v_j                                      Append
//! w = A z_j,  twice: h = V' w,  w -= V h              super::basis
//! rotate (h, |w|) into column j of R, and g with it   Rotate
//! at the end:  R y = g,  x += Z y                     BackSubstitute
//! ```

use bytemuck::{Pod, Zeroable};

use super::basis::Basis;
use super::{Run, halt};
use crate::block::BlockSize;
use crate::kernel::declare;
use crate::scalar::sqrt;
use crate::{C64, Kernel, Ptr, Scalar, Sums};

/// The scalars of a cycle.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Scalars {
    /// The finished columns of `R`, and so the vectors of `Z` that count.
    pub columns: u32,
    /// The vectors of `V` in the current iteration.
    pub vectors: u32,
    /// `w' w`.
    pub norm_squared: f64,
    /// The weighted norm of the residual is taken to stay this multiple of the plain one.
    weighted_ratio: f64,
    /// The entry of `g` below the last column, whose modulus is `|r|`.
    last_g: C64,
}

impl Scalars {
    /// For a run that is about to start.
    #[inline]
    pub fn new(run: &Run) -> Self {
        // Where only the weighted norm is left to reduce, a near miss would cost another cycle.
        let margin = if run.norm <= run.targets.norm { 4.0 } else { 1.0 };
        Self {
            columns: 0,
            vectors: 1,
            norm_squared: run.norm * run.norm,
            weighted_ratio: margin * run.weighted_norm / run.norm,
            last_g: C64::from_real(run.norm),
        }
    }
}

/// Writes the vector after the last of a basis.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Append<T> {
    basis: Basis<T>,
    source: Ptr<T>,
    norm_squared: Ptr<f64>,
    copy: Ptr<T>,
    target: Ptr<T>,
    scale: f64,
}

impl<T: Scalar> Append<T> {
    /// The new vector is `source`.
    pub fn new(basis: Basis<T>, source: Ptr<T>) -> Self {
        let (norm_squared, copy, target) = (Ptr::NULL, Ptr::NULL, Ptr::NULL);
        Self { basis, source, norm_squared, copy, target, scale: 1.0 }
    }

    /// It is divided by its norm, and goes to `copy` too, where kernels find it without an index.
    pub fn normalized(self, norm_squared: Ptr<f64>, copy: Ptr<T>) -> Self {
        Self { norm_squared, copy, ..self }
    }
}

impl<T: Scalar> Kernel for Append<T> {
    #[inline(always)]
    unsafe fn begin(&mut self) {
        self.target = self.basis.vector(self.basis.len());
        if self.norm_squared.is_given() {
            self.scale = 1.0 / sqrt(self.norm_squared.get(0));
        }
    }

    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, index: usize, _: &mut Sums) {
        let value = self.source.get(index).scaled(self.scale);
        self.target.set(index, value);
        if self.copy.is_given() {
            self.copy.set(index, value);
        }
    }
}

declare!("gmres_append": Append<T>);

/// The rotation `[[conj(cosine), sine], [-sine, cosine]]` of two rows, and the upper one's `g`.
#[repr(C, align(16))]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Rotation {
    cosine: C64,
    g: C64,
    sine: f64,
    /// The diagonal entry of `R` that it made.
    pivot: f64,
}

/// The least-squares problem of a cycle, kept triangular.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LeastSquares {
    /// The run.
    pub run: Ptr<Run>,
    /// The scalars.
    pub scalars: Ptr<Scalars>,
    /// The most columns.
    pub capacity: usize,
    /// One for each column.
    pub rotations: Ptr<Rotation>,
    /// The entries of `R` above the diagonal, column by column.
    pub triangle: Ptr<C64>,
}

impl LeastSquares {
    #[inline(always)]
    fn column(&self, index: usize) -> Ptr<C64> {
        self.triangle.at((index * index - index) / 2)
    }
}

/// Takes in a new column, and tests the new residual. There is one item.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rotate {
    /// What to extend.
    pub problem: LeastSquares,
    /// The coefficients of the two passes of Gram-Schmidt.
    pub passes: [Ptr<C64>; 2],
    /// That of the vectors' scalar type.
    pub epsilon: f64,
}

/// In units of epsilon: a pivot below this share of its column means that `R` is singular.
const LOST_PIVOT: f64 = 1e-2;

impl Kernel for Rotate {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let LeastSquares { run, scalars, capacity, rotations, .. } = self.problem;
        let (run, scalars) = (&mut *run.0, &mut *scalars.0);
        let index = scalars.columns as usize;
        let h = |row| self.passes[0].get(row) + self.passes[1].get(row);
        let (mut upper, mut above_squared) = (h(0), 0.0);
        for row in 0..index {
            let (Rotation { cosine, sine, .. }, lower) = (rotations.get(row), h(row + 1));
            let entry = Scalar::conj(cosine) * upper + lower.scaled(sine);
            self.problem.column(index).set(row, entry);
            above_squared += entry.abs_squared();
            upper = cosine * lower - upper.scaled(sine);
        }
        let pivot = sqrt(upper.abs_squared() + scalars.norm_squared);
        if !pivot.is_finite() {
            run.halt = halt::DIVERGED;
            return;
        }
        if pivot <= LOST_PIVOT * self.epsilon * sqrt(above_squared) {
            run.halt = halt::BREAKDOWN;
            return;
        }
        let (cosine, sine) = (upper.scaled(1.0 / pivot), sqrt(scalars.norm_squared) / pivot);
        let g = Scalar::conj(cosine) * scalars.last_g;
        rotations.set(index, Rotation { cosine, g, sine, pivot });
        scalars.last_g = scalars.last_g.scaled(-sine);
        scalars.columns += 1;
        scalars.vectors += 1;

        let norm = Scalar::abs(scalars.last_g);
        run.record(norm, norm * scalars.weighted_ratio);
        if index + 1 == capacity {
            run.halt_if_running(halt::BASIS_FULL);
        }
    }
}

declare!("gmres_rotate": Rotate);

/// Solves `R y = g`. There is one item.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BackSubstitute {
    /// What to solve.
    pub problem: LeastSquares,
    /// Receives `-x_scale y`, which [`super::basis::Subtract`] takes from `x`.
    pub coefficients: Ptr<C64>,
}

impl Kernel for BackSubstitute {
    #[inline(always)]
    unsafe fn item<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let (problem, y) = (self.problem, self.coefficients);
        let columns = (*problem.scalars.0).columns as usize;
        for row in (0..columns).rev() {
            let Rotation { mut g, pivot, .. } = problem.rotations.get(row);
            for column in row + 1..columns {
                g -= problem.column(column).get(row) * y.get(column);
            }
            y.set(row, g.scaled(1.0 / pivot));
        }
        for row in 0..columns {
            y.set(row, y.get(row).scaled(-(*problem.run.0).targets.x_scale));
        }
    }
}

declare!("gmres_back_substitute": BackSubstitute);
