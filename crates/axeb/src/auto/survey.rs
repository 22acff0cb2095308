//! What one pass over a matrix tells of the methods that suit it.

use std::convert::Infallible;

use axeb_direct::Form;
use axeb_kernels::survey::Tally;
use rayon::prelude::*;

use crate::info::{ROUNDING, Symmetry};
use crate::{Buffer, Cause, DevicePattern, Scalar, SparseMatrix, Triangle};

/// The values in a task. Sums are formed in this order at any number of threads.
const CHUNK_VALUES: usize = 1 << 15;

/// In a diffusion, the net share of the couplings with the other sign, and the most that a row's outweigh its diagonal.
const LEAST_OPPOSED: f64 = 0.7;
const MOST_IMBALANCE: f64 = 2.0;

/// The properties of a square matrix that the choice of a method rests on.
pub(crate) struct Survey {
    rows: usize,
    has_blocks: bool,
    tally: Tally,
    /// The cheapest factorisation that may serve.
    pub form: Form,
}

impl Survey {
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Self {
        let Ok(survey) = Self::new::<T, Infallible>(
            a,
            |conjugates| Ok(tally_of(a, conjugates)),
            |conjugates| Ok(Symmetry::mismatch(a, conjugates).is_none()),
        );
        survey
    }

    /// For a matrix of the shape of `a`, which stays on its device.
    pub fn on_device<T: Scalar>(
        a: &SparseMatrix<T>,
        (pattern, values): (&DevicePattern, &Buffer<T>),
    ) -> Result<Self, Cause> {
        Self::new(
            a,
            |conjugates| pattern.tally(values, conjugates),
            |conjugates| pattern.is_symmetric(values, conjugates, ROUNDING),
        )
    }

    /// Both functions are told whether mirror images are conjugated.
    fn new<T: Scalar, E>(
        a: &SparseMatrix<T>,
        count: impl Fn(bool) -> Result<Tally, E>,
        is_symmetric: impl Fn(bool) -> Result<bool, E>,
    ) -> Result<Self, E> {
        let tally = count(true)?;
        let mut survey =
            Self { rows: a.rows(), has_blocks: a.block_size() > 1, tally, form: Form::General };
        if tally.hash == 0 || is_symmetric(true)? {
            let may_be_definite = tally.positive == survey.rows && !survey.is_indefinite();
            survey.form = if may_be_definite { Form::Cholesky } else { Form::Hermitian };
        } else if T::IS_COMPLEX && (count(false)?.hash == 0 || is_symmetric(false)?) {
            survey.form = Form::Symmetric;
        }
        Ok(survey)
    }

    /// Whether the real part is sure to be indefinite, by its diagonal or by `1' A 1`.
    pub fn is_indefinite(&self) -> bool {
        let Tally { positive, negative, .. } = self.tally;
        (positive < self.rows && negative < self.rows) || self.energy_of_constants() < -1e-6
    }

    /// `1' A 1` over the trace. If it is tiny, constants are nearly in the null space.
    pub fn energy_of_constants(&self) -> f64 {
        self.tally.total / self.tally.trace
    }

    /// Whether it is like a diffusion: its couplings have the other sign than its diagonal, and about balance it.
    pub fn is_diffusive(&self) -> bool {
        let Tally { total, trace, below, above, .. } = self.tally;
        let opposed = (trace - total) * trace.signum() / (below + above);
        !self.is_indefinite() && opposed >= LEAST_OPPOSED && self.jacobi_bound() <= MOST_IMBALANCE
    }

    /// Whether its blocks are larger than 1.
    pub fn has_blocks(&self) -> bool {
        self.has_blocks
    }

    /// Whether it is of a kind on which iterations often fail.
    pub fn is_doubtful(&self) -> bool {
        match self.form {
            Form::General => self.has_zero_diagonal() && !self.has_blocks,
            _ => self.is_indefinite(),
        }
    }

    /// Whether it has next to no diagonal for an incomplete factorisation to pivot on.
    pub fn needs_row_exchanges(&self) -> bool {
        self.form == Form::General && self.is_doubtful() && self.tally.zero > self.rows / 2
    }

    /// Whether a diagonal entry is zero or missing.
    pub fn has_zero_diagonal(&self) -> bool {
        self.tally.zero > 0
    }

    /// The length of the longest row, and that of the row which holds the average entry.
    pub fn row_lengths(&self) -> [f64; 2] {
        [self.tally.longest as f64, self.tally.squares / self.tally.entries.max(1) as f64]
    }

    /// Whether its rows seem to be numbered at random, and are too many for the cache.
    pub fn is_scattered(&self) -> bool {
        self.tally.far > self.tally.entries / 3
    }

    /// Whether it has the form's symmetry bit for bit, and not just within rounding.
    pub fn is_exactly_symmetric<T: Scalar>(a: &SparseMatrix<T>, form: Form) -> bool {
        tally_of(a, form.conjugates()).hash == 0
    }

    /// Whether substitution solves it.
    pub fn is_triangular(&self) -> bool {
        !self.has_zero_diagonal() && (self.tally.below == 0.0 || self.tally.above == 0.0)
    }

    /// The side of the diagonal that has nonzeros, if the other has none.
    pub fn only_triangle(&self) -> Option<Triangle> {
        match (self.tally.below == 0.0, self.tally.above == 0.0) {
            (false, true) => Some(Triangle::Lower),
            (true, false) => Some(Triangle::Upper),
            _ => None,
        }
    }

    /// The most that a step of Jacobi's method leaves of an error. It means little unless it is below 1.
    pub fn jacobi_bound(&self) -> f64 {
        self.tally.worst_ratio
    }

    /// The words that follow "the matrix is".
    pub fn describe(&self, is_complex: bool) -> String {
        let symmetric = if is_complex { "Hermitian" } else { "symmetric" };
        match self.form {
            Form::Cholesky => format!("{symmetric} with a positive diagonal"),
            Form::Hermitian => format!("{symmetric}, but not positive definite"),
            Form::Symmetric => "complex symmetric".to_owned(),
            Form::General if self.is_doubtful() => {
                format!("not {symmetric}, with zeros on its diagonal")
            }
            Form::General => format!("not {symmetric}"),
        }
    }
}

fn tally_of<T: Scalar>(a: &SparseMatrix<T>, conjugates: bool) -> Tally {
    let len = (CHUNK_VALUES * a.rows()).div_ceil(a.values().len().max(1)).max(1);
    let of_chunk = |chunk: usize| {
        let rows = (chunk * len..a.rows()).take(len);
        rows.fold(Tally::default(), |tally, row| tally.and(tally_of_row(a, row, conjugates)))
    };
    let chunks: Vec<Tally> = (0..a.rows().div_ceil(len)).into_par_iter().map(of_chunk).collect();
    chunks.into_iter().fold(Tally::default(), Tally::and)
}

#[inline]
fn tally_of_row<T: Scalar>(a: &SparseMatrix<T>, row: usize, conjugates: bool) -> Tally {
    let (mut tally, mut diagonal) = (Tally::default(), T::ZERO);
    a.for_each_in_row(
        row,
        #[inline(always)]
        |column, value| {
            tally.add([row, column], value, conjugates);
            diagonal = if column == row { value } else { diagonal };
        },
    );
    tally.with_diagonal(diagonal)
}
