//! Right-hand sides, and their way into and out of a factor.

use axeb_core::Scalar;
use axeb_kernels::Ptr;
use axeb_kernels::frontal::{Form, Ordered};
use axeb_kernels::triangular::Panel;

/// What to solve with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// `A`.
    Whole,
    /// Its transpose.
    Transpose,
    /// Its conjugate transpose.
    Adjoint,
    /// Cholesky's `L`, where `L L' = A(p, p)`.
    Lower,
    /// Its conjugate transpose `L'`.
    Upper,
}

impl Part {
    pub(crate) fn is_triangle(self) -> bool {
        matches!(self, Self::Lower | Self::Upper)
    }
}

/// Right-hand sides and solutions, column by column. They are the same, or apart.
#[derive(Clone, Copy)]
pub(crate) struct Sides<T> {
    pub input: Ptr<T>,
    pub output: Ptr<T>,
    pub count: usize,
    pub part: Part,
}

/// How the caller's rows and columns relate to the factor's. Null stands for no change.
#[derive(Clone, Copy)]
pub(crate) struct Numbering {
    pub form: Form,
    pub len: usize,
    /// Those of the rows, and those of the columns.
    pub orders: [Ptr<u32>; 2],
    pub scales: [Ptr<f64>; 2],
    /// [`crate::Symbolic::shown`].
    pub shown: Ptr<u32>,
}

pub(crate) struct Route<T> {
    pub input: Ordered<T>,
    pub output: Ordered<T>,
    /// Whether the two sides of the factor change roles.
    pub is_transposed: bool,
}

impl<T: Scalar> Sides<T> {
    /// Splits off the first columns, `most` at most.
    pub fn take(&mut self, most: usize, rows: usize) -> Self {
        let taken = Self { count: self.count.min(most), ..*self };
        let [input, output] = [self.input, self.output].map(|first| first.at(taken.count * rows));
        *self = Self { input, output, count: self.count - taken.count, part: self.part };
        taken
    }

    pub fn route(self, Numbering { form, len, orders, scales, shown }: Numbering) -> Route<T> {
        let is_transposed = form == Form::General && self.part != Part::Whole;
        // `conj(A) x = b` is `A conj(x) = conj(b)`.
        let conjugates =
            self.part == if form.conjugates() { Part::Transpose } else { Part::Adjoint };
        let ordered = |first, end: bool| Ordered {
            vectors: Panel { first, row_stride: 1, column_stride: len },
            order: if self.part.is_triangle() { shown } else { orders[usize::from(end)] },
            scales: scales[usize::from(end)],
            conjugates,
        };
        let (input, output) =
            (ordered(self.input, is_transposed), ordered(self.output, !is_transposed));
        Route { input, output, is_transposed }
    }
}

impl<T> Route<T> {
    /// For a way back that follows [`Form::turn`]. It also gives the side to use each way.
    pub fn through_panels(mut self, form: Form) -> (Self, [usize; 2]) {
        self.output.conjugates ^= !form.conjugates();
        let first = usize::from(self.is_transposed);
        (self, [first, form.sides() - 1 - first])
    }
}

/// Null for an empty list.
pub(crate) fn address_of<E: Copy>(list: &[E]) -> Ptr<E> {
    if list.is_empty() { Ptr::NULL } else { Ptr(list.as_ptr().cast_mut()) }
}
