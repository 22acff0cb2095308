//! What solves on a subdomain.

use axeb_core::{Result, SparseMatrix};
use axeb_device::{Buffer, Device};

/// The inverse of a matrix, or something near it. An [`axeb_core::Error::Located`] from it has a row of
/// that matrix, and is given its place.
pub trait Local<T>: Send {
    /// What it is called.
    fn name(&self) -> String;
    /// Takes new values.
    fn update(&mut self, values: &Buffer<T>) -> Result<()>;
    /// Queues `output = A^-1 input`.
    fn solve(&mut self, input: &Buffer<T>, output: &mut Buffer<T>) -> Result<()>;
    /// The block row at each place of those vectors, unless they are in the matrix's order.
    fn order(&self) -> Result<Option<Vec<u32>>> {
        Ok(None)
    }
}

/// What a matrix is.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// That of a subdomain.
    Subdomain,
    /// That of the coarse space, which must be factored.
    Coarse,
}

/// Makes one for a matrix, on a device.
pub type MakeLocal<'a, T> =
    dyn Fn(Role, &SparseMatrix<T>, &Device) -> Result<Box<dyn Local<T>>> + Sync + 'a;
