//! Matrices that need pivoting, and their trees.

use std::sync::Arc;

use axeb_core::random::Random;
use axeb_core::{C64, Cancel, Pattern, Scalar, SparseMatrix, Triplet, max_norm};
use axeb_graph::elimination::OrderChoice;
use axeb_graph::ordering::places_in;

use super::oracle::Rows;
use crate::delayed::{Delayed, Symmetry};
use crate::{Pivoting, Symbolic};

fn analyze(pattern: &Pattern, order: OrderChoice) -> Arc<Symbolic> {
    Symbolic::new((pattern, 1), Pivoting::NONE, order, false, &Cancel::default()).unwrap()
}

/// A matrix in the making. Entries in the same place are summed.
pub struct Entries<T> {
    pub n: usize,
    pub symmetry: Symmetry,
    pub list: Vec<Triplet<T>>,
}

impl<T: Scalar> Entries<T> {
    pub fn new(n: usize, symmetry: Symmetry) -> Self {
        Self { n, symmetry, list: Vec::new() }
    }

    pub fn push(&mut self, row: usize, column: usize, value: T) {
        self.list.push(Triplet::new(row as u32, column as u32, value));
    }

    /// Adds an entry, and its mirror image if the kind has one.
    pub fn add(&mut self, row: usize, column: usize, value: T) {
        self.push(row, column, value);
        if self.symmetry != Symmetry::General {
            self.push(column, row, self.symmetry.mirror(value));
        }
    }

    /// Adds a random entry on each side of the diagonal.
    pub fn couple(&mut self, first: usize, second: usize, random: &mut Random) {
        self.add(first, second, random.scalar());
        self.add(second, first, random.scalar());
    }

    /// Orders the matrix, and scales it by a power of two to a largest entry near 1.
    pub fn ordered(&self, order: OrderChoice) -> Problem<T> {
        let build = |list: &[_]| SparseMatrix::from_triplets((self.n, self.n), 1, list).unwrap();
        let mirrored = self.list.iter().map(|entry| Triplet::new(entry.column, entry.row, T::ZERO));
        let whole = build(&self.list.iter().copied().chain(mirrored).collect::<Vec<_>>());
        let symbolic = analyze(whole.pattern(), order);

        let scale = axeb_kernels::scalar::normalizer(max_norm(whole.values()).max(1.0));
        let places = places_in(&symbolic.order).unwrap();
        let renumbered = self.list.iter().map(|&Triplet { row, column, value }| {
            Triplet::new(places[row as usize], places[column as usize], value.scaled(scale))
        });
        Problem { a: build(&renumbered.collect::<Vec<_>>()), symmetry: self.symmetry, symbolic }
    }
}

pub struct Problem<T> {
    pub a: SparseMatrix<T>,
    pub symmetry: Symmetry,
    pub symbolic: Arc<Symbolic>,
}

impl<T: Scalar> Problem<T> {
    pub fn factor(&self) -> Delayed<T> {
        Delayed::new(&self.symbolic.tree, &self.a, self.symmetry, &Cancel::default()).unwrap()
    }

    pub fn dense(&self) -> Rows {
        let (n, entry) = (self.a.rows(), |i, j| self.a.get(i, j).map_or(C64::ZERO, Scalar::cast));
        (0..n).map(|i| (0..n).map(|j| entry(i, j)).collect()).collect()
    }

    /// The larger backward error, in epsilons, of consistent systems with `A` and with `A^T`.
    pub fn backward_error(&self, factor: &Delayed<T>) -> f64 {
        let n = self.a.rows();
        let errors = [false, true].map(|is_transposed| {
            let wanted = Random::new(1).vector::<T>(n).unwrap();
            let (b, _) = self.product(&wanted, is_transposed);
            let mut x: Vec<T> = b.iter().map(|value| value.cast()).collect();
            factor.solve(&mut x, is_transposed).unwrap();
            let (product, norm) = self.product(&x, is_transposed);
            let residual: Vec<C64> = b.iter().zip(product).map(|(b, ax)| b - ax).collect();
            max_norm(&residual) / (norm * max_norm(&x) + max_norm(&b) + f64::MIN_POSITIVE)
        });
        max_norm(&errors) / T::EPSILON
    }

