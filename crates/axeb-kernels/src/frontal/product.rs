//! A tile in registers, and its products with columns in shared memory.

use super::form::Twist;
use super::{TILE_THREADS, WINDOW, tile_size};
use crate::fragment::{self, DEPTH};
use crate::simt;
use crate::triangular::PACK_BYTES;
use crate::{C64, Ptr, Scalar};

/// A warp's quarter of a tile is made of fragments of 16 rows and 8 columns: at most so many.
const MOST_DOWN: usize = 2;
const MOST_ACROSS: usize = 4;

/// Columns as long as a tile's, in shared memory. Their padding keeps the banks of a load apart.
#[derive(Clone, Copy)]
pub(super) struct Sheet<T> {
    address: u32,
    scalar: core::marker::PhantomData<T>,
}

impl<T: Scalar> Sheet<T> {
    pub const PITCH: usize = tile_size::<T>() + 32 / size_of::<T>();
    const EACH: usize = PACK_BYTES / size_of::<T>();

    /// All of shared memory.
    #[inline(always)]
    pub unsafe fn whole() -> Self {
        Self { address: simt::shared_address::<T>(0), scalar: core::marker::PhantomData }
    }

    /// The part from an entry on.
    #[inline(always)]
    pub fn from(self, row: usize, column: usize) -> Self {
        let bytes = (row as u32 + column as u32 * Self::PITCH as u32) * size_of::<T>() as u32;
        Self { address: self.address + bytes, ..self }
    }

    /// That of its first entry.
    #[inline(always)]
    pub fn address(self) -> u32 {
        self.address
    }

    /// The part from an entry on, or else from its mirror image.
    #[inline(always)]
    pub fn mirrored_if(self, condition: bool, row: usize, column: usize) -> Self {
        if condition { self.from(column, row) } else { self.from(row, column) }
    }

    #[inline(always)]
    pub unsafe fn get(self, row: usize, column: usize) -> T {
        simt::load_shared(self.from(row, column).address)
    }

    #[inline(always)]
    pub unsafe fn set(self, row: usize, column: usize, value: T) {
        simt::store_shared(self.from(row, column).address, value);
    }

    #[inline(always)]
    pub unsafe fn set_if(self, condition: bool, row: usize, column: usize, value: T) {
        simt::store_shared_if(condition, self.from(row, column).address, value);
    }

    /// Has the block start to fill `COLUMNS` columns from those at `source`, which are `pitch`
    /// apart. All beyond the first `rows` and `columns` becomes 0, as far as whole packs allow.
    #[inline(always)]
    pub unsafe fn fetch<const COLUMNS: usize, const IS_TENSOR: bool>(
        self,
        source: Ptr<T>,
        pitch: usize,
        (rows, columns): (usize, usize),
    ) {
        let packs = tile_size::<T>() / Self::EACH;
        let (row, first) = (simt::thread() % packs * Self::EACH, simt::thread() / packs);
        for turn in 0..COLUMNS * packs / TILE_THREADS {
            let column = first + turn * (TILE_THREADS / packs);
            let is_read = row < rows && column < columns;
            let offset = if is_read { column as u32 * pitch as u32 + row as u32 } else { 0 };
            let (from, to) = (simt::offset(source, offset, 1), self.from(row, column));
            if IS_TENSOR {
                simt::copy_async(to.address, from, is_read);
                continue;
            }
            let pack: C64 = if is_read { simt::load_relaxed(from.cast()) } else { C64::ZERO };
            for within in 0..Self::EACH {
                to.set(within, 0, (&raw const pack).cast::<T>().add(within).read());
            }
        }
    }
}

/// A thread's entries of its warp's quarter of a tile, laid out as tensor cores want them.
pub(super) struct Fragments<T, const IS_BAND: bool = false>([[[T; 4]; MOST_ACROSS]; MOST_DOWN]);

/// The same where a warp has 16 rows of a window's columns.
pub(super) type Band<T> = Fragments<T, true>;

impl<T: Scalar, const IS_BAND: bool> Fragments<T, IS_BAND> {
    /// The rows and the columns of a warp's part.
    pub const ROWS: usize = if IS_BAND { 16 } else { Self::SIDE };
    pub const SIDE: usize = if IS_BAND { WINDOW } else { tile_size::<T>() / 2 };
    const DOWN: usize = Self::ROWS / 16;
    const ACROSS: usize = Self::SIDE / 8;
    const IS_DOUBLE: bool = size_of::<T>() == size_of::<T::Wide>();

