//! Substitution with any sparse triangle, for one right-hand side or many.
//!
//! Vectors keep the caller's numbering. The triangle is stored as *lines* in the order of the work.
//! On the CPU a line is a row. On a GPU it is a row, or a *partial sum* of a long row, which that
//! row then refers to as to one more unknown.
//!
//! A warp takes a [`Slice`] of independent *groups*. A group is up to 32 lines that depend on each
//! other, such as a piece of a supernode or of a chain: the warp first subtracts all that comes
//! from outside, and then substitutes through the group's dense triangle by shuffles.

pub mod analysis;
mod cpu;
mod gpu;
mod load;
mod piece;
mod stored;
mod transpose;

use bytemuck::{Pod, Zeroable};

pub use cpu::SubstituteRows;
pub use gpu::{PACK_BYTES, SubstituteSlices};
pub use load::{LoadTriangle, source};
pub use stored::{Entry, Parts, Reading, StoredRow, Triangle};
pub use transpose::CopyPanel;

use crate::{Ptr, Scalar};

/// The most outside entries that a lane has.
pub const LANE_ENTRIES: usize = 8;

/// As few lanes as hold a line's entries, but no more than `most`; as a logarithm.
#[inline(always)]
pub fn ways_log(entries: usize, most: usize) -> u8 {
    entries.div_ceil(LANE_ENTRIES).next_power_of_two().min(most).trailing_zeros() as u8
}

/// Groups of one shape. Each has `1 << size_log` lines, some of which may be padding, and each
/// line has `1 << ways_log` consecutive lanes that share its outside entries.
#[repr(C, align(16))]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Slice {
    /// Outside entry `e` of lane `l` is slot `first_slot + e * lanes + l`.
    pub first_slot: u32,
    /// Its first line.
    pub first_line: u32,
    /// The entry of line `i` for member `s` of its group is `first_inside + s * lines + i`.
    pub first_inside: u32,
    shape: u32,
}

/// The extents of a [`Slice`].
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The lanes of all its groups.
    pub lanes: u32,
    /// The outside entries of each lane.
    pub width: u32,
    /// One less than the lines in its largest group.
    pub steps: u32,
    /// See [`Slice`].
    pub size_log: u32,
    /// See [`Slice`].
    pub ways_log: u32,
}

impl Shape {
    /// The lines of all its groups.
    #[inline(always)]
    pub fn lines(self) -> u32 {
        self.lanes >> self.ways_log
    }

    /// Its slots, lines and inside entries.
    #[inline(always)]
    pub fn extents(self) -> [usize; 3] {
        let (lanes, lines) = (self.lanes as usize, self.lines() as usize);
        [lanes * self.width as usize, lines, lines * self.steps as usize]
    }

    /// The slot, counted from the slice's first, of a line's outside entry number `turn`.
    #[inline(always)]
    pub fn slot(self, line: usize, turn: usize) -> usize {
        let lane = (line << self.ways_log) + (turn & ((1 << self.ways_log) - 1));
        (turn >> self.ways_log) * self.lanes as usize + lane
    }
}

impl Slice {
    /// A slice that starts at these places.
    #[inline(always)]
    pub fn new([first_slot, first_line, first_inside]: [u32; 3], shape: Shape) -> Self {
        let Shape { lanes, width, steps, size_log, ways_log } = shape;
        let shape = lanes | width << 8 | steps << 16 | size_log << 24 | ways_log << 28;
        Self { first_slot, first_line, first_inside, shape }
    }

    /// Its extents.
    #[inline(always)]
    pub fn shape(self) -> Shape {
        let field = |shift: u32, bits: u32| self.shape >> shift & ((1 << bits) - 1);
        Shape {
            lanes: field(0, 8),
            width: field(8, 8),
            steps: field(16, 8),
            size_log: field(24, 4),
            ways_log: field(28, 4),
        }
    }
}

/// The stored triangle.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Lines<T> {
    /// For each line, the unknown that it gives, or `PADDING`. Partial sums follow the rows.
    pub targets: Ptr<u32>,
    /// For each line, 1 / its diagonal entry.
    pub inverses: Ptr<T>,
    /// For each slot, the unknown that it multiplies, or `PADDING`.
    pub columns: Ptr<u32>,
    /// For each slot, its value.
    pub values: Ptr<T>,
}

/// Right-hand sides or solutions, in any layout.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Panel<T> {
    /// Entry (0, 0).
    pub first: Ptr<T>,
    /// The elements from one row to the next.
    pub row_stride: usize,
    /// The elements from one column to the next.
    pub column_stride: usize,
}

impl<T: Scalar> Panel<T> {
    /// A panel that is left out.
    pub const NONE: Self = Self { first: Ptr::NULL, row_stride: 0, column_stride: 0 };

    /// The address of an entry.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Ptr<T> {
        self.first.at(row * self.row_stride + column * self.column_stride)
    }
}

/// What one substitution reads and writes: `work = output = scale T^-1 input`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Operands<T> {
    /// The right-hand sides. Each entry is read once, before its result is stored.
    pub input: Panel<T>,
    /// Optional, and for a GPU only: a second place for the results, which may be `input`.
    pub output: Panel<T>,
    /// The results, row by row. On a GPU they must start out pending.
    pub work: Ptr<T>,
    /// The elements from one row of `work` to the next.
    pub pitch: usize,
    /// The number of right-hand sides.
    pub count: usize,
    /// The factor.
    pub scale: T,
}
