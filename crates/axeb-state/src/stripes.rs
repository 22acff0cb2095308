//! Sums of actions, as the stripes that one kernel applies.

use axeb_core::{C64, Result, Scalar, memory};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::state::{ApplyStripes, BATCH_BITS, Stripe, StripesGoal, deposit, extract};
use axeb_kernels::{Ptr, Sums};

use crate::{Action, Amplitude};

/// An action, and its coefficient.
pub type Term = (C64, Action);

/// A sum on one device.
pub struct LoadedSum<T> {
    stripes: Buffer<Stripe>,
    entries: Buffer<T>,
    result: Buffer<Sums>,
    /// Those that its terms mix.
    mixed: u64,
    batches: Batches,
}

/// How the entries that are wanted of a product are dealt out. See [`ApplyStripes`].
#[derive(Clone, Copy)]
struct Batches {
    count: usize,
    len: usize,
    stride: usize,
    leap: usize,
}

impl Batches {
    /// For a power of two of entries, so far apart. A GPU's neighbouring items read side by side.
    fn new(device: &Device, entries: usize, apart: usize) -> Self {
        let len = entries.min(1 << BATCH_BITS);
        let count = entries / len;
        let (stride, leap) = if device.gpu_info().is_some() { (1, count) } else { (len, 1) };
        Self { count, len, stride: stride * apart, leap: leap * apart }
    }

    fn spans(self, targets: u64) -> [u64; BATCH_BITS] {
        std::array::from_fn(|bit| extract(((1 << bit) % self.len * self.leap) as u64, targets))
    }
}

struct Lists {
    batches: Batches,
    stripes: Vec<Stripe>,
    entries: Vec<C64>,
}

impl Lists {
    /// Appends a stripe, unless it is zero.
    fn push(
        &mut self,
        [flips, targets, controls]: [u64; 3],
        entry: impl Fn(usize) -> C64,
    ) -> Result<()> {
        let (len, first_entry) = (1 << targets.count_ones(), self.entries.len() as u64);
        if (0..len).any(|row| entry(row) != C64::ZERO) {
            memory::reserve(&mut self.entries, len)?;
            self.entries.extend((0..len).map(entry));
            let spans = self.batches.spans(targets);
            memory::push(
                &mut self.stripes,
                Stripe { flips, targets, controls, first_entry, spans },
            )?;
        }
        Ok(())
    }

    /// With controls, an action is the identity, and where they are 1 its difference from that.
    fn add(&mut self, (coefficient, action): &Term) -> Result<()> {
        let Action { targets, controls, .. } = *action;
        let identity = if controls == 0 { C64::ZERO } else { *coefficient };
        self.push([0; 3], |_| identity)?;
        (0..1 << action.mixed().count_ones()).try_for_each(|flips: usize| {
            let shift = if flips == 0 { identity } else { C64::ZERO };
            let stripe = [deposit(flips as u64, targets), targets, controls];
            self.push(stripe, |row| coefficient * action.entry(row, row ^ flips) - shift)
        })
    }
}

impl<T: Amplitude> LoadedSum<T> {
    /// Copies a sum to a device, for products with whole vectors of so many rows, a power of two.
    pub fn new(device: &Device, terms: &[Term], rows: usize) -> Result<Self> {
        Self::for_entries(device, terms, rows, 1)
    }

    /// The same for only so many entries of a product, which lie so far apart.
    pub(crate) fn for_entries(
        device: &Device,
        terms: &[Term],
        len: usize,
        apart: usize,
    ) -> Result<Self> {
        assert!(len.is_power_of_two());
        let batches = Batches::new(device, len, apart);
        let mut lists = Lists { batches, stripes: Vec::new(), entries: Vec::new() };
        terms.iter().try_for_each(|term| lists.add(term))?;
        Ok(Self {
            stripes: device.upload(&lists.stripes)?,
            entries: device
                .upload(&memory::collect(lists.entries.iter().map(|entry| entry.cast()))?)?,
            result: device.zeros(1)?,
            mixed: terms.iter().fold(0, |all, (_, action)| all | action.mixed()),
            batches,
        })
    }

    /// Where it is.
    pub fn device(&self) -> &Device {
        self.result.device()
    }

    pub(crate) fn kernel(&self, x: &Buffer<T>, goal: StripesGoal) -> ApplyStripes<T> {
        ApplyStripes {
            stripes: self.stripes.ptr(),
            len: self.stripes.len(),
            entries: self.entries.ptr(),
            x: x.ptr(),
            first_index: 0,
            start: 0,
            stride: self.batches.stride,
            leap: self.batches.leap,
            batch_len: self.batches.len,
            goal,
            y: Ptr::NULL,
            result: self.result.ptr(),
        }
    }

    /// Queues its kernel.
    ///
    /// # Safety
    ///
    /// The entries lie in `x`, and in `y` if that is given. No flip leads out of `x`.
    pub(crate) unsafe fn run(&self, kernel: ApplyStripes<T>) -> Result<()> {
        let launch = Launch::new(kernel, self.batches.count).resident_threads(512);
        // SAFETY: the caller's contract.
        unsafe { launch.run(self.device()) }
    }

    /// Queues `y = A x`, for whole vectors on its device.
    pub fn multiply(&self, x: &Buffer<T>, y: &mut Buffer<T>) -> Result<()> {
        let rows = self.batches.count * self.batches.len;
        assert!(self.mixed < rows as u64);
        x.expect("x", self.device(), rows)?;
        y.expect("the image", self.device(), rows)?;
        let kernel = ApplyStripes { y: y.ptr(), ..self.kernel(x, StripesGoal::Product) };
        // SAFETY: all of that was checked just now.
        unsafe { self.run(kernel) }
    }
}
