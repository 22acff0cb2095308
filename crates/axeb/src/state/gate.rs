//! Operators on a few qubits.

use axeb_core::{first_failing, memory, require};
use axeb_state::{Action, MOST_QUBITS};

use super::StateKind;
use crate::{C64, Cause, Result, Scalar};

/// Until a superoperator meets a state, the qubits of the columns come this far after those of the rows.
const COLUMN_OFFSET: usize = MOST_QUBITS / 2;

/// A matrix, a diagonal or a superoperator on some qubits. `targets[0]` is the least significant bit of
/// its index, and matrices are given row by row. It need not be unitary.
///
/// Clones share the entries. A wide gate keeps a copy on the devices where it was last applied.
#[derive(Clone)]
pub struct Gate {
    action: Action,
    role: Role,
    /// The targets, and then the controls.
    qubits: Vec<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Operator,
    WholeDiagonal,
    Superoperator,
}

/// An error unless the qubits differ, and are below `limit`.
pub(super) fn check_qubits(qubits: &[usize], limit: usize, owner: &str) -> Result<()> {
    for (place, qubit) in qubits.iter().enumerate() {
        require!(
            *qubit < limit,
            "qubit {qubit} is out of range: {owner} has {limit} qubits, counted from 0"
        );
        require!(!qubits[..place].contains(qubit), "qubit {qubit} is named twice");
    }
    Ok(())
}

/// An error unless there are `2^(bits_per_target k)` finite entries, for `k` sound targets.
fn check(what: &str, entries: &[C64], targets: &[usize], bits_per_target: usize) -> Result<()> {
    require!(!targets.is_empty(), "{what} needs at least one target");
    check_qubits(targets, MOST_QUBITS, "the largest state")?;
    let (count, len) = (targets.len(), entries.len());
    let needed = 2f64.powi((bits_per_target * count) as i32);
    let plural = if count == 1 { "" } else { "s" };
    require!(
        len as f64 == needed,
        "{what} on {count} qubit{plural} has {needed} entries, not {len}"
    );
    match first_failing(entries, |entry| Scalar::is_finite(*entry)) {
        Some(place) => Err(Cause::Invalid(format!("entry {place} of {what} is not finite")).into()),
        None => Ok(()),
    }
}

impl Gate {
    /// A matrix of `2^k` rows on `k` targets.
    pub fn dense(matrix: impl Into<Vec<C64>>, targets: &[usize]) -> Result<Self> {
        Self::operator("a matrix", matrix.into(), targets, 2)
    }

    /// A diagonal matrix of `2^k` entries on `k` targets.
    pub fn diagonal(entries: impl Into<Vec<C64>>, targets: &[usize]) -> Result<Self> {
        Self::operator("a diagonal", entries.into(), targets, 1)
    }

    /// A diagonal matrix with an entry for each basis state.
    pub fn whole_diagonal(entries: impl Into<Vec<C64>>) -> Result<Self> {
        let entries = entries.into();
        let len = entries.len();
        require!(
            len > 1 && len.is_power_of_two(),
            "a diagonal over a whole state has 2, 4, 8 or more entries, not {len}"
        );
        let gate = Self::diagonal(entries, &Vec::from_iter(0..len.ilog2() as usize))?;
        Ok(Self { role: Role::WholeDiagonal, ..gate })
    }

    fn operator(what: &str, entries: Vec<C64>, targets: &[usize], bits: usize) -> Result<Self> {
        check(what, &entries, targets, bits)?;
        Ok(Self {
            action: Action::new(entries, targets)?,
            role: Role::Operator,
            qubits: targets.into(),
        })
    }

    /// A matrix of `4^k` rows, which acts on the stacked columns of a density matrix of `k` targets.
    pub fn superoperator(matrix: impl Into<Vec<C64>>, targets: &[usize]) -> Result<Self> {
        let matrix = matrix.into();
        check("a superoperator", &matrix, targets, 4)?;
        check_qubits(targets, COLUMN_OFFSET, "the largest density matrix")?;
        let columns = targets.iter().map(|target| target + COLUMN_OFFSET);
        let action = Action::new(matrix, &Vec::from_iter(targets.iter().copied().chain(columns)))?;
        Ok(Self { action, role: Role::Superoperator, qubits: targets.into() })
    }

    /// The superoperator that takes `X` to the sum of all `K X K'`.
    pub fn kraus(matrices: &[impl AsRef<[C64]>], targets: &[usize]) -> Result<Self> {
        require!(!matrices.is_empty(), "there are no Kraus matrices");
        matrices
            .iter()
            .try_for_each(|matrix| check("a Kraus matrix", matrix.as_ref(), targets, 2))?;
        let size = 1usize << targets.len();
        let entry = |place: usize| -> C64 {
            let (row, column) = (place / size.pow(2), place % size.pow(2));
            let term = |matrix: &[C64]| {
                matrix[row / size * size + column / size].conj()
                    * matrix[row % size * size + column % size]
            };
            matrices.iter().map(|matrix| term(matrix.as_ref())).sum()
        };
        Self::superoperator(memory::collect((0..size.saturating_pow(4)).map(entry))?, targets)
    }

    /// The gate that acts as this one where these qubits are all 1, and elsewhere does nothing.
    pub fn controlled(mut self, controls: &[usize]) -> Result<Self> {
        require!(
            controls.is_empty() || !self.is_superoperator(),
            "a superoperator takes no controls"
        );
        require!(
            controls.is_empty() || self.role != Role::WholeDiagonal,
            "a diagonal over the whole state leaves no qubit to be a control"
        );
        self.qubits.extend(controls);
        check_qubits(&self.qubits, MOST_QUBITS, "the largest state")?;
        Ok(Self { action: self.action.controlled(controls), ..self })
    }

    pub(super) fn is_superoperator(&self) -> bool {
        self.role == Role::Superoperator
    }

    /// As an action on the amplitudes of a state. An operator multiplies a density matrix from the left.
    pub(super) fn action_on(&self, kind: StateKind, qubits: usize) -> Result<Action> {
        let count = self.qubits.len();
        require!(
            self.role != Role::WholeDiagonal || count == qubits,
            "the diagonal is for a state of {count} qubits, but this one has {qubits}"
        );
        check_qubits(&self.qubits, qubits, "the state")?;
        if !self.is_superoperator() {
            return Ok(self.action.clone());
        }
        require!(kind == StateKind::DensityMatrix, "a superoperator needs a density matrix");
        Ok(self.action.moved(|qubit| qubit % COLUMN_OFFSET + qubit / COLUMN_OFFSET * qubits)?)
    }
}
