//! Plain serial twins of the kernels, in complex double precision. They share no code with them.

use std::collections::BTreeMap;

use axeb::{C64, Scalar, SparseMatrix, Triplet};

/// A square row-major block.
type Block = Vec<Vec<C64>>;

fn times(block: &Block, x: &[C64]) -> Vec<C64> {
    block.iter().map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect()
}

fn product(a: &Block, b: &Block) -> Block {
    let entry = |row: &Vec<C64>, j: usize| row.iter().zip(b).map(|(a, b)| a * b[j]).sum();
    a.iter().map(|row| (0..a.len()).map(|j| entry(row, j)).collect()).collect()
}

fn subtract(from: &mut [C64], amount: &[C64]) {
    from.iter_mut().zip(amount).for_each(|(from, amount)| *from -= amount);
}

fn inverse(block: &Block) -> Block {
    let n = block.len();
    let unit = |i| (0..n).map(move |j| C64::from(f64::from(i == j)));
    let mut rows: Block =
        (0..n).map(|i| block[i].iter().copied().chain(unit(i)).collect()).collect();
    for k in 0..n {
        let best = (k..n).max_by(|&i, &j| rows[i][k].norm().total_cmp(&rows[j][k].norm()));
        rows.swap(k, best.unwrap());
        let pivot_row: Vec<C64> = rows[k].iter().map(|value| value / rows[k][k]).collect();
        for row in &mut rows {
            let multiple: Vec<C64> = pivot_row.iter().map(|value| value * row[k]).collect();
            subtract(row, &multiple);
        }
        rows[k] = pivot_row;
    }
    rows.into_iter().map(|row| row[n..].to_vec()).collect()
}

pub fn widen<T: Scalar>(vector: &[T]) -> Vec<C64> {
    vector.iter().map(|value| value.cast()).collect()
}

/// `U^-1 L^-1 d` for the textbook block ILU(0), whose `L` has a unit diagonal.
pub fn ilu0<T: Scalar>(a: &SparseMatrix<T>, d: &[T]) -> Vec<C64> {
    incomplete_lu(a, d, false)
}

/// The same where elimination changes only diagonal blocks.
pub fn dilu<T: Scalar>(a: &SparseMatrix<T>, d: &[T]) -> Vec<C64> {
    incomplete_lu(a, d, true)
}

/// The diagonal blocks are their own factor.
pub fn jacobi<T: Scalar>(a: &SparseMatrix<T>, d: &[T]) -> Vec<C64> {
    let size = a.block_size();
    let in_block = |entry: &Triplet<T>| entry.row as usize / size == entry.column as usize / size;
    let diagonal: Vec<_> = a.triplets().filter(in_block).collect();
    ilu0(&SparseMatrix::from_triplets((a.rows(), a.rows()), size, &diagonal).unwrap(), d)
}

/// The matrix with zeros stored where ILU(k) has fill, by a dense table of levels.
pub fn with_fill<T: Scalar>(a: &SparseMatrix<T>, most_level: u32) -> SparseMatrix<T> {
    let (n, size) = (a.pattern().rows(), a.block_size());
    let mut levels = vec![vec![most_level + 1; n]; n];
    for (i, row) in levels.iter_mut().enumerate() {
        a.pattern().row(i).iter().for_each(|&j| row[j as usize] = 0);
    }
    let pairs_from = |first: usize| (first..n).flat_map(move |i| (first..n).map(move |j| (i, j)));
    for k in 0..n {
        for (i, j) in pairs_from(k + 1) {
            levels[i][j] = levels[i][j].min(levels[i][k] + levels[k][j] + 1);
        }
    }
    let kept = pairs_from(0).filter(|&(i, j)| levels[i][j] <= most_level);
    let zeros = kept.map(|(i, j)| Triplet::new((i * size) as u32, (j * size) as u32, T::ZERO));
    let triplets: Vec<_> = a.triplets().chain(zeros).collect();
    SparseMatrix::from_triplets((a.rows(), a.rows()), size, &triplets).unwrap()
}

