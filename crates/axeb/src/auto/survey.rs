//! What one pass over a matrix tells of the methods that suit it.

use axeb_direct::Form;
use axeb_kernels::sliced::mirror_hash;
use rayon::prelude::*;

use crate::info::Symmetry;
use crate::{Scalar, SparseMatrix};

/// The block rows in a task. Sums are formed in this order at any number of threads.
const CHUNK_ROWS: usize = 2048;

/// Sums and counts over scalar rows.
#[derive(Clone, Copy, Default)]
struct Tally {
    positive: usize,
    negative: usize,
    zero: usize,
    /// Whether there is a nonzero entry below the diagonal, and above it.
    has_entries: [bool; 2],
    /// The real parts of all entries, and of those on the diagonal.
    total: f64,
    trace: f64,
    /// The largest ratio of a row's other entries, together, to its diagonal one.
    worst_ratio: f64,
    /// They cancel in a Hermitian matrix, and in a symmetric one.
    hashes: [u64; 2],
}

/// The properties of a square matrix that the choice of a method rests on.
pub(crate) struct Survey {
    rows: usize,
    tally: Tally,
    /// The cheapest factorisation that may serve.
    pub form: Form,
}

impl Survey {
    pub fn of<T: Scalar>(a: &SparseMatrix<T>) -> Self {
        let chunks = (0..a.rows().div_ceil(CHUNK_ROWS * a.block_size())).into_par_iter();
        let of_chunk = |chunk: usize| {
            let rows =
                (chunk * CHUNK_ROWS * a.block_size()..a.rows()).take(CHUNK_ROWS * a.block_size());
            rows.fold(Tally::default(), |tally, row| tally.and(Tally::of_row(a, row)))
        };
        let tally =
            chunks.map(of_chunk).collect::<Vec<_>>().into_iter().fold(Tally::default(), Tally::and);
        let mut survey = Self { rows: a.rows(), tally, form: Form::General };
        let holds = |conjugates: bool| {
            tally.hashes[usize::from(!conjugates)] == 0 || Symmetry::holds(a, conjugates)
        };
        if holds(true) {
            let may_be_definite = tally.positive == survey.rows && !survey.is_indefinite();
            survey.form = if may_be_definite { Form::Cholesky } else { Form::Hermitian };
        } else if T::IS_COMPLEX && holds(false) {
            survey.form = Form::Symmetric;
        }
        survey
    }

    /// Whether the real part is sure to be indefinite, by its diagonal or by `1' A 1`.
    pub fn is_indefinite(&self) -> bool {
        let Tally { positive, negative, total, trace, .. } = self.tally;
        (positive < self.rows && negative < self.rows) || total / trace < -1e-6
    }

    /// Whether a diagonal entry is zero or missing.
    pub fn has_zero_diagonal(&self) -> bool {
        self.tally.zero > 0
    }

    /// Whether substitution solves it.
    pub fn is_triangular(&self) -> bool {
        !self.has_zero_diagonal() && self.tally.has_entries.contains(&false)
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
            Form::General => format!("not {symmetric}"),
        }
    }
}

impl Tally {
    fn of_row<T: Scalar>(a: &SparseMatrix<T>, row: usize) -> Self {
        let (mut tally, mut diagonal, mut others) = (Self::default(), T::ZERO, 0.0);
        a.for_each_in_row(row, |column, value| {
            tally.total += value.re();
            if column == row {
                diagonal = value;
            } else {
                others += value.abs();
                tally.has_entries[usize::from(column > row)] |= value != T::ZERO;
            }
            for (sum, conjugates) in
                tally.hashes.iter_mut().zip([true, false]).take(1 + usize::from(T::IS_COMPLEX))
            {
                let (sign, hash) = mirror_hash([row, column], value, conjugates);
                *sum = sum.wrapping_add(hash.wrapping_mul(sign as u64));
            }
        });
        Self {
            positive: (diagonal.re() > 0.0).into(),
            negative: (diagonal.re() < 0.0).into(),
            zero: (diagonal == T::ZERO).into(),
            trace: diagonal.re(),
            worst_ratio: if diagonal == T::ZERO { f64::INFINITY } else { others / diagonal.abs() },
            ..tally
        }
    }

    fn and(self, other: Self) -> Self {
        Self {
            positive: self.positive + other.positive,
            negative: self.negative + other.negative,
            zero: self.zero + other.zero,
            has_entries: [0, 1].map(|side| self.has_entries[side] | other.has_entries[side]),
            total: self.total + other.total,
            trace: self.trace + other.trace,
            worst_ratio: self.worst_ratio.max(other.worst_ratio),
            hashes: [0, 1].map(|kind| self.hashes[kind].wrapping_add(other.hashes[kind])),
        }
    }
}
