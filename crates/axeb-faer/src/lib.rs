//! Dense products and factorisations on the CPU, by faer.
//!
//! Each runs on the calling thread alone, so its bits do not depend on the number of threads.
//! faer is instantiated here, once for each scalar type, and not in every crate that is generic.

#![allow(unsafe_code)]

mod block;
mod routines;

pub use block::Block;
pub use routines::{Dense, Product};
