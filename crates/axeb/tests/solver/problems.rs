//! Matrices for the tests.

use std::collections::BTreeSet;

use axeb::io::gallery;
use axeb::{Random, Scalar, SparseMatrix, Triplet};

/// The blocks off the diagonal, and the number of block rows.
pub struct Graph(pub BTreeSet<(usize, usize)>, pub usize);

impl Graph {
    fn symmetric(rows: usize, edges: impl Iterator<Item = (usize, usize)>) -> Self {
        Self(edges.filter(|(i, j)| i != j).flat_map(|(i, j)| [(i, j), (j, i)]).collect(), rows)
    }

    /// Seven points, which make no triangles.
    pub fn grid([nx, ny, nz]: [usize; 3]) -> Self {
        let edges = (0..nx * ny * nz).flat_map(|i| {
            let steps = [(1, i % nx > 0), (nx, i / nx % ny > 0), (nx * ny, i >= nx * ny)];
            steps.into_iter().filter(|step| step.1).map(move |step| (i, i - step.0))
        });
        Self::symmetric(nx * ny * nz, edges)
    }

    /// A grid with faults and a well, whose cells are all coupled: ragged rows, and triangles.
    pub fn faulted_grid(shape: [usize; 3], random: &mut Random) -> Self {
        let Self(mut edges, rows) = Self::grid(shape);
        let faults = (0..rows / 4).map(|_| (random.below(rows), random.below(rows)));
        edges.extend(Self::symmetric(rows, faults).0);
        let well: Vec<usize> = (0..14).map(|_| random.below(rows)).collect();
        edges.extend(
            Self::symmetric(rows, well.iter().flat_map(|&i| well.iter().map(move |&j| (i, j)))).0,
        );
        Self(edges, rows)
    }

    /// No symmetry and no locality.
    pub fn scattered(rows: usize, per_row: usize, random: &mut Random) -> Self {
        let edges = (0..rows * per_row).map(|_| (random.below(rows), random.below(rows)));
        Self(edges.filter(|(i, j)| i != j).collect(), rows)
    }

    pub fn band(rows: usize, half_width: usize) -> Self {
        let edges = (0..rows).flat_map(|i| (i.saturating_sub(half_width)..i).map(move |j| (i, j)));
        Self::symmetric(rows, edges)
    }

    /// One dense row and column.
    pub fn arrow(rows: usize, hub: usize) -> Self {
        Self::symmetric(rows, (0..rows).map(|i| (i, hub)))
    }

    /// Random values, well conditioned, whose diagonal blocks cannot be inverted without pivoting.
    pub fn matrix<T: Scalar>(&self, size: usize, random: &mut Random) -> SparseMatrix<T> {
        let Self(edges, rows) = self;
        let mut weights = vec![1.0; *rows];
        edges.iter().for_each(|&(i, _)| weights[i] += 1.0);
        let mut triplets = Vec::new();
        for (i, j) in edges.iter().copied().chain((0..*rows).map(|i| (i, i))) {
            for (r, c) in (0..size).flat_map(|r| (0..size).map(move |c| (r, c))) {
                let small = random.scalar::<T>().scaled(1.0 / size as f64);
                let value = match (i == j, (r + 1) % size == c) {
                    (true, true) => small + T::from_real(1.0 + weights[i]),
                    (true, false) if r == c => T::ZERO,
                    _ => small,
                };
                triplets.push(Triplet::new((i * size + r) as u32, (j * size + c) as u32, value));
            }
        }
        SparseMatrix::from_triplets((rows * size, rows * size), size, &triplets).unwrap()
    }

    /// Random values on the symmetrised graph: Hermitian, and positive definite by dominance.
    pub fn hermitian<T: Scalar>(&self, size: usize, random: &mut Random) -> SparseMatrix<T> {
        let mut triplets = Vec::new();
        for entry in self.matrix::<T>(size, random).triplets() {
            let (i, j, value) = (entry.row, entry.column, random.scalar::<T>());
            let weight = T::from_real(value.abs() + 0.1);
            let entries = [(i, j, value), (j, i, value.conj()), (i, i, weight), (j, j, weight)];
            triplets.extend(entries.map(|(i, j, value)| Triplet::new(i, j, value)));
        }
        SparseMatrix::from_triplets((self.1 * size, self.1 * size), size, &triplets).unwrap()
    }

    /// That of a symmetric graph, with no shift: a pure Neumann problem.
    pub fn laplacian(&self) -> SparseMatrix<f64> {
        let pattern = self.matrix::<f64>(1, &mut Random::new(0));
        let degree = |row| pattern.pattern().row(row).len() as f64 - 1.0;
        changed(&pattern, |row, column, _| if row == column { degree(row) } else { -1.0 })
    }
}

/// Poisson on a 50 x 50 grid, with 1e10 added to each diagonal entry of the boundary.
pub fn penalized_poisson() -> SparseMatrix<f64> {
    let on_boundary = |row: usize| [row % 50, row / 50].iter().any(|&at| at == 0 || at == 49);
    changed(&from_gallery::<f64>("poisson2d:50"), |row, column, value| {
        if row == column && on_boundary(row) { value + 1e10 } else { value }
    })
}

/// A small matrix from its rows. Zeros are not stored, except within blocks.
pub fn from_rows<const N: usize>(block_size: usize, rows: [[f64; N]; N]) -> SparseMatrix<f64> {
    let entries =
        (0..N * N).map(|k| Triplet::new((k / N) as u32, (k % N) as u32, rows[k / N][k % N]));
    let triplets: Vec<_> = entries.filter(|entry| entry.value != 0.0).collect();
    SparseMatrix::from_triplets((N, N), block_size, &triplets).unwrap()
}

pub fn from_gallery<T: Scalar>(name: &str) -> SparseMatrix<T> {
    gallery::make(name).unwrap().into_complex().unwrap().into_sparse().unwrap().cast().unwrap()
}

/// The same pattern, with each value replaced by `change(row, column, value)`.
pub fn changed<T: Scalar>(
    a: &SparseMatrix<T>,
    change: impl Fn(usize, usize, T) -> T,
) -> SparseMatrix<T> {
    let values = a.values().iter().enumerate().map(|(index, &value)| {
        let (row, column) = a.pattern().place_of_value(a.block_size(), index);
        change(row, column, value)
    });
    a.with_values(values.collect()).unwrap()
}

/// A random `x`, and `A x`.
pub fn solution_and_rhs<T: Scalar>(a: &SparseMatrix<T>) -> (Vec<T>, Vec<T>) {
    let x = Random::new(7).vector(a.rows()).unwrap();
    let b = a.multiply(&x).unwrap();
    (x, b)
}

pub fn shuffled(len: usize, random: &mut Random) -> Vec<u32> {
    let mut permutation: Vec<u32> = (0..len as u32).collect();
    (1..len).for_each(|last| permutation.swap(last, random.below(last + 1)));
    permutation
}
