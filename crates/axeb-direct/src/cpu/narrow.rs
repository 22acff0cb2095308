//! Substitution with a front so small that calling a dense library would cost more than the work.
//!
//! SAFETY, throughout: as in [`super::solve`].

use std::mem::MaybeUninit;

use axeb_core::Scalar;
use axeb_kernels::Ptr;
use axeb_kernels::entry::vectorized;

use super::stored::Stored;

/// The most rows of such a front.
pub(super) const NARROW_ROWS: usize = 96;

/// A panel of at most one window, and one right-hand side.
pub(super) struct Narrow<T> {
    pub panel: Stored<T>,
    pub pivots: usize,
    pub rows: usize,
    /// The values of its pivots.
    pub own: Ptr<T>,
    /// Whether it starts with a triangle, and not with the inverse of a window.
    pub is_triangular: bool,
}

impl<T: Scalar> Narrow<T> {
    /// Solves for its pivots, and puts what they add to each other row into that row's slot.
    pub unsafe fn forward(&self, slots: &[u32], inbox: Ptr<T>) {
        let own = unsafe { std::slice::from_raw_parts_mut(self.own.0, self.pivots) };
        let mut room = [MaybeUninit::<T>::uninit(); NARROW_ROWS];
        room[..self.rows].fill(MaybeUninit::new(T::ZERO));
        let sums = unsafe { room[..self.rows].assume_init_mut() };
        let add = |sums: &mut [T], first: usize, pivot: usize, factor: T| {
            let column = unsafe { self.panel.entries(first..first + sums.len(), pivot) };
            sums.iter_mut().zip(column).for_each(|(sum, entry)| *sum = *sum + *entry * factor);
        };
        vectorized(
            #[inline(always)]
            || {
                if !self.is_triangular {
                    (0..self.pivots)
                        .for_each(|pivot| add(&mut sums[..self.pivots], 0, pivot, own[pivot]));
                }
                for pivot in 0..self.pivots {
                    let (solved, first) = match self.is_triangular {
                        true => {
                            (unsafe { self.divided(own[pivot] + sums[pivot], pivot) }, pivot + 1)
                        }
                        false => (sums[pivot], self.pivots),
                    };
                    own[pivot] = solved;
                    add(&mut sums[first..], first, pivot, -solved);
                }
            },
        );
        slots
            .iter()
            .zip(&sums[self.pivots..])
            .for_each(|(&slot, &sum)| unsafe { inbox.set(slot as usize, sum) });
    }

    /// Solves for its pivots with the adjoint, given the `results` of the columns `below`.
    pub unsafe fn backward(&self, below: &[u32], results: Ptr<T>) {
        let mut room = [MaybeUninit::<T>::uninit(); NARROW_ROWS];
        let given = (0..self.pivots).map(|pivot| unsafe { self.own.get(pivot) });
        let known =
            given.chain(below.iter().map(|&column| unsafe { results.get(column as usize) }));
        known.enumerate().for_each(|(row, value)| room[row] = MaybeUninit::new(value));
        let x = unsafe { room[..self.rows].assume_init_mut() };
        let dot = |x: &[T], first: usize, pivot: usize| {
            let column = unsafe { self.panel.entries(first..first + x.len(), pivot) };
            column.iter().zip(x).fold(T::ZERO, |sum, (entry, &x)| sum + entry.conj() * x)
        };
        for pivot in (0..self.pivots).rev() {
            let first = if self.is_triangular { pivot + 1 } else { self.pivots };
            let rest = x[pivot] - dot(&x[first..], first, pivot);
            x[pivot] = if self.is_triangular { unsafe { self.divided(rest, pivot) } } else { rest };
        }
        for pivot in 0..self.pivots {
            let solved =
                if self.is_triangular { x[pivot] } else { dot(&x[..self.pivots], 0, pivot) };
            unsafe { self.own.set(pivot, solved) };
        }
    }

    #[inline(always)]
    unsafe fn divided(&self, value: T, pivot: usize) -> T {
        value.scaled(1.0 / unsafe { self.panel.column(pivot).get(pivot) }.re())
    }
}
