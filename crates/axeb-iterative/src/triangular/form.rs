//! What a triangular solve is asked to do.

use axeb_core::Scalar;
use axeb_graph::triangular::Triangle;

/// Which system a stored triangle `T` stands for.
#[derive(Clone, Debug)]
pub struct TriangularForm {
    /// The side of the diagonal that `T` is on.
    pub triangle: Triangle,
    /// What to solve with.
    pub operation: Operation,
    /// Whether the diagonal is taken as ones, whatever is stored there.
    pub unit_diagonal: bool,
    /// Whether the other side may hold anything, as when `L` and `U` share a matrix. Otherwise a
    /// nonzero entry there is an error.
    pub ignore_other_side: bool,
    /// Row and column `i` of `T` belong to entry `permutation[i]` of `b` and `x`. For the Cholesky
    /// factor of `A(p, p)`, it is `p`.
    pub permutation: Option<Vec<u32>>,
}

impl TriangularForm {
    /// `T x = b`, with the stored diagonal.
    pub const fn new(triangle: Triangle) -> Self {
        Self {
            triangle,
            operation: Operation::Plain,
            unit_diagonal: false,
            ignore_other_side: false,
            permutation: None,
        }
    }
}

/// The matrix of a triangular solve, in terms of the stored triangle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The triangle itself.
    Plain,
    /// Its transpose.
    Transposed,
    /// Its conjugate transpose.
    Adjoint,
    /// `L L'` or `U' U`, with the conjugate transpose: the matrix of which it is a Cholesky factor.
    Pair,
    /// The same with the plain transpose, for a complex symmetric matrix.
    SymmetricPair,
}

/// How several vectors lie in one array.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One vector after another.
    ColumnMajor,
    /// Entry 0 of all vectors, then entry 1 of all, and so on.
    RowMajor,
}

/// The right-hand sides of a solve. The default is one, unscaled.
#[derive(Clone, Copy, Debug)]
pub struct RightSides<T> {
    /// How many there are.
    pub count: usize,
    /// Their layout, and that of the solutions.
    pub layout: Layout,
    /// They are multiplied by this.
    pub scale: T,
}

impl<T: Scalar> Default for RightSides<T> {
    fn default() -> Self {
        Self { count: 1, layout: Layout::ColumnMajor, scale: T::ONE }
    }
}
