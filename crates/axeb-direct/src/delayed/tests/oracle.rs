//! Plain dense methods in double precision, to compare with.

use axeb_core::{C64, Scalar};

pub type Rows = Vec<Vec<C64>>;

/// The rank of a matrix of small integers, and its determinant, by complete pivoting.
pub fn rank_and_determinant(mut a: Rows) -> (usize, C64) {
    let (n, mut determinant) = (a.len(), C64::ONE);
    for k in 0..n {
        let places = (k..n).flat_map(|i| (k..n).map(move |j| (i, j)));
        let size = |&(i, j): &(usize, usize)| a[i][j].abs_squared();
        let (row, column) = places.max_by(|p, q| size(p).total_cmp(&size(q))).unwrap();
        if size(&(row, column)) < 1e-20 {
            return (k, C64::ZERO);
        }
        a.swap(k, row);
        a.iter_mut().for_each(|row| row.swap(k, column));
        let pivot_row = a[k].clone();
        determinant *= if (row == k) == (column == k) { pivot_row[k] } else { -pivot_row[k] };
        for row in &mut a[k + 1..] {
            let multiplier = row[k] / pivot_row[k];
            row.iter_mut().zip(&pivot_row).for_each(|(entry, &above)| *entry -= multiplier * above);
        }
    }
    (n, determinant)
}

/// Those of a Hermitian matrix, by Jacobi's rotations.
pub fn eigenvalues(mut a: Rows) -> Vec<f64> {
    let (n, sweeps) = (a.len(), 10);
    for (p, q) in (0..sweeps).flat_map(|_| (0..n).flat_map(|q| (0..q).map(move |p| (p, q)))) {
        let size = Scalar::abs(a[p][q]);
        if size < 1e-20 {
            continue;
        }
        let (sine, cosine) = ((2.0 * size / (a[q][q] - a[p][p]).re).atan() / 2.0).sin_cos();
        let sine = a[p][q] * (sine / size);
        let rotate = |x: C64, y: C64, s: C64| (x * cosine - y * s.conj(), x * s + y * cosine);
        for row in &mut a {
            (row[p], row[q]) = rotate(row[p], row[q], sine);
        }
        let [first, second] = a.get_disjoint_mut([p, q]).unwrap();
        for (x, y) in first.iter_mut().zip(second) {
            (*x, *y) = rotate(*x, *y, sine.conj());
        }
    }
    (0..n).map(|k| a[k][k].re).collect()
}
