//! Factors a window of pivots, on the CPU or in a thread block.
//!
//! Row operations `M` and column operations `N` reduce the window `W` to `M W N^T = I`. For a
//! symmetric form `N` is `M`, or its conjugate, and the result may be `S`. So no interchange is seen
//! outside the window, and whatever is done with its factors later is a product.
//!
//! A diagonal entry is the pivot if it is at least half of all in its row and its column. If not,
//! the largest entry left is. In a symmetric form, one off the diagonal stands for a 2 x 2 pivot,
//! which is reduced to 1 x 1 ones by adding its one row and column to the other.

use core::ops::Range;

use super::Form;
use crate::scalar::{plain_max, sqrt};
use crate::{C64, Ptr, Scalar};

/// The most pivots in a window.
pub const WINDOW: usize = 32;
/// A pivot is smaller than the entries that it eliminates by at most this factor.
const THRESHOLD: f64 = 2.0;
/// A pivot below so many epsilons is rounding noise, as the matrix has entries near 1.
const NOISE: f64 = 32.0;

/// Those who work on a window. All of them take the same decisions.
pub trait Hands<T>: Copy {
    /// A dense matrix.
    type Square: Copy;

    /// An entry.
    unsafe fn get(square: Self::Square, row: usize, column: usize) -> T;
    /// Changes an entry.
    unsafe fn set(square: Self::Square, row: usize, column: usize, value: T);
    /// The largest `key(row, column, entry)` among the entries in some rows and the same columns.
    unsafe fn largest(
        self,
        square: Self::Square,
        lines: Range<usize>,
        key: impl Fn(usize, usize, T) -> u32,
    ) -> u32;
    /// Whether a test holds for any of some rows or columns.
    unsafe fn any(self, lines: Range<usize>, test: impl Fn(usize) -> bool) -> bool;
    /// Calls `change` once for each of them, after all earlier work and before all later.
    unsafe fn change(self, lines: Range<usize>, change: impl Fn(usize));
    /// Takes from each of some rows a multiple of the row before them. It may go on past the columns.
    unsafe fn subtract_multiples(
        self,
        square: Self::Square,
        rows_and_columns: [Range<usize>; 2],
        multiple: impl Fn(usize) -> T,
    );
    /// Multiplies each of the first rows, in as many columns or more.
    unsafe fn scale_rows(self, square: Self::Square, len: usize, factor: impl Fn(usize) -> T);
    /// Makes earlier work visible.
    unsafe fn sync(self);
}

/// What the pivots of a window were like.
#[derive(Clone, Copy)]
pub struct Findings {
    /// A bit for each that has -1 in `S`.
    pub negatives: u32,
    /// A bit for each that was noise, and has been replaced.
    pub perturbed: u32,
    /// The size of the smallest, before that.
    pub least: f32,
}

/// A window, and the places for its factors.
pub struct Window<T, H: Hands<T>> {
    /// The workers.
    pub hands: H,
    /// Any but Cholesky.
    pub form: Form,
    /// The number of pivots.
    pub len: usize,
    /// `W`, with both triangles. It is destroyed.
    pub matrix: H::Square,
    /// `M`, which starts as the identity.
    pub left: H::Square,
    /// `N`, likewise. Only [`Form::General`] has it.
    pub right: H::Square,
    /// Receives numbers whose product is the determinant.
    pub pivots: Ptr<T>,
}

/// Within a factor of `sqrt(2)` of the modulus.
#[inline(always)]
pub fn size_of_entry<T: Scalar>(value: T) -> f64 {
    if T::IS_COMPLEX { plain_max(value.re().abs(), value.im().abs()) } else { value.abs() }
}

impl<T: Scalar, H: Hands<T>> Window<T, H> {
    /// Leaves `M`, `N` and the pivots.
    #[inline(always)]
    pub unsafe fn factor(&self) -> Findings {
        let Self { hands, form, len, matrix, left, right, .. } = *self;
        let mut findings = Findings { negatives: 0, perturbed: 0, least: f32::INFINITY };
        // The factors are triangular until there has been a search.
        let (mut is_odd, mut is_mixed) = (false, false);
        for step in 0..len {
            let mut entry = self.diagonal(step);
            if self.needs_search(step, size_of_entry(entry)) {
                is_odd ^= self.bring_largest(step);
                (entry, is_mixed) = (self.diagonal(step), true);
            }
            let (size, pivot) = (size_of_entry(entry), Self::pivot_for(entry));
            findings.negatives |= u32::from(form.is_negative(pivot)) << (step % WINDOW);
            findings.perturbed |= u32::from(Self::is_noise(size)) << (step % WINDOW);
            findings.least =
                if size as f32 > findings.least { findings.least } else { size as f32 };

            let (inverse, later) = (pivot.recip(), || step + 1..len);
            let filled = || 0..if is_mixed { len } else { step + 1 };
            let of_row = |row| H::get(matrix, row, step) * inverse;
            hands.subtract_multiples(matrix, [later(), later()], of_row);
            hands.subtract_multiples(left, [later(), filled()], of_row);
            if form == Form::General {
                let of_column = |column| H::get(matrix, step, column) * inverse;
                hands.subtract_multiples(right, [later(), filled()], of_column);
            }
            hands.sync();
        }
        self.finish(is_odd);
        findings
    }

