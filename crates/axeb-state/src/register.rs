//! The amplitudes, and the queue of what is yet to act on them.
//!
//! The bits of an amplitude's index on the devices are *places*. The lowest are those within a share, and the
//! rest number the shares. A share that would be smaller than a tile has idle places, which stay 0. A qubit
//! that is to be mixed moves into the shares for a while.

use axeb_comm::Communicator;
use axeb_core::{Cancel, Error, Result, require};
use axeb_device::{Budget, Device};

use crate::choose::{self, Purpose, Queue};
use crate::program::Program;
use crate::shape::{LEAST_TILE_QUBITS, Shape};
use crate::share::Share;
use crate::{Action, Amplitude, fuse, qubits};

/// The most qubits of a register.
pub const MOST_QUBITS: usize = 50;
/// Shares trade amplitudes in pieces of up to so many qubits' worth.
const DOCK_QUBITS: usize = 21;
/// The queue is run before it holds more actions, or more entries.
const MOST_ACTIONS: usize = 1 << 13;
const MOST_ENTRIES: usize = 1 << 22;

/// Where a register is to be.
pub struct Home {
    /// Those of this process, of one kind. With several ranks, each has one.
    pub devices: Vec<Device>,
    /// All that take part.
    pub ranks: Communicator,
    /// For each device.
    pub budget: Budget,
    /// Stops work between passes, which a later call takes up again.
    pub cancel: Cancel,
}

/// With several ranks, all make each call that can fail, inside [`Communicator::together`].
pub struct Register<T: Amplitude> {
    pub(crate) shares: Vec<Share<T>>,
    pub(crate) ranks: Communicator,
    pub(crate) qubits: usize,
    /// Those of a share.
    pub(crate) own_qubits: usize,
    /// That of each qubit.
    pub(crate) places: Vec<usize>,
    /// On places.
    pub(crate) queue: Queue,
    queued_entries: usize,
    shape: Shape,
    cancel: Cancel,
    /// Whether a change has failed halfway.
    is_spoilt: bool,
}

impl<T: Amplitude> Register<T> {
    /// The state in which all qubits are 0.
    pub fn new(qubits: usize, Home { devices, ranks, budget, cancel }: Home) -> Result<Self> {
        assert!(qubits <= MOST_QUBITS && (ranks.size() == 1 || devices.len() == 1));
        let count = devices.len() * ranks.size();
        require!(
            count.is_power_of_two(),
            "a state is split over a power of two of devices or ranks, not {count}"
        );
        let is_gpu = |device: &Device| device.gpu_info().is_some();
        require!(
            devices.iter().all(is_gpu) || !devices.iter().any(is_gpu),
            "a state cannot be split between the CPU and a GPU"
        );
        let own_qubits = qubits.saturating_sub(count.ilog2() as usize);
        require!(
            own_qubits > 0,
            "{qubits} qubits are too few to split over {count} devices or ranks"
        );
        let stored = own_qubits.max(LEAST_TILE_QUBITS);
        let dock_len = if count > 1 { 1 << DOCK_QUBITS.min(own_qubits - 1) } else { 0 };
        let share = |(number, device): (usize, &Device)| {
            let make =
                |device: &Device| Share::new(device, stored, ranks.rank() + number, dock_len);
            Ok(device.set_up("setting up a state", budget, make)?.0)
        };
        let mut register = Self {
            shares: devices.iter().enumerate().map(share).collect::<Result<_>>()?,
            shape: Shape::new::<T>(&devices, stored),
            ranks,
            qubits,
            own_qubits,
            places: Vec::new(),
            queue: Queue::new(),
            queued_entries: 0,
            cancel,
            is_spoilt: false,
        };
        let Shape { run_qubits, mixed_qubits, .. } = register.shape;
        register.ranks.check_same("the kind of device", (run_qubits, mixed_qubits))?;
        register.start_afresh().map(|()| register)
    }

    /// Puts all qubits back to 0.
    pub fn reset(&mut self) -> Result<()> {
        self.is_spoilt = true;
        self.shares.iter_mut().try_for_each(|share| share.amplitudes.clear())?;
        self.start_afresh()
    }

    fn start_afresh(&mut self) -> Result<()> {
        self.places = (0..self.qubits).map(|qubit| self.home_of(qubit)).collect();
        self.queue.clear();
        if self.ranks.rank() == 0 {
            self.shares[0].amplitudes.write(&[T::ONE])?;
        }
        (self.queued_entries, self.is_spoilt) = (0, false);
        Ok(())
    }

    /// The place of a qubit, unless it has moved.
    pub(crate) fn home_of(&self, qubit: usize) -> usize {
        let idle = LEAST_TILE_QUBITS.saturating_sub(self.own_qubits);
        if qubit < self.own_qubits { qubit } else { qubit + idle }
    }

    /// Those of this process.
    pub fn devices(&self) -> Vec<Device> {
        self.shares.iter().map(|share| share.device().clone()).collect()
    }

    /// All that take part.
    pub fn ranks(&self) -> &Communicator {
        &self.ranks
    }

