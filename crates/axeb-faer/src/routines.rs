//! The routines, for each scalar type.

use std::any::Any;
use std::mem::MaybeUninit;

use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{LltError, cholesky_in_place};
use faer::linalg::matmul::triangular::BlockStructure::{Rectangular, TriangularLower};
use faer::linalg::matmul::{matmul_with_conj, triangular};
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place_with_conj, solve_unit_lower_triangular_in_place_with_conj,
    solve_unit_upper_triangular_in_place_with_conj, solve_upper_triangular_in_place_with_conj,
};
use faer::traits::ComplexField;
use faer::traits::math_utils::from_f64;
use faer::{Accum, Par, c32, c64};

use crate::Block;

/// What a product does to its target `C`.
#[derive(Clone, Copy)]
pub struct Product {
    /// `C = -A B`, and not `C -= A B`.
    pub replaces: bool,
    /// Only the lower triangle of the square `C` is touched.
    pub is_lower: bool,
}

impl Product {
    /// `C -= A B`.
    pub const SUBTRACT: Self = Self { replaces: false, is_lower: false };
}

/// The routines for one scalar type.
///
/// # Safety
///
/// Each block is valid memory. One that is written is used by nothing else meanwhile.
pub struct Dense<T> {
    /// Takes `C`, `A` and `B`.
    pub multiply: unsafe fn(Product, [Block<T>; 3]),
    /// Overwrites the second block with `L^-1` times it.
    pub solve_lower: unsafe fn(Block<T>, Block<T>),
    /// The same with an upper triangle.
    pub solve_upper: unsafe fn(Block<T>, Block<T>),
    /// The same two where the diagonal is 1, whatever it holds.
    pub solve_unit_lower: unsafe fn(Block<T>, Block<T>),
    /// See [`Dense::solve_unit_lower`].
    pub solve_unit_upper: unsafe fn(Block<T>, Block<T>),
    /// Overwrites a lower triangle of at most [`Dense::MOST_PIVOTS`] rows with its Cholesky factor.
    /// The error is the first pivot that is not positive.
    pub cholesky: unsafe fn(Block<T>) -> Result<(), usize>,
}

const MOST_PIVOTS: usize = 512;

static TABLES: (Dense<f32>, Dense<f64>, Dense<c32>, Dense<c64>) =
    (table(), table(), table(), table());

impl<T: 'static> Dense<T> {
    /// See [`Dense::cholesky`].
    pub const MOST_PIVOTS: usize = MOST_PIVOTS;

    /// The routines for `f32`, `f64` or one of their complex forms.
    pub fn get() -> &'static Self {
        let tables: [&dyn Any; 4] = [&TABLES.0, &TABLES.1, &TABLES.2, &TABLES.3];
        tables.into_iter().find_map(<dyn Any>::downcast_ref).expect("there are four scalar types")
    }
}

// SAFETY, throughout: the contract of `Dense`.
const fn table<T: ComplexField + Copy>() -> Dense<T> {
    Dense {
        multiply,
        solve_lower: |l, b| unsafe {
            solve_lower_triangular_in_place_with_conj(l.read(), l.conj(), b.write(), Par::Seq);
        },
        solve_upper: |u, b| unsafe {
            solve_upper_triangular_in_place_with_conj(u.read(), u.conj(), b.write(), Par::Seq);
        },
        solve_unit_lower: |l, b| unsafe {
            solve_unit_lower_triangular_in_place_with_conj(l.read(), l.conj(), b.write(), Par::Seq);
        },
        solve_unit_upper: |u, b| unsafe {
            solve_unit_upper_triangular_in_place_with_conj(u.read(), u.conj(), b.write(), Par::Seq);
        },
        cholesky,
    }
}

unsafe fn multiply<T: ComplexField + Copy>(product: Product, [c, a, b]: [Block<T>; 3]) {
    let accum = if product.replaces { Accum::Replace } else { Accum::Add };
    let (target, left, right, alpha) = unsafe { (c.write(), a.read(), b.read(), from_f64(-1.0)) };
    if !product.is_lower {
        return matmul_with_conj(target, accum, left, a.conj(), right, b.conj(), alpha, Par::Seq);
    }
    #[rustfmt::skip]
    triangular::matmul_with_conj(
        target, TriangularLower, accum, left, Rectangular, a.conj(), right, Rectangular, b.conj(),
        alpha, Par::Seq,
    );
}

unsafe fn cholesky<T: ComplexField + Copy>(a: Block<T>) -> Result<(), usize> {
    let mut scratch = [MaybeUninit::uninit(); 2 * MOST_PIVOTS * size_of::<c64>()];
    let (stack, a) = (MemStack::new(&mut scratch), unsafe { a.write() });
    match cholesky_in_place(a, Default::default(), Par::Seq, stack, Default::default()) {
        Ok(_) => Ok(()),
        Err(LltError::NonPositivePivot { index }) => Err(index),
    }
}