    /// `A x` or `A^T x`, and that matrix's largest row sum.
    fn product(&self, x: &[T], is_transposed: bool) -> (Vec<C64>, f64) {
        let (mut product, mut sums) = (vec![C64::ZERO; x.len()], vec![0.0; x.len()]);
        for Triplet { row, column, value } in self.a.triplets() {
            let (to, from) = if is_transposed { (column, row) } else { (row, column) };
            product[to as usize] += value.cast::<C64>() * x[from as usize].cast::<C64>();
            sums[to as usize] += value.abs();
        }
        (product, max_norm(&sums))
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Family {
    Sparse,
    ZeroDiagonal,
    SaddlePoint,
    /// Skew-symmetric, if the kind is general.
    Skew,
    /// A sum of fewer outer products than it has rows.
    LowRank,
}

impl Family {
    pub const ALL: [Self; 5] =
        [Self::Sparse, Self::ZeroDiagonal, Self::SaddlePoint, Self::Skew, Self::LowRank];

    /// A matrix of small integers, so that its rank is exact.
    pub fn draw<T: Scalar>(self, n: usize, symmetry: Symmetry, random: &mut Random) -> Entries<T> {
        let mut entries = Entries::new(n, symmetry);
        let count = if matches!(self, Self::LowRank) { n } else { n * (1 + random.below(5)) };
        for _ in 0..count {
            let (row, column, value) = (random.below(n), random.below(n), integer::<T>(random));
            match self {
                Self::ZeroDiagonal | Self::Skew if row == column => {}
                Self::SaddlePoint if row.min(column) >= 2 * n / 3 => {}
                Self::LowRank if random.below(4) == 0 => {}
                Self::LowRank => add_outer_product(&mut entries, random),
                Self::Skew if symmetry == Symmetry::General => {
                    entries.push(row, column, value);
                    entries.push(column, row, -value);
                }
                _ => entries.add(row, column, value),
            }
        }
        entries
    }
}

fn integer<T: Scalar>(random: &mut Random) -> T {
    T::from_parts(random.below(5) as f64 - 2.0, random.below(3) as f64 - 1.0)
}

fn add_outer_product<T: Scalar>(entries: &mut Entries<T>, random: &mut Random) {
    let sign = if random.below(2) == 0 { T::ONE } else { -T::ONE };
    let mut vector = || [(); 3].map(|()| (random.below(entries.n), integer::<T>(random)));
    let left = vector();
    let right = if entries.symmetry == Symmetry::General { vector() } else { left };
    for (row, x) in left {
        for (column, y) in right {
            entries.push(row, column, sign * x * entries.symmetry.mirror(y));
        }
    }
}

/// The edges of a cube of `side^dimensions` nodes.
pub fn grid_edges(side: usize, dimensions: u32) -> impl Iterator<Item = (usize, usize)> {
    (0..side.pow(dimensions)).flat_map(move |node| {
        let steps = (0..dimensions).map(move |axis| side.pow(axis));
        steps.filter(move |step| node / step % side + 1 < side).map(move |step| (node, node + step))
    })
}

/// A graph's Laplacian, plus `shift` times the identity.
pub fn laplacian<T: Scalar>(
    n: usize,
    edges: impl Iterator<Item = (usize, usize)>,
    shift: f64,
    symmetry: Symmetry,
) -> Entries<T> {
    let mut entries = Entries::new(n, symmetry);
    for (i, j) in edges.flat_map(|(i, j)| [(i, j), (j, i)]) {
        entries.push(i, i, T::ONE);
        entries.push(i, j, -T::ONE);
    }
    (0..n).for_each(|i| entries.push(i, i, T::from_real(shift)));
    entries
}