fn incomplete_lu<T: Scalar>(a: &SparseMatrix<T>, d: &[T], diagonal_only: bool) -> Vec<C64> {
    let size = a.block_size();
    let zero = || vec![vec![C64::ZERO; size]; size];
    let mut rows: Vec<BTreeMap<usize, Block>> =
        (0..a.rows() / size).map(|i| BTreeMap::from([(i, zero())])).collect();
    for entry in a.triplets() {
        let (i, j) = (entry.row as usize, entry.column as usize);
        rows[i / size].entry(j / size).or_insert_with(zero)[i % size][j % size] =
            entry.value.cast();
    }
    let mut inverses: Vec<Block> = Vec::new();
    for i in 0..rows.len() {
        let mut row = std::mem::take(&mut rows[i]);
        for k in row.range(..i).map(|(&k, _)| k).collect::<Vec<_>>() {
            let multiplier = product(&row[&k], &inverses[k]);
            for (j, upper) in rows[k].range(k + 1..) {
                if let Some(target) = row.get_mut(j).filter(|_| !diagonal_only || *j == i) {
                    let update = product(&multiplier, upper);
                    target
                        .iter_mut()
                        .zip(&update)
                        .for_each(|(line, amount)| subtract(line, amount));
                }
            }
            row.insert(k, multiplier);
        }
        inverses.push(inverse(&row[&i]));
        rows[i] = row;
    }

    let mut x: Vec<Vec<C64>> = d.chunks(size).map(widen).collect();
    for (i, row) in rows.iter().enumerate() {
        for (&j, block) in row.range(..i) {
            let term = times(block, &x[j]);
            subtract(&mut x[i], &term);
        }
    }
    for (i, row) in rows.iter().enumerate().rev() {
        for (&j, block) in row.range(i + 1..) {
            let term = times(block, &x[j]);
            subtract(&mut x[i], &term);
        }
        x[i] = times(&inverses[i], &x[i]);
    }
    x.concat()
}

pub fn multiply<T: Scalar>(a: &SparseMatrix<T>, x: &[T]) -> Vec<C64> {
    let mut y = vec![C64::ZERO; a.rows()];
    for entry in a.triplets() {
        y[entry.row as usize] += entry.value.cast::<C64>() * x[entry.column as usize].cast::<C64>();
    }
    y
}

pub fn dot(a: &[C64], b: &[C64]) -> C64 {
    a.iter().zip(b).map(|(a, b)| a.conj() * b).sum()
}

/// `a + factor b`.
fn plus(a: &[C64], factor: C64, b: &[C64]) -> Vec<C64> {
    a.iter().zip(b).map(|(a, b)| a + factor * b).collect()
}

type Inverse<'a> = &'a dyn Fn(&[C64]) -> Vec<C64>;

/// `|r| / |b|` after each iteration of the textbook preconditioned CG.
pub fn cg_residuals(a: &SparseMatrix<C64>, b: &[C64], inverse: Inverse, count: usize) -> Vec<f64> {
    let (mut r, mut p) = (b.to_vec(), inverse(b));
    let iterate = |_| {
        let (q, rho) = (multiply(a, &p), dot(&r, &inverse(&r)));
        r = plus(&r, -rho / dot(&p, &q), &q);
        let z = inverse(&r);
        p = plus(&z, dot(&r, &z) / rho, &p);
        (dot(&r, &r).re / dot(b, b).re).sqrt()
    };
    (0..count).map(iterate).collect()
}

/// The least `|r| / |b|` over each Krylov space of `A M^-1`: `b`, less its projection on the image.
pub fn least_residuals(
    a: &SparseMatrix<C64>,
    b: &[C64],
    inverse: Inverse,
    count: usize,
) -> Vec<f64> {
    let less_projection = |v: Vec<C64>, on: &Vec<C64>| plus(&v, -dot(on, &v) / dot(on, on), on);
    let mut images: Vec<Vec<C64>> = Vec::new();
    let iterate = |_| {
        let next = multiply(a, &inverse(images.last().map_or(b, Vec::as_slice)));
        images.push(images.iter().fold(next, less_projection));
        let r = images.iter().fold(b.to_vec(), less_projection);
        (dot(&r, &r).re / dot(b, b).re).sqrt()
    };
    (0..count).map(iterate).collect()
}

/// `|actual - expected|2 / |expected|2`; NaN if anything is.
pub fn distance<T: Scalar>(actual: &[T], expected: &[C64]) -> f64 {
    assert_eq!(actual.len(), expected.len());
    let scale = expected.iter().map(|value| value.norm()).fold(f64::MIN_POSITIVE, f64::max);
    let squares = |vector: &[C64]| vector.iter().map(|v| v.unscale(scale).norm_sqr()).sum::<f64>();
    let mut difference = widen(actual);
    subtract(&mut difference, expected);
    (squares(&difference) / squares(expected).max(f64::MIN_POSITIVE)).sqrt()
}

pub fn relative_residual<T: Scalar>(a: &SparseMatrix<T>, x: &[T], b: &[T]) -> f64 {
    distance(&multiply(a, x), &widen(b))
}

#[track_caller]
pub fn assert_close<T: Scalar>(actual: &[T], expected: &[C64], tolerance: f64, what: &str) {
    let distance = distance(actual, expected);
    assert!(distance <= tolerance, "{what} in {}: off by {distance:e}", T::NAME);
}

