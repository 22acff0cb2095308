//! The C interface. `include/axeb.h` is made from this crate.
//!
//! # Safety
//!
//! Every function has one contract: each pointer is null, or points to what the header says.

#![allow(unsafe_code, unsafe_op_in_unsafe_fn, non_camel_case_types, clippy::missing_safety_doc)]

pub mod data;
pub mod dense;
pub mod distributed;
pub mod factor;
pub mod files;
pub mod gates;
mod handle;
pub mod options;
pub mod preconditioner;
pub mod solver;
pub mod state;
pub mod status;
pub mod triangular;
