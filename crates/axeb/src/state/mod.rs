//! State vectors and density matrices of qubits.

mod gate;
mod placement;
mod sum;

use std::ops::Range;

use axeb_core::{first_failing, memory, require};
use axeb_kernels::state::MOST_TARGETS;
use axeb_state::{Home, MOST_QUBITS, Register};

use crate::{Amplitude, Buffer, C64, Cause, Communicator, Device, Options, Result, together};
pub use gate::Gate;
pub use sum::GateSum;

/// What the amplitudes of a [`State`] stand for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum StateKind {
    /// A vector of `2^n`.
    Vector,
    /// A matrix of `2^n` rows, column after column.
    DensityMatrix,
}

impl StateKind {
    fn sides(self) -> usize {
        if self == Self::Vector { 1 } else { 2 }
    }

    /// Those of an amplitude's index, unless no such state can be.
    fn index_bits(self, qubits: usize) -> Result<usize> {
        let (most, name) = (MOST_QUBITS / self.sides(), self.name());
        require!((1..=most).contains(&qubits), "{name} has from 1 to {most} qubits, not {qubits}");
        Ok(qubits * self.sides())
    }

    fn name(self) -> &'static str {
        if self == Self::Vector { "a state vector" } else { "a density matrix" }
    }
}

/// The state of some qubits. Qubit 0 is the least significant bit of an amplitude's index.
///
/// Gates are queued, and run many to a pass when a result is read.
///
/// ```
/// use axeb::{C64, Gate, Options, State};
///
/// let hadamard = [1.0, 1.0, 1.0, -1.0].map(|entry| C64::from(entry / 2f64.sqrt()));
/// let flip = [0.0, 1.0, 1.0, 0.0].map(C64::from);
/// let mut state = State::<C64>::new(3, &Options::default())?;
/// state.apply(&Gate::dense(hadamard, &[0])?)?;
/// state.apply(&Gate::dense(flip, &[2])?.controlled(&[0])?)?;
/// let outcomes = state.probabilities(&[0, 2])?;
/// assert!((outcomes[0b00] - 0.5).abs() < 1e-15 && (outcomes[0b11] - 0.5).abs() < 1e-15);
/// # Ok::<(), axeb::Error>(())
/// ```
pub struct State<T: Amplitude> {
    register: Register<T>,
    kind: StateKind,
    qubits: usize,
    why: String,
}

impl<T: Amplitude> State<T> {
    /// A vector in which all qubits are 0. Of the options, it reads `device`, `threads`, `gpu_memory`
    /// and `cancel`. A list of GPUs splits it.
    pub fn new(qubits: usize, options: &Options) -> Result<Self> {
        Self::on_ranks(&Communicator::alone(), StateKind::Vector, qubits, options)
    }

    /// The same as a density matrix.
    pub fn density_matrix(qubits: usize, options: &Options) -> Result<Self> {
        Self::on_ranks(&Communicator::alone(), StateKind::DensityMatrix, qubits, options)
    }

    /// One that is split over a power of two of ranks. All make each call that takes `&mut self`, in the
    /// same order and with the same gates.
    #[inline(never)]
    pub fn on_ranks(
        ranks: &Communicator,
        kind: StateKind,
        qubits: usize,
        options: &Options,
    ) -> Result<Self> {
        together(ranks, || {
            options.validate()?;
            ranks.check_same("the kind and size of a state", (kind, qubits, T::NAME))?;
            let (register, why) = placement::open(kind.index_bits(qubits)?, ranks, options)?;
            Self { register, kind, qubits, why }.with_whole_columns()
        })
    }

    /// One that is split over a power of two of devices that are already open.
    pub fn on_devices(
        devices: &[Device],
        kind: StateKind,
        qubits: usize,
        options: &Options,
    ) -> Result<Self> {
        let (ranks, cancel) = (Communicator::alone(), options.cancel.clone());
        let home = Home { devices: devices.into(), ranks, budget: options.gpu_memory, cancel };
        let (register, why) =
            (Register::new(kind.index_bits(qubits)?, home)?, "the devices were given".to_owned());
        Self { register, kind, qubits, why }.with_whole_columns()
    }

    fn with_whole_columns(self) -> Result<Self> {
        require!(
            self.kind == StateKind::Vector || self.register.own_qubits() >= self.qubits,
            "a density matrix of {} columns cannot be split over more devices or ranks",
            1usize << self.qubits
        );
        Ok(self)
    }

    /// Whether it is a vector or a density matrix.
    pub fn kind(&self) -> StateKind {
        self.kind
    }

    /// The number of its qubits.
    pub fn qubits(&self) -> usize {
        self.qubits
    }

    /// The number of its amplitudes, on all ranks.
    pub fn amplitude_count(&self) -> usize {
        1 << (self.qubits * self.kind.sides())
    }

    /// The amplitudes that this rank has.
    pub fn own_range(&self) -> Range<usize> {
        self.register.own_range()
    }

    /// Where those are, in equal parts.
    pub fn devices(&self) -> Vec<Device> {
        self.register.devices()
    }

    /// Why they are there.
    pub fn why(&self) -> &str {
        &self.why
    }

    /// All that share it.
    pub fn ranks(&self) -> &Communicator {
        self.register.ranks()
    }

