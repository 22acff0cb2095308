//! The geometry of a copy: runs of bytes, at a pitch on each side.

use axeb_kernels::Ptr;

/// One end of a copy, on the host or on a GPU.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    pub first: Ptr<u8>,
    /// The bytes from the start of one run to that of the next.
    pub pitch: usize,
}

impl Side {
    /// For runs that start `stride` elements apart.
    pub fn new<T>(first: *const T, stride: usize) -> Self {
        Self { first: Ptr(first.cast_mut().cast()), pitch: stride.saturating_mul(size_of::<T>()) }
    }

    fn at(self, run: usize, byte: usize) -> Self {
        Self { first: self.first.at(run * self.pitch + byte), ..self }
    }
}

/// A copy of `runs` runs of `width` bytes.
#[derive(Clone, Copy)]
pub(crate) struct Transfer {
    pub to: Side,
    pub from: Side,
    pub width: usize,
    pub runs: usize,
}

impl Transfer {
    /// Runs that touch on both sides become one.
    pub fn new(to: Side, from: Side, width: usize, runs: usize) -> Self {
        if to.pitch == width && from.pitch == width {
            Self { to, from, width: width * runs, runs: 1 }
        } else {
            Self { to, from, width, runs }
        }
    }

    pub fn bytes(&self) -> usize {
        self.width * self.runs
    }

    /// One of the runs.
    pub fn run(&self, run: usize) -> Self {
        Self { to: self.to.at(run, 0), from: self.from.at(run, 0), runs: 1, ..*self }
    }

    /// Pieces of at most `most` bytes that together make this copy, which is not empty.
    pub fn pieces(self, most: usize) -> impl ExactSizeIterator<Item = Self> + Send {
        let (across, runs_each) = (self.width.div_ceil(most), (most / self.width).max(1));
        (0..across * self.runs.div_ceil(runs_each)).map(move |index| {
            let (run, byte) = (index / across * runs_each, index % across * most);
            Self {
                to: self.to.at(run, byte),
                from: self.from.at(run, byte),
                width: most.min(self.width - byte),
                runs: runs_each.min(self.runs - run),
            }
        })
    }

    /// The same in two steps: into a packed buffer, and out of it.
    pub fn through(&self, buffer: Ptr<u8>) -> (Self, Self) {
        let packed = Side { first: buffer, pitch: self.width };
        let step = |to, from| Self::new(to, from, self.width, self.runs);
        (step(packed, self.from), step(self.to, packed))
    }

    /// # Safety
    ///
    /// Both sides are host memory of this extent.
    pub unsafe fn on_host(&self) {
        for Self { to, from, width, .. } in (0..self.runs).map(|run| self.run(run)) {
            // SAFETY: the caller's contract.
            unsafe { std::ptr::copy(from.first.0, to.first.0, width) };
        }
    }
}
