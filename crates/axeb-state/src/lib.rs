//! A vector of `2^n` amplitudes, on one device or split among several, and matrices that act on a few of
//! its qubits.
//!
//! Actions wait in a queue. They are then fused, and run many to a pass over the memory.

#![allow(unsafe_code)]

mod action;
mod choose;
mod copies;
mod exchange;
mod fuse;
mod measure;
mod program;
mod qubits;
mod register;
mod shape;
mod share;
mod stripes;
mod wide;

pub use action::Action;
pub use axeb_kernels::state::Amplitude;
pub use register::{Home, MOST_QUBITS, Register};
pub use stripes::{LoadedSum, Term};
