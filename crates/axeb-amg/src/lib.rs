//! Smoothed-aggregation multigrid, set up and applied on the CPU or on a GPU.
//!
//! A [`Hierarchy`] chooses its aggregates and the patterns of its products from the first values that
//! it is given. Later values only flow through them.
//!
//! # Safety
//!
//! Every launch is on buffers of the hierarchy, which were sized for the patterns that it made.

#![allow(unsafe_code)]

mod aggregation;
mod coarsest;
mod cycle;
mod hierarchy;
mod level;
#[cfg(test)]
mod oracle;
mod product;
mod store;
mod transfer;
mod transpose;
mod tuning;

pub use cycle::Vectors;
pub use hierarchy::{Finest, Hierarchy, Outline};
pub use tuning::Tuning;