    #[inline(always)]
    fn is_noise(size: f64) -> bool {
        size < NOISE * T::EPSILON
    }

    #[inline(always)]
    unsafe fn diagonal(&self, step: usize) -> T {
        let entry = H::get(self.matrix, step, step);
        if self.form == Form::Hermitian { T::from_real(entry.re()) } else { entry }
    }

    /// The root of epsilon replaces noise: the change and the rounding that it leads to are then alike.
    #[inline(always)]
    fn pivot_for(entry: T) -> T {
        if Self::is_noise(size_of_entry(entry)) { T::from_real(sqrt(T::EPSILON)) } else { entry }
    }

    #[inline(always)]
    unsafe fn needs_search(&self, step: usize, size: f64) -> bool {
        let exceeds =
            |row, column| size_of_entry(H::get(self.matrix, row, column)) > THRESHOLD * size;
        let is_outweighed = self.hands.any(
            step + 1..self.len,
            #[inline(always)]
            |other| exceeds(other, step) | exceeds(step, other),
        );
        is_outweighed || Self::is_noise(size)
    }

    /// The row and the column of the largest entry left. A symmetric form favours the diagonal.
    #[inline(always)]
    unsafe fn largest(&self, step: usize) -> (usize, usize) {
        let favor = if self.form == Form::General { 1.0 } else { THRESHOLD as f32 };
        let key = self.hands.largest(
            self.matrix,
            step..self.len,
            #[inline(always)]
            |row, column, entry| {
                let size = size_of_entry(entry) as f32 * if row == column { favor } else { 1.0 };
                let places = (WINDOW * WINDOW) as u32;
                size.to_bits() / places * places + (row * WINDOW + column) as u32
            },
        );
        (key as usize / WINDOW % WINDOW, key as usize % WINDOW)
    }

    /// Brings a large pivot to the diagonal. Returns whether that negates the determinant.
    #[inline(always)]
    unsafe fn bring_largest(&self, step: usize) -> bool {
        let (row, mut column) = self.largest(step);
        if self.form != Form::General && row != column {
            // This unit brings the larger part of the entry to the diagonal, twice.
            let entry = H::get(self.matrix, column, row);
            let is_imaginary = self.form == Form::Hermitian && entry.im().abs() > entry.re().abs();
            let unit = if is_imaginary { T::from_parts(0.0, 1.0) } else { T::ONE };
            self.combine_rows([row, column], |own, other| [own + unit * other, other]);
            self.combine_columns([row, column], |own, other| [own + unit.conj() * other, other]);
            column = row;
        }
        self.combine_rows([step, row], |own, other| [other, own]);
        self.combine_columns([step, column], |own, other| [other, own]);
        (row == step) != (column == step)
    }

    #[inline(always)]
    unsafe fn combine_rows(&self, [first, second]: [usize; 2], with: impl Fn(T, T) -> [T; 2]) {
        self.hands.change(
            0..self.len,
            #[inline(always)]
            |column| {
                Self::combine(self.matrix, [(first, column), (second, column)], &with);
                Self::combine(self.left, [(first, column), (second, column)], &with);
            },
        );
    }

    #[inline(always)]
    unsafe fn combine_columns(&self, [first, second]: [usize; 2], with: impl Fn(T, T) -> [T; 2]) {
        self.hands.change(
            0..self.len,
            #[inline(always)]
            |line| {
                Self::combine(self.matrix, [(line, first), (line, second)], &with);
                if self.form == Form::General {
                    Self::combine(self.right, [(first, line), (second, line)], &with);
                }
            },
        );
    }

    #[inline(always)]
    unsafe fn combine(
        square: H::Square,
        [a, b]: [(usize, usize); 2],
        with: &impl Fn(T, T) -> [T; 2],
    ) {
        let [first, second] = with(H::get(square, a.0, a.1), H::get(square, b.0, b.1));
        H::set(square, a.0, a.1, first);
        H::set(square, b.0, b.1, second);
    }

    /// Divides the pivots out of the factors, and stores them.
    #[inline(always)]
    unsafe fn finish(&self, is_odd: bool) {
        let pivot = |row: usize| Self::pivot_for(self.diagonal(row));
        self.hands.scale_rows(
            if self.form == Form::General { self.right } else { self.left },
            self.len,
            #[inline(always)]
            |row| {
                let divisor = match self.form {
                    Form::General => pivot(row),
                    Form::Symmetric if T::IS_COMPLEX => complex_root(pivot(row).cast()).cast(),
                    _ => T::from_real(sqrt(pivot(row).re().abs())),
                };
                divisor.recip()
            },
        );
        self.hands.change(
            0..self.len,
            #[inline(always)]
            |row| self.pivots.set(row, if is_odd && row == 0 { -pivot(row) } else { pivot(row) }),
        );
    }
}

/// Either square root of a number that is not 0.
#[inline(always)]
fn complex_root(value: C64) -> C64 {
    let larger = sqrt(0.5 * (Scalar::abs(value) + value.re.abs()));
    let smaller = value.im / (2.0 * larger);
    if value.re >= 0.0 { C64::new(larger, smaller) } else { C64::new(smaller, larger) }
}
