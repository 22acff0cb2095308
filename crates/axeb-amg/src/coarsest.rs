//! The inverse of the coarsest level, which the host finds.

use axeb_core::{Result, Scalar, memory};
use axeb_device::Buffer;
use axeb_kernels::amg::NOISE;

use crate::level::Level;
use crate::store::Store;

/// A level with up to so many rows is inverted.
pub(crate) const MOST_ROWS: usize = 100;

pub(crate) struct Coarsest<T> {
    /// The block row and column of each entry.
    places: Vec<[usize; 2]>,
    /// That of `M^-1 A`, by columns.
    pub inverse: Buffer<T>,
}

impl<T: Scalar> Coarsest<T> {
    pub fn new(store: &Store, level: &Level<T>) -> Result<Self> {
        let pattern = &level.pattern;
        let [starts, columns] = pattern.to_host(store.device)?;
        let of_row = |row: usize| {
            let columns = &columns[starts[row] as usize..starts[row + 1] as usize];
            columns.iter().map(move |&column| [row, column as usize])
        };
        let places = (0..pattern.count).flat_map(of_row).collect();
        Ok(Self { places, inverse: store.lasting(level.rows().pow(2))? })
    }

    /// Waits for the level's values, and follows them.
    pub fn refresh(&mut self, level: &Level<T>) -> Result<()> {
        let (rows, size) = (level.rows(), level.size);
        let (scales, mut dense) =
            (level.inverses.to_vec()?, memory::zeros::<T::Wide>(rows * rows)?);
        for (block, [top, left]) in level.values.to_vec()?.chunks(size * size).zip(&self.places) {
            for (index, value) in block.iter().enumerate() {
                let (row, column) = (top * size + index / size, left * size + index % size);
                dense[column * rows + row] = scales[row].cast::<T::Wide>() * value.cast();
            }
        }
        let noise = |(mass, scale): (f64, &T)| NOISE * T::EPSILON * mass * scale.abs();
        let noise: Vec<f64> = level.masses.to_vec()?.into_iter().zip(&scales).map(noise).collect();
        invert(&mut dense, noise);
        self.inverse.write(&memory::collect(dense.iter().map(|value| value.cast()))?)
    }
}

/// Gauss-Jordan elimination in place, with the largest pivot of the diagonal first. What is left once
/// every pivot is noise belongs to the null space, and gets zeros.
fn invert<T: Scalar>(matrix: &mut [T], mut noise: Vec<f64>) {
    let rows = noise.len();
    let mut open: Vec<usize> = (0..rows).collect();
    let mut saved = vec![T::ZERO; rows];
    loop {
        let size = |place: usize| matrix[open[place] * (rows + 1)].abs();
        let sound = (0..open.len()).filter(|&place| size(place) > noise[open[place]]);
        let Some(place) = sound.max_by(|&a, &b| size(a).total_cmp(&size(b))) else { break };
        let pivot = open.swap_remove(place);
        let inverse = matrix[pivot * (rows + 1)].recip();
        saved.copy_from_slice(&matrix[pivot * rows..][..rows]);
        // A row takes in the rounding errors of those that are subtracted from it.
        open.iter().for_each(|&row| noise[row] += (saved[row] * inverse).abs() * noise[pivot]);
        matrix[pivot * rows..][..rows].fill(T::ZERO);
        matrix[pivot * (rows + 1)] = T::ONE;
        for column in matrix.chunks_mut(rows) {
            let factor = column[pivot] * inverse;
            column
                .iter_mut()
                .zip(&saved)
                .for_each(|(entry, &above)| *entry = *entry - above * factor);
            column[pivot] = factor;
        }
    }
    for (null, other) in open.iter().flat_map(|&null| (0..rows).map(move |other| (null, other))) {
        (matrix[null * rows + other], matrix[other * rows + null]) = (T::ZERO, T::ZERO);
    }
}
