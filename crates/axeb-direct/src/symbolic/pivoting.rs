//! What the values of a matrix decide about its factorisation, before its order is chosen.

use axeb_core::{Cancel, Result, Scalar};
use axeb_graph::matching::{
    Deficiency, Matching, Pair, Pairing, Weights, plain_scales, saddle_pairs,
};
use axeb_kernels::frontal::Form;

/// Large entries that are brought to the diagonal, or next to it.
pub struct Pivoting {
    /// The kind of factorisation.
    pub form: Form,
    /// If no permutation leaves the diagonal without a zero.
    pub deficiency: Option<Deficiency>,
    /// For LU, the row that goes with each column, unless that is its own.
    pub(crate) rows: Vec<u32>,
    /// For LDL', and for LU in place of that.
    pub(crate) pairs: Vec<Pair>,
    /// Those of the columns. Cholesky has none.
    pub(crate) scales: Vec<f64>,
}

impl Pivoting {
    /// That of Cholesky, which needs no values.
    pub const NONE: Self = Self {
        form: Form::Cholesky,
        deficiency: None,
        rows: Vec::new(),
        pairs: Vec::new(),
        scales: Vec::new(),
    };

    /// For a matrix of the scalars `T` that holds both triangles.
    pub fn of<T: Scalar>(a: &Weights, form: Form, cancel: &Cancel) -> Result<Self> {
        Ok(match form {
            Form::Cholesky => Self::NONE,
            Form::Hermitian | Form::Symmetric => {
                let Pairing { scales, pairs, deficiency } = Pairing::of::<T>(a, cancel)?;
                Self { form, deficiency, pairs, scales, ..Self::NONE }
            }
            Form::General => {
                if let Some(pairs) = saddle_pairs::<T>(a, cancel)? {
                    return Ok(Self {
                        form,
                        pairs,
                        scales: plain_scales(a, false, cancel)?,
                        ..Self::NONE
                    });
                }
                let Matching { rows, column_scales: scales, deficiency, .. } =
                    Matching::of::<T>(a, cancel)?;
                Self { form, deficiency, rows, scales, ..Self::NONE }
            }
        })
    }

    /// Whether the graph to be ordered is that of the matrix as it is.
    pub(super) fn keeps_graph(&self) -> bool {
        self.rows.is_empty() && self.pairs.is_empty()
    }

    /// The row that goes with a column.
    pub(crate) fn row_of(&self, column: usize) -> usize {
        self.rows.get(column).map_or(column, |&row| row as usize)
    }
}
