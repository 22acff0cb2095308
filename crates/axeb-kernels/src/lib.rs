//! GPU kernels, and the scalar and small-block arithmetic that the CPU path calls too.
pub mod scalar;
pub use scalar::{C32, C64, Scalar};
