//! Random numbers that do not depend on which thread draws them.

use std::f64::consts::TAU;

use axeb_core::Result;
use axeb_core::random::Random;
use bytemuck::Pod;

use crate::parallel::tabulate;

/// A stream for every cell, point or entry. It can be drawn again instead of being stored.
#[derive(Clone, Copy)]
pub struct Streams {
    key: u64,
}

impl Streams {
    pub fn new(random: &mut Random) -> Self {
        Self { key: random.bits() }
    }

    pub fn at(self, index: usize) -> Random {
        Random::new(self.key.wrapping_add(index as u64))
    }

    /// One draw from each of the first `len` streams.
    pub fn draw<T: Pod + Send>(
        self,
        len: usize,
        draw: impl Fn(&mut Random) -> T + Sync,
    ) -> Result<Vec<T>> {
        tabulate(len, |index| draw(&mut self.at(index)))
    }
}

/// A standard normal draw, by Box and Muller. `libm` rounds alike on every platform.
pub fn normal(random: &mut Random) -> f64 {
    let radius = (-2.0 * libm::log(1.0 - random.uniform(0.0, 1.0))).sqrt();
    radius * libm::cos(random.uniform(0.0, TAU))
}