    pub(crate) fn check_same_ranks(&self, other: &Self) -> Result<()> {
        let [own, theirs] = [&self.ranks, &other.ranks].map(|ranks| (ranks.rank(), ranks.size()));
        require!(own == theirs, "the two states must be split over the same ranks");
        Ok(())
    }

    /// The qubits that tell one device's amplitudes apart.
    pub fn own_qubits(&self) -> usize {
        self.own_qubits
    }

    /// An error unless a share can hold all that the action mixes.
    pub fn check_width(&self, action: &Action) -> Result<()> {
        let (width, own) = (qubits::count(action.mixed()), self.own_qubits);
        require!(
            width <= own,
            "the matrix acts on {width} qubits, but each device or rank has only {own} of them"
        );
        Ok(())
    }

    /// Queues actions of one width, on its qubits. Those that are too wide for a pass run at once.
    pub fn apply(&mut self, actions: &[Action]) -> Result<()> {
        self.check_whole()?;
        actions.iter().try_for_each(|action| self.check_width(action))?;
        if self.ranks.size() > 1 {
            self.ranks.check_same("each gate", actions)?;
        }
        if actions.iter().any(Action::is_wide) {
            return self.apply_wide(actions);
        }
        if self.is_queue_full() {
            self.flush()?;
        }
        let placed =
            actions.iter().map(|action| self.placed(action)).collect::<Result<Vec<_>>>()?;
        self.ranks.any(false)?;
        self.queued_entries += placed.iter().map(Action::len).sum::<usize>();
        self.queue.extend(placed);
        Ok(())
    }

    /// Whether the next action makes it run the queue.
    pub fn is_queue_full(&self) -> bool {
        self.queue.len() >= MOST_ACTIONS || self.queued_entries >= MOST_ENTRIES
    }

    pub(crate) fn placed(&self, action: &Action) -> Result<Action> {
        action.moved(|qubit| self.places[qubit])
    }

    fn check_whole(&self) -> Result<()> {
        require!(!self.is_spoilt, "an earlier error has left the state unknown: reset it first");
        Ok(())
    }

    /// Runs work that leaves the amplitudes unknown if it fails, on any rank.
    pub(crate) fn change(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let was_spoilt = std::mem::replace(&mut self.is_spoilt, true);
        work(self)?;
        self.ranks.any(false)?;
        self.is_spoilt = was_spoilt;
        Ok(())
    }

    /// Hands all that is queued to the devices, and brings each qubit home.
    #[inline(never)]
    pub fn flush(&mut self) -> Result<()> {
        self.check_whole()?;
        let (queue, all) = (std::mem::take(&mut self.queue), qubits::set_of(self.places.clone()));
        self.queue = fuse::into_small_matrices(queue, self.own_qubits.min(2), all);
        self.run_queue()?;
        self.bring_home()?;
        self.run_queue()
    }

    /// The same, and waits for them.
    pub fn synchronize(&mut self) -> Result<()> {
        self.flush()?;
        self.shares.iter().try_for_each(|share| share.device().synchronize())
    }

    fn run_queue(&mut self) -> Result<()> {
        while let Some(first) = self.queue.front().map(Action::mixed) {
            if self.ranks.any(self.cancel.is_cancelled())? {
                return Err(Error::Cancelled);
            }
            match choose::first_within(&self.queue, qubits::first(self.own_qubits)) {
                Some(seed) => self.change(|register| register.run_pass(seed))?,
                None => self.bring_in(first)?,
            }
        }
        self.queued_entries = 0;
        Ok(())
    }

    /// Runs as many actions as one tile holds, among them one that mixes `seed`.
    fn run_pass(&mut self, seed: u64) -> Result<()> {
        let (shape, stored) = (&self.shape, self.shares[0].qubits());
        let (own, size) = (qubits::first(self.own_qubits), shape.mixed_qubits);
        let mixable = match self.own_qubits <= size {
            true => own,
            false => {
                let seed = seed | qubits::first(shape.run_qubits);
                choose::grow(&self.queue, Purpose::Pass, seed, size, own)
            }
        };
        let places = choose::held(&self.queue, Purpose::Pass, mixable);
        let actions = choose::take(&mut self.queue, &places);
        // A control outside the tile saves whole tiles.
        let controls = actions
            .iter()
            .fold(!qubits::first(shape.run_qubits), |all, action| all & action.controls);
        let tile = qubits::filled(mixable, stored & !controls, shape.tile_qubits);
        let tile = qubits::filled(tile, stored, shape.tile_qubits);

        let steps = fuse::into_steps(actions, tile, mixable, shape);
        let mixed = steps.iter().fold(0, |all, step| all | step.mixed());
        let mut steps = steps.iter().peekable();
        while steps.peek().is_some() {
            let mut program = Program::new(shape, tile, mixed);
            while let Some(step) = steps.next_if(|_| program.has_room()) {
                program.push(step);
            }
            self.shares.iter_mut().try_for_each(|share| share.run(&program))?;
        }
        Ok(())
    }
}