    fn together<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        together(&self.ranks().clone(), || work(self))
    }

    /// Queues a gate. An operator `U` takes a density matrix `X` to `U X U'`.
    #[inline(never)]
    pub fn apply(&mut self, gate: &Gate) -> Result<()> {
        self.together(|state| {
            let action = gate.action_on(state.kind, state.qubits)?;
            if state.kind == StateKind::Vector || gate.is_superoperator() {
                return Ok(state.register.apply(&[action])?);
            }
            let on_the_right = action.moved(|qubit| qubit + state.qubits)?.conjugated();
            Ok(state.register.apply(&[action, on_the_right])?)
        })
    }

    /// Whether [`State::apply`] would only queue a matrix on so many targets, and wait for no work or rank.
    pub fn only_queues(&self, targets: usize) -> bool {
        targets <= MOST_TARGETS && self.ranks().size() == 1 && !self.register.is_queue_full()
    }

    /// Runs the queue, and waits for it.
    #[inline(never)]
    pub fn synchronize(&mut self) -> Result<()> {
        self.together(|state| Ok(state.register.synchronize()?))
    }

    /// Drops the queue, and puts all qubits back to 0.
    pub fn reset(&mut self) -> Result<()> {
        self.together(|state| Ok(state.register.reset()?))
    }

    /// The 2-norm of the amplitudes. For a density matrix, that is the root of its purity.
    pub fn norm(&mut self) -> Result<f64> {
        self.together(|state| Ok(state.register.squared_norm()?.sqrt()))
    }

    /// `<self|other>`, or for density matrices `trace(self' other)`.
    #[inline(never)]
    pub fn inner_product(&mut self, other: &mut Self) -> Result<C64> {
        self.together(|state| {
            let [own, theirs] = [&*state, &*other]
                .map(|state| format!("{} of {} qubits", state.kind.name(), state.qubits));
            require!(own == theirs, "there is no inner product of {own} with {theirs}");
            Ok(state.register.inner_product(&mut other.register)?)
        })
    }

    /// The probability of each value of some qubits, of which the first is the least significant bit. They
    /// add up to the squared norm of a vector, or to the trace of a density matrix.
    #[inline(never)]
    pub fn probabilities(&mut self, qubits: &[usize]) -> Result<Vec<f64>> {
        self.together(|state| {
            gate::check_qubits(qubits, state.qubits, "the state")?;
            state.ranks().check_same("the list of qubits", qubits)?;
            Ok(match state.kind {
                StateKind::Vector => state.register.probabilities(qubits)?,
                StateKind::DensityMatrix => state.register.populations(qubits)?,
            })
        })
    }

    /// `<x|A|x>`, or for a density matrix `trace(A X)`.
    pub fn expectation(&mut self, gate: &Gate) -> Result<C64> {
        self.together(|state| {
            let mut sum = GateSum::new(state.kind, state.qubits)?;
            sum.add(1.0, gate)?;
            state.expectation_of_sum(&sum)
        })
    }

    /// The same for all terms of a sum, in one pass.
    #[inline(never)]
    pub fn expectation_of_sum(&mut self, sum: &GateSum) -> Result<C64> {
        self.together(|state| {
            let (given, own) = (sum.qubits, state.qubits);
            require!(given == own, "the sum is for {given} qubits, but the state has {own}");
            require!(!sum.has_superoperator, "a superoperator has no expectation value");
            let terms = sum
                .terms
                .iter()
                .map(|(factor, action)| ([factor.re, factor.im].map(f64::to_bits), action));
            state.ranks().check_same("the observable", Vec::from_iter(terms))?;
            Ok(match state.kind {
                StateKind::Vector => state.register.expectation(&sum.terms)?,
                StateKind::DensityMatrix => state.register.trace_with(&sum.terms)?,
            })
        })
    }

    /// All amplitudes.
    pub fn to_vec(&mut self) -> Result<Vec<T>> {
        self.together(|state| {
            let mut amplitudes = memory::zeros(state.amplitude_count())?;
            state.read(0, &mut amplitudes).map(|()| amplitudes)
        })
    }

    /// Copies out the amplitudes from `first` on. Each rank may name any range.
    #[inline(never)]
    pub fn read(&mut self, first: usize, amplitudes: &mut [T]) -> Result<()> {
        self.together(|state| Ok(state.register.read(first, amplitudes)?))
    }

    /// Overwrites the amplitudes from `first` on. Each rank may name any range, and where several name an
    /// amplitude the last of them counts.
    #[inline(never)]
    pub fn write(&mut self, first: usize, amplitudes: &[T]) -> Result<()> {
        self.together(|state| match first_failing(amplitudes, |value| value.is_finite()) {
            Some(place) => {
                Err(Cause::Invalid(format!("entry {place} of the amplitudes is not finite")).into())
            }
            None => Ok(state.register.write(first, amplitudes)?),
        })
    }

    /// [`State::read`] into a buffer on any device, within [`State::own_range`].
    pub fn read_on_device(&mut self, first: usize, amplitudes: &mut Buffer<T>) -> Result<()> {
        self.together(|state| Ok(state.register.read_into(first, amplitudes)?))
    }

    /// [`State::write`] in the same way. The values are not checked.
    pub fn write_on_device(&mut self, first: usize, amplitudes: &Buffer<T>) -> Result<()> {
        self.together(|state| Ok(state.register.write_from(first, amplitudes)?))
    }

    /// Overwrites the amplitudes from `first` on with a range of those of any other state.
    #[inline(never)]
    pub fn copy_from(
        &mut self,
        first: usize,
        source: &mut Self,
        range: Range<usize>,
    ) -> Result<()> {
        self.together(|state| Ok(state.register.copy_from(first, &mut source.register, range)?))
    }
}
