//! States whose precision is known only at run time, and gates from the caller's arrays.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use axeb::{
    Amplitude, Buffer, C32, C64, Cause, Communicator, Device, Gate, GateSum, Options, Result,
    State, StateKind, together,
};
use axeb_core::{lock, require};

use crate::{Array, Callback, Element};

/// What the entries of a gate are.
#[derive(Clone, Copy)]
pub enum GateForm {
    /// For [`Gate::dense`].
    Dense,
    /// For [`Gate::diagonal`].
    Diagonal,
    /// For [`Gate::whole_diagonal`].
    WholeDiagonal,
    /// For [`Gate::superoperator`].
    Superoperator,
    /// For [`Gate::kraus`], one matrix after another.
    Kraus,
}

impl GateForm {
    /// In the order of their numbers in C and Python.
    pub const ALL: [Self; 5] =
        [Self::Dense, Self::Diagonal, Self::WholeDiagonal, Self::Superoperator, Self::Kraus];

    /// A gate with a copy of the entries.
    pub fn gate(self, entries: &Array, targets: &[usize], controls: &[usize]) -> Result<Gate> {
        entries.expect(Element::C64, entries.len)?;
        let entries: Vec<C64> = entries.to_vec()?;
        let gate = match self {
            Self::Dense => Gate::dense(entries, targets),
            Self::Diagonal => Gate::diagonal(entries, targets),
            Self::WholeDiagonal => {
                require!(targets.is_empty(), "a diagonal over the whole state takes no targets");
                Gate::whole_diagonal(entries)
            }
            Self::Superoperator => Gate::superoperator(entries, targets),
            Self::Kraus => {
                let each = 4usize.saturating_pow(targets.len() as u32);
                Gate::kraus(&Vec::from_iter(entries.chunks(each)), targets)
            }
        };
        gate?.controlled(controls)
    }
}

/// The caller's numbers of qubits.
pub fn qubits_of(given: impl IntoIterator<Item = i64>) -> Result<Vec<usize>> {
    let refusal =
        |qubit| Cause::Invalid(format!("qubit {qubit} is out of range: qubits are counted from 0"));
    given.into_iter().map(|qubit| Ok(usize::try_from(qubit).map_err(|_| refusal(qubit))?)).collect()
}

fn not_complex(element: Element) -> axeb::Error {
    Cause::Invalid(format!("amplitudes are complex, so they cannot be of type {element}")).into()
}

/// A [`State`] of either precision.
#[allow(missing_docs)]
pub enum AnyState {
    Single(State<C32>),
    Double(State<C64>),
}

/// Evaluates an expression with the [`State`] in an [`AnyState`].
#[macro_export]
macro_rules! with_state {
    ($any:expr, |$state:ident| $body:expr) => {
        match $any {
            $crate::AnyState::Single($state) => $body,
            $crate::AnyState::Double($state) => $body,
        }
    };
}

/// The same with two of one precision.
macro_rules! with_states {
    ($own:expr, $other:expr, |$a:ident, $b:ident| $body:expr) => {
        match ($own, $other) {
            (AnyState::Single($a), AnyState::Single($b)) => $body,
            (AnyState::Double($a), AnyState::Double($b)) => $body,
            _ => Err(Cause::Invalid("the two states differ in precision".to_owned()).into()),
        }
    };
}

impl AnyState {
    /// [`State::on_ranks`].
    pub fn new(
        ranks: &Communicator,
        (kind, qubits): (StateKind, usize),
        element: Element,
        options: &Options,
    ) -> Result<Self> {
        together(ranks, || match element {
            Element::C32 => State::on_ranks(ranks, kind, qubits, options).map(Self::Single),
            Element::C64 => State::on_ranks(ranks, kind, qubits, options).map(Self::Double),
            other => Err(not_complex(other)),
        })
    }

    /// The type of its amplitudes.
    pub fn element(&self) -> Element {
        if matches!(self, Self::Single(_)) { Element::C32 } else { Element::C64 }
    }

    /// All that share it.
    pub fn ranks(&self) -> Communicator {
        with_state!(self, |state| state.ranks().clone())
    }

    /// [`State::read`], wherever the array is.
    pub fn read(&mut self, first: usize, amplitudes: &mut Array) -> Result<()> {
        together(&self.ranks(), || {
            amplitudes.expect(self.element(), amplitudes.len)?;
            with_state!(self, |state| match amplitudes.buffer()? {
                Some(mut buffer) => state.read_on_device(first, &mut buffer),
                None => state.read(first, amplitudes.slice_mut()),
            })
        })
    }

    /// [`State::write`], wherever the array is.
    pub fn write(&mut self, first: usize, amplitudes: &Array) -> Result<()> {
        together(&self.ranks(), || {
            amplitudes.expect(self.element(), amplitudes.len)?;
            with_state!(self, |state| match amplitudes.buffer()? {
                Some(buffer) => state.write_on_device(first, &buffer),
                None => state.write(first, amplitudes.slice()),
            })
        })
    }

    /// [`State::copy_from`].
    pub fn copy_from(
        &mut self,
        first: usize,
        source: &mut Self,
        range: Range<usize>,
    ) -> Result<()> {
        with_states!(self, source, |state, source| state.copy_from(first, source, range))
    }

    /// [`State::inner_product`].
    pub fn inner_product(&mut self, other: &mut Self) -> Result<C64> {
        with_states!(self, other, |state, other| state.inner_product(other))
    }
}

impl Callback {
    /// The product with a sum of gates, for vectors of this type, wherever they are.
    pub fn of_sum(sum: &GateSum, element: Element) -> Result<Self> {
        match element {
            Element::C32 => Self::of_typed_sum::<C32>(sum),
            Element::C64 => Self::of_typed_sum::<C64>(sum),
            other => Err(not_complex(other)),
        }
    }

    fn of_typed_sum<T: Amplitude>(sum: &GateSum) -> Result<Self> {
        let (product, rows, cpu) = (Mutex::new(sum.product::<T>()), sum.rows(), Device::cpu(None)?);
        let lend = move |array: &Array| -> Result<Buffer<T>> {
            array.expect(Element::of::<T>(), rows)?;
            // SAFETY: the contract of `Array::new`.
            let on_cpu = || unsafe { Buffer::borrow(&cpu, array.address().cast(), rows) };
            Ok(array.buffer()?.map_or_else(on_cpu, Ok)?)
        };
        let multiply = move |x: &Array, y: &mut Array| -> Result<()> {
            require!(!x.overlaps(y), "x and its image overlap");
            lock(&product)(&lend(x)?, &mut lend(y)?)
        };
        let function = move |x: &Array, y: &mut Array| multiply(x, y).map_err(axeb::Error::boxed);
        Ok(Self { function: Arc::new(function), takes_device_vectors: true })
    }
}