/// `|b - A x|inf / (|A|inf |x|inf + |b|inf)`.
pub fn backward_error<T: Scalar>(a: &SparseMatrix<T>, x: &[T], b: &[T]) -> f64 {
    let largest = |sizes: Vec<f64>| sizes.into_iter().max_by(f64::total_cmp).unwrap_or(0.0);
    let r = multiply(a, x).iter().zip(widen(b)).map(|(ax, b)| (b - ax).norm()).collect();
    let rows = (0..a.rows()).map(|row| a.row(row).map(|(_, value)| value.abs()).sum()).collect();
    let [x, b] = [x, b].map(|vector| largest(vector.iter().map(|value| value.abs()).collect()));
    largest(r) / (largest(rows) * x + b).max(f64::MIN_POSITIVE)
}

/// The rows of the textbook Cholesky factor of `A(p, p)`.
pub fn cholesky<T: Scalar>(a: &SparseMatrix<T>, p: &[u32]) -> Vec<Vec<C64>> {
    let mut l = vec![vec![C64::ZERO; p.len()]; p.len()];
    for i in 0..p.len() {
        for j in 0..=i {
            let entry = a.get(p[i] as usize, p[j] as usize).map_or(C64::ZERO, T::cast);
            let rest = entry - dot(&l[j][..j], &l[i][..j]);
            l[i][j] = if i == j { rest.re.sqrt().into() } else { rest / l[j][j] };
        }
    }
    l
}

/// The textbook's elimination with complete pivoting, on the dense matrix.
pub struct Eliminated {
    pub sign: C64,
    pub logarithm: f64,
    /// The smallest pivot over the largest: a rough inverse of the condition.
    pub spread: f64,
}

fn dense_rows<T: Scalar>(a: &SparseMatrix<T>) -> Vec<Vec<C64>> {
    let row = |i| (0..a.rows()).map(|j| a.get(i, j).map_or(C64::ZERO, T::cast)).collect();
    (0..a.rows()).map(row).collect()
}

pub fn eliminate<T: Scalar>(a: &SparseMatrix<T>) -> Eliminated {
    let (mut rows, n) = (dense_rows(a), a.rows());
    let (mut sign, mut sizes) = (C64::ONE, Vec::new());
    for k in 0..n {
        let size = |&(i, j): &(usize, usize)| Scalar::abs(rows[i][j]);
        let places = (k..n).flat_map(|i| (k..n).map(move |j| (i, j)));
        let (p, q) = places.max_by(|a, b| size(a).total_cmp(&size(b))).unwrap();
        sizes.push(size(&(p, q)));
        if sizes[k] == 0.0 {
            return Eliminated { sign: C64::ZERO, logarithm: f64::NEG_INFINITY, spread: 0.0 };
        }
        rows.swap(k, p);
        rows.iter_mut().for_each(|row| row.swap(k, q));
        let pivot_row = rows[k].clone();
        sign *= pivot_row[k] / if (p == k) == (q == k) { sizes[k] } else { -sizes[k] };
        for row in &mut rows[k + 1..] {
            let multiple = row[k] / pivot_row[k];
            row.iter_mut().zip(&pivot_row).for_each(|(entry, above)| *entry -= multiple * above);
        }
    }
    let [least, most] =
        [f64::min, f64::max].map(|pick| sizes.iter().copied().reduce(pick).unwrap_or(1.0));
    Eliminated { sign, logarithm: sizes.iter().map(|size| size.ln()).sum(), spread: least / most }
}

/// The eigenvalues of a Hermitian matrix, by Jacobi's rotations.
pub fn eigenvalues<T: Scalar>(a: &SparseMatrix<T>) -> Vec<f64> {
    let (mut rows, n) = (dense_rows(a), a.rows());
    for (p, q) in (0..12).flat_map(|_| (0..n).flat_map(|p| (0..p).map(move |q| (p, q)))) {
        let size = Scalar::abs(rows[p][q]);
        if size < 1e-30 {
            continue;
        }
        let angle = 0.5 * (2.0 * size / (rows[p][p].re - rows[q][q].re)).atan();
        let (c, s) = (angle.cos(), rows[p][q] / size * angle.sin());
        for row in &mut rows {
            (row[p], row[q]) = (row[p] * c + row[q] * s.conj(), row[q] * c - row[p] * s);
        }
        let (before, from_p) = rows.split_at_mut(p);
        for (upper, lower) in from_p[0].iter_mut().zip(&mut before[q]) {
            (*upper, *lower) = (*upper * c + *lower * s, *lower * c - *upper * s.conj());
        }
    }
    (0..n).map(|i| rows[i][i].re).collect()
}

/// Entry by entry, conjugated or not.
pub fn transposed<T: Scalar>(a: &SparseMatrix<T>, conjugates: bool) -> SparseMatrix<T> {
    let mirror = |entry: Triplet<T>| {
        Triplet::new(
            entry.column,
            entry.row,
            if conjugates { entry.value.conj() } else { entry.value },
        )
    };
    SparseMatrix::from_triplets(
        (a.rows(), a.rows()),
        1,
        &a.triplets().map(mirror).collect::<Vec<_>>(),
    )
    .unwrap()
}
