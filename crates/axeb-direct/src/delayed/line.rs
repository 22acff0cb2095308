//! A row or column of a front, and the rounding errors that its entries may hold.
//!
//! An entry of a Schur complement is `y^T A x`, where `y` and `x` are the combinations of rows and of
//! columns that elimination has made. Rounding moves it by about `eps |y| |x|`, and no entry under
//! that can be told from 0. The norms are estimated by taking random vectors through the
//! elimination: a row's entry of `L^-1 r` is `y^T r`.

use axeb_core::Scalar;
use axeb_kernels::scalar::split_mix;

/// The number of random vectors.
const PROBES: usize = 8;
/// The epsilons of error in an entry that no elimination has touched.
const LEAST_NOISE: f64 = 4.0;
/// See [`Noise::new`].
const LEAST_CAP: f64 = 1024.0;
/// See [`Noise::has_grown`].
const GROWN: f64 = 1000.0;

type Probes<T> = [<T as Scalar>::Narrow; PROBES];

#[derive(Clone, Copy)]
pub(super) struct Line<T: Scalar> {
    /// In the matrix.
    pub index: u32,
    /// It will get no pivot, and the parent leaves it out.
    pub is_dropped: bool,
    /// The sum of the squares of its eliminated entries, which weighs its own rounding errors.
    energy: f64,
    /// What earlier pivots have added to its entries of the random vectors.
    probes: Probes<T>,
}

impl<T: Scalar> Line<T> {
    pub fn new(index: u32) -> Self {
        Self { index, is_dropped: false, energy: 0.0, probes: [Scalar::ZERO; PROBES] }
    }

    /// Adds what a child has done to the same line.
    pub fn merge(&mut self, other: &Self) {
        self.energy += other.energy;
        self.probes.iter_mut().zip(other.probes).for_each(|(sum, probe)| *sum = *sum + probe);
    }

    /// Its entries of the random vectors, as it becomes a pivot.
    pub fn pivot_probes(&self) -> Probes<T> {
        let (signs, size) = (split_mix(0, self.index.into()), self.weight().sqrt());
        let own = [size, -size].map(T::Narrow::from_real);
        std::array::from_fn(|probe| self.probes[probe] + own[(signs >> probe & 1) as usize])
    }

    /// Notes that `multiplier` times a pivot's line has cancelled `entry`.
    #[inline]
    pub fn subtract(&mut self, entry: T, multiplier: T, pivot: &Probes<T>) {
        self.energy += entry.abs_squared();
        let multiplier: T::Narrow = multiplier.cast();
        for (probe, &of_pivot) in self.probes.iter_mut().zip(pivot) {
            *probe = *probe - multiplier * of_pivot;
        }
    }

    fn weight(&self) -> f64 {
        (1.0 + self.energy).sqrt()
    }

    /// An estimate of `|y|^2`, with each line in the combination weighted.
    fn norm_squared(&self) -> f64 {
        let sum: f64 = self.probes.iter().map(|probe| probe.abs_squared()).sum();
        self.weight() + sum / PROBES as f64
    }
}

/// Tells rounding errors from entries.
#[derive(Clone, Copy)]
pub(super) struct Noise {
    cap: f64,
}

impl Noise {
    /// To drop an entry is to change `A` by as much. So `|y| |x|` counts only up to about the order
    /// of the matrix, which is what null vectors of ones give.
    pub fn new(rows: usize) -> Self {
        Self { cap: LEAST_CAP + rows as f64 }
    }

    /// Whether a line is a far larger combination than a vector of ones would be.
    pub fn has_grown<T: Scalar>(self, line: &Line<T>) -> bool {
        line.norm_squared() > GROWN * self.cap
    }

    /// Whether an entry in two crossing lines is negligible.
    #[inline]
    pub fn covers<T: Scalar>(self, entry: T, line: &Line<T>, crossing: &Line<T>) -> bool {
        let excess = entry.abs_squared() / (LEAST_NOISE * T::EPSILON).powi(2);
        excess <= 1.0
            || excess <= self.cap.powi(2) && excess <= line.norm_squared() * crossing.norm_squared()
    }

    /// Whether all the entries of a line are.
    pub fn covers_all<T: Scalar>(
        self,
        entries: impl Iterator<Item = T>,
        line: &Line<T>,
        crossing: &[Line<T>],
    ) -> bool {
        entries.zip(crossing).all(|(entry, crossing)| self.covers(entry, line, crossing))
    }
}
