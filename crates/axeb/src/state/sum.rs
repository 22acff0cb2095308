//! Sums of gates.

use axeb_core::require;
use axeb_state::{LoadedSum, Term};

use super::{Gate, StateKind};
use crate::{Amplitude, Buffer, C64, Operator, Result, Scalar};

/// A sum of gates, such as a Hamiltonian or a Lindbladian: an observable, or an `A` for the Krylov methods.
///
/// On density matrices, a gate that is no superoperator multiplies from the left.
#[derive(Clone)]
pub struct GateSum {
    kind: StateKind,
    pub(super) qubits: usize,
    pub(super) terms: Vec<Term>,
    pub(super) has_superoperator: bool,
}

impl GateSum {
    /// Zero, on states of this kind.
    pub fn new(kind: StateKind, qubits: usize) -> Result<Self> {
        kind.index_bits(qubits)?;
        Ok(Self { kind, qubits, terms: Vec::new(), has_superoperator: false })
    }

    /// Adds a multiple of a gate.
    pub fn add(&mut self, coefficient: impl Into<C64>, gate: &Gate) -> Result<()> {
        let coefficient = coefficient.into();
        require!(Scalar::is_finite(coefficient), "the coefficient {coefficient} is not finite");
        self.terms.push((coefficient, gate.action_on(self.kind, self.qubits)?));
        self.has_superoperator |= gate.is_superoperator();
        Ok(())
    }

    /// The amplitudes of a state.
    pub fn rows(&self) -> usize {
        1 << (self.qubits * self.kind.sides())
    }

    /// A function that queues `y = A x`, on whichever device the two are. It has the terms so far.
    pub fn product<T: Amplitude>(
        &self,
    ) -> impl FnMut(&Buffer<T>, &mut Buffer<T>) -> Result<()> + Send + use<T> {
        let (rows, terms, mut kept) = (self.rows(), self.terms.clone(), None::<LoadedSum<T>>);
        move |x, y| {
            let loaded = match kept.take().filter(|loaded| loaded.device() == x.device()) {
                Some(loaded) => loaded,
                None => LoadedSum::new(x.device(), &terms, rows)?,
            };
            Ok(kept.insert(loaded).multiply(x, y)?)
        }
    }

    /// The same for [`crate::Solver::matrix_free`].
    pub fn operator<T: Amplitude>(&self) -> Operator<T> {
        let mut product = self.product();
        Operator::on_device(self.rows(), move |x, y| product(x, y).map_err(crate::Error::boxed))
    }
}
