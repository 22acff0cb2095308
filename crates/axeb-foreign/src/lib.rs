//! What the Python and C interfaces share: solvers whose scalar type is known only at run time, over
//! arrays that the caller owns, on the host or on a device.

#![allow(unsafe_code)]

mod array;
mod dense;
mod distributed;
mod engine;
mod figures;
mod full_blocks;
mod matrix;
mod set_up;
mod solving;
mod state;
mod stored;
mod value_order;

pub use array::{Array, Element};
pub use dense::DenseView;
pub use distributed::{abandon, ranks_of};
pub use engine::Engine;
pub use figures::Figures;
pub use matrix::{BlockLayout, MatrixView};
pub use set_up::{Callback, ExtraVectors, Kind, SetUp, schur_complement};
pub use solving::Request;
pub use state::{AnyState, GateForm, qubits_of};
pub use stored::{Owned, Stored};

/// Evaluates an expression with `$T` as the scalar type of an [`Element`].
macro_rules! with_scalar {
    ($element:expr, |$T:ident| $body:expr) => {
        match $element {
            Element::F32 => {
                type $T = f32;
                $body
            }
            Element::F64 => {
                type $T = f64;
                $body
            }
            Element::C32 => {
                type $T = axeb::C32;
                $body
            }
            Element::C64 => {
                type $T = axeb::C64;
                $body
            }
            other => Err(axeb::Cause::Invalid(format!("values cannot be of type {other}")).into()),
        }
    };
}
pub(crate) use with_scalar;