    pub const ZERO: Self = Self([[[T::ZERO; 4]; MOST_ACROSS]; MOST_DOWN]);

    /// The first row and column of the warp's part.
    #[inline(always)]
    pub fn corner() -> (usize, usize) {
        match IS_BAND {
            true => (simt::warp() * Self::ROWS, 0),
            false => (simt::warp() % 2 * Self::ROWS, simt::warp() / 2 * Self::SIDE),
        }
    }

    /// Calls `visit(row, column, entry)` in the strips of 8 columns whose first `is_wanted`.
    #[inline(always)]
    pub fn for_each(
        &mut self,
        is_wanted: impl Fn(usize) -> bool,
        mut visit: impl FnMut(usize, usize, &mut T),
    ) {
        // The pins keep all that depends on an entry's place from being computed early, and spilt.
        let ((top, left), lane) = (Self::corner(), simt::lane());
        let own = [top + lane / 4, left + lane % 4 * 2];
        let [own_row, own_column] = unsafe { [simt::pin(own[0] as u32), simt::pin(own[1] as u32)] };
        for across in 0..Self::ACROSS {
            if !is_wanted(left + 8 * across) {
                continue;
            }
            for odd in 0..2 {
                let column = own_column as usize + 8 * across + odd;
                for eighth in 0..2 * Self::DOWN {
                    let entry = &mut self.0[eighth / 2][across][eighth % 2 * 2 + odd];
                    visit(own_row as usize + 8 * eighth, column, entry);
                }
            }
        }
    }

    /// Adds `A B'`, over the first `COLUMNS` columns of both.
    #[inline(always)]
    pub unsafe fn add_product<const COLUMNS: usize, const IS_TENSOR: bool>(
        &mut self,
        a: Sheet<T>,
        b: Sheet<T>,
        twist: Twist,
    ) {
        let ((top, left), (g, t)) = (Self::corner(), (simt::lane() / 4, simt::lane() % 4));
        if IS_TENSOR && Self::IS_DOUBLE {
            for step in 0..COLUMNS / DEPTH {
                let column = step * DEPTH + t;
                self.add_on_tensor_cores(
                    a.from(top + g, column),
                    b.from(left + g, column),
                    twist.from(column),
                );
            }
        } else {
            for column in 0..COLUMNS {
                self.add_outer_product(
                    a.from(top + g, column),
                    b.from(left + 2 * t, column),
                    twist.from(column),
                );
            }
        }
    }

    /// So many entries that are 8 rows apart.
    #[inline(always)]
    unsafe fn eighths(sheet: Sheet<T>, count: usize, twist: Twist) -> [T; MOST_ACROSS] {
        let mut entries = [T::ZERO; MOST_ACROSS];
        for eighth in 0..count {
            entries[eighth] = twist.apply(sheet.get(8 * eighth, 0));
        }
        entries
    }

    #[inline(always)]
    unsafe fn add_outer_product(&mut self, a: Sheet<T>, b: Sheet<T>, twist: Twist) {
        let a = Self::eighths(a, 2 * Self::DOWN, Twist::NONE);
        let b = [
            Self::eighths(b, Self::ACROSS, twist),
            Self::eighths(b.from(1, 0), Self::ACROSS, twist),
        ];
        for down in 0..Self::DOWN {
            for across in 0..Self::ACROSS {
                let (a, b) = ([a[2 * down], a[2 * down + 1]], [b[0][across], b[1][across]]);
                fragment::add_outer_product(&mut self.0[down][across], a, b);
            }
        }
    }

    #[inline(always)]
    unsafe fn add_on_tensor_cores(&mut self, a: Sheet<T>, b: Sheet<T>, twist: Twist) {
        let (a, b) =
            (Self::eighths(a, 2 * Self::DOWN, Twist::NONE), Self::eighths(b, Self::ACROSS, twist));
        for down in 0..Self::DOWN {
            for across in 0..Self::ACROSS {
                let a = [a[2 * down], a[2 * down + 1]];
                fragment::add_on_tensor_cores(&mut self.0[down][across], a, b[across]);
            }
        }
    }
}
