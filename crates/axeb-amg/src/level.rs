//! The matrix of one level, its smoother, and its vectors.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::amg::{Blocks, ScaleMatrix};

use crate::store::{Pattern, Store, in_teams};

pub(crate) struct Level<T: Scalar> {
    pub pattern: Pattern,
    /// The rows of a node.
    pub size: usize,
    pub values: Buffer<T>,
    /// As in [`ScaleMatrix`].
    pub masses: Buffer<f64>,
    pub inverses: Buffer<T>,
    pub rounded: Buffer<T::Narrow>,
    /// The right-hand side, the solution, and a spare one.
    pub vectors: [Buffer<T::Narrow>; 3],
}

impl<T: Scalar> Level<T> {
    pub fn new(store: &Store, pattern: Pattern, size: usize) -> Result<Self> {
        let (rows, len) = (pattern.count * size, pattern.len.saturating_mul(size * size));
        Ok(Self {
            pattern,
            size,
            values: store.lasting(len)?,
            masses: store.lasting(rows)?,
            inverses: store.lasting(rows)?,
            rounded: store.lasting(len)?,
            vectors: [store.lasting(rows)?, store.lasting(rows)?, store.lasting(rows)?],
        })
    }

    /// The number of scalar rows.
    pub fn rows(&self) -> usize {
        self.pattern.count * self.size
    }

    pub fn blocks(&self) -> Blocks<T> {
        self.pattern.with(self.values.ptr(), (self.size, self.size))
    }

    /// A longer row is that of a hub, such as a well or a constraint, and is left to the smoother.
    pub fn longest_row(&self) -> usize {
        128 + 16 * self.pattern.len.div_ceil(self.pattern.count.max(1))
    }

    /// Follows new values, and on a coarse level new masses.
    pub fn scale(&self, device: &Device, is_finest: bool) -> Result<()> {
        let lanes_log = self.pattern.lanes_log(self.rows(), 2);
        let kernel = ScaleMatrix {
            matrix: self.blocks(),
            masses: self.masses.ptr(),
            is_finest,
            inverses: self.inverses.ptr(),
            rounded: self.rounded.ptr().cast(),
            lanes_log,
        };
        // SAFETY: the crate's.
        unsafe { in_teams(kernel, self.rows(), lanes_log).run(device) }
    }
}
