//! Dense LU and Cholesky, on the CPU, on a GPU, or with the columns dealt out to several GPUs.
//!
//! One schedule serves them all. Only the routines beneath it differ: a panel, a product, a
//! triangular solve and an exchange of rows.

#![allow(unsafe_code)]

mod deal;
mod dealt;
mod export;
mod factor;
mod measure;
mod panel;
mod refine;
mod residual;
mod routines;
mod site;
mod solve;
mod system;
mod team;

pub use axeb_device::Storage;
pub use dealt::DealtMatrix;
pub use export::LuFactors;
pub use factor::Factors;
pub use refine::{Goal, Refined};
pub use routines::subtract_product;
pub use system::{Form, Narrow, Operation, System};
