//! A pass on the CPU. A tile is copied into vectors of real parts and of imaginary parts.

use std::ops::Range;

use super::{
    Amplitude, LANE_BITS, MOST_TARGETS, Pass, Step, TABLE_SHIFT, deposit, extract, next_subset,
};
use crate::{Ptr, Scalar};

const LANES: usize = 1 << LANE_BITS;

#[repr(C, align(64))]
#[derive(Clone, Copy)]
struct Vector<T: Amplitude> {
    re: [T::Real; LANES],
    im: [T::Real; LANES],
}

impl<T: Amplitude> Vector<T> {
    const ZERO: Self = Self { re: [T::Real::ZERO; LANES], im: [T::Real::ZERO; LANES] };

    #[inline(always)]
    unsafe fn gather(first: Ptr<T>, offsets: &[usize; LANES]) -> Self {
        let mut vector = Self::ZERO;
        for lane in 0..LANES {
            [vector.re[lane], vector.im[lane]] = first.at(offsets[lane]).cast().get(0);
        }
        vector
    }

    #[inline(always)]
    unsafe fn scatter(&self, first: Ptr<T>, offsets: &[usize; LANES]) {
        for lane in 0..LANES {
            first.at(offsets[lane]).cast().set(0, [self.re[lane], self.im[lane]]);
        }
    }

    #[inline(always)]
    unsafe fn splat(value: Ptr<T>) -> Self {
        let [re, im]: [T::Real; 2] = value.cast().get(0);
        Self { re: [re; LANES], im: [im; LANES] }
    }

    #[inline(always)]
    fn add_product(&mut self, a: &Self, b: &Self) {
        for lane in 0..LANES {
            self.re[lane] = a.re[lane].mul_add(b.re[lane], self.re[lane]);
            self.im[lane] = a.re[lane].mul_add(b.im[lane], self.im[lane]);
        }
        for lane in 0..LANES {
            self.re[lane] = (-a.im[lane]).mul_add(b.im[lane], self.re[lane]);
            self.im[lane] = a.im[lane].mul_add(b.re[lane], self.im[lane]);
        }
    }

    /// Takes the lanes of `other` whose numbers have all the bits of `controls`.
    #[inline(always)]
    fn take(&mut self, other: Self, controls: usize) {
        if controls == 0 {
            return *self = other;
        }
        for lane in (0..LANES).filter(|lane| lane & controls == controls) {
            (self.re[lane], self.im[lane]) = (other.re[lane], other.im[lane]);
        }
    }
}

/// The sum of the spans whose bits are set.
#[inline(always)]
fn combine(spans: &[u32], bits: usize) -> u32 {
    let set = spans.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    set.fold(0, |sum, (_, span)| sum ^ span)
}

impl<T: Amplitude, const IS_TENSOR: bool> Pass<T, IS_TENSOR> {
    #[inline(always)]
    pub(super) unsafe fn on_cpu(&self, tiles: Range<usize>) {
        let rest = self.tile & !self.abreast;
        let mut vectors = vec![Vector::<T>::ZERO; 1 << rest.count_ones()];
        let lanes = std::array::from_fn(|lane| deposit(lane as u64, self.abreast) as usize);
        for tile in tiles {
            let corner = self.corner(tile);
            let (first, mut offset) = (self.amplitudes.at(corner as usize), 0);
            for vector in &mut vectors {
                *vector = Vector::gather(first.at(offset as usize), &lanes);
                offset = next_subset(offset, rest);
            }
            for number in 1..self.len {
                self.step_on_cpu(
                    &*self.steps.at(number).0,
                    self.first_index | corner,
                    &mut vectors,
                );
            }
            for vector in &vectors {
                vector.scatter(first.at(offset as usize), &lanes);
                offset = next_subset(offset, rest);
            }
        }
    }

    #[inline(always)]
    unsafe fn step_on_cpu(&self, step: &Step, index: u64, vectors: &mut [Vector<T>]) {
        let entries = self.entries.at(step.first_entry as usize);
        match step.width {
            _ if !step.acts_on(index) => {}
            0 => multiply(step, entries.at(extract(index, step.diagonal) as usize), vectors),
            1 => mix::<T, 2>(step, 2, entries, vectors),
            2 => mix::<T, 4>(step, 4, entries, vectors),
            3 => mix::<T, 8>(step, 8, entries, vectors),
            width => mix::<T, { 1 << MOST_TARGETS }>(step, 1 << width, entries, vectors),
        }
    }
}

/// The work index of a diagonal is the place in the tile.
#[inline(always)]
unsafe fn multiply<T: Amplitude>(step: &Step, table: Ptr<T>, vectors: &mut [Vector<T>]) {
    let (lane_spans, spans) = step.spans.split_at(LANE_BITS);
    let lanes = std::array::from_fn(|lane| (combine(lane_spans, lane) >> TABLE_SHIFT) as usize);
    // What changes from one vector to the next, by the length of the carry.
    let carries: [u32; 16] =
        std::array::from_fn(|len| combine(spans, (2 << len) - 1) >> TABLE_SHIFT);
    let (controls, mut entry) = (step.inner_controls as usize, 0);
    for (place, vector) in vectors.iter_mut().enumerate() {
        if place & (controls / LANES) == controls / LANES {
            let factors = match lanes[LANES - 1] {
                0 => Vector::splat(table.at(entry as usize)),
                _ => Vector::gather(table.at(entry as usize), &lanes),
            };
            let mut product = Vector::ZERO;
            product.add_product(&factors, vector);
            vector.take(product, controls % LANES);
        }
        entry ^= carries[place.trailing_ones() as usize % 16];
    }
}

/// For a matrix of `size` rows, which is at most `ROOM`. It is stored by pairs of rows.
#[inline(always)]
unsafe fn mix<T: Amplitude, const ROOM: usize>(
    step: &Step,
    size: usize,
    entries: Ptr<T>,
    vectors: &mut [Vector<T>],
) {
    let (spans, controls) = (&step.spans[LANE_BITS..], step.inner_controls as usize);
    let place_of = |bits: usize| combine(spans, bits) as usize / LANES;
    let (rows, ones): ([usize; ROOM], _) =
        (std::array::from_fn(place_of), place_of(controls / LANES));
    let free = ((vectors.len() - 1) & !place_of(size - 1) & !ones) as u64;
    let (tile, mut inputs, mut group) = (Ptr(vectors.as_mut_ptr()), [Vector::ZERO; ROOM], 0);
    loop {
        let first = tile.at(group as usize | ones);
        for column in 0..size {
            inputs[column] = first.get(rows[column]);
        }
        for pair in 0..size / 2 {
            let mut sums = [Vector::ZERO; 2];
            for column in 0..size {
                for row in 0..2 {
                    let entry = Vector::splat(entries.at((pair * size + column) * 2 + row));
                    sums[row].add_product(&entry, &inputs[column]);
                }
            }
            for row in 0..2 {
                (*first.at(rows[2 * pair + row]).0).take(sums[row], controls % LANES);
            }
        }
        group = next_subset(group, free);
        if group == 0 {
            return;
        }
    }
}
