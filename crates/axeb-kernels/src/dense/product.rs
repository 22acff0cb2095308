//! `C -= A B`, a tile of `C` to a thread block.

use super::{THREADS, View, WARPS};
use crate::block::BlockSize;
use crate::fragment::{
    DEPTH, add_on_tensor_cores, add_outer_product, add_three_products, of_three_products,
};
use crate::kernel::declare;
use crate::ptr::quotient;
use crate::simt::WARP;
use crate::{Kernel, Ptr, Scalar, Sums, simt};

/// Both operands come through shared memory in chunks, of which so many are under way.
const STAGES: usize = 3;
/// The warps down and across a tile.
const WARPS_DOWN: usize = 2;
const WARPS_ACROSS: usize = 4;
/// A warp holds so many fragments at most, each way.
const MOST: usize = 4;
/// Blocks work through bands of so many rows of tiles, whose operands then stay in L2.
const BAND: usize = 12;

/// With `IS_TENSOR`, it needs [`simt::TENSOR_CAPABILITY`]. No stride is reversed. With `IS_ROUGH` too,
/// it gives up accuracy for speed: single precision is multiplied on tensor cores, as TF32, and complex double
/// precision in three real products.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Product<T, const IS_TENSOR: bool, const IS_LARGE: bool, const IS_ROUGH: bool = false> {
    /// `C`, stored by rows.
    pub target: View<T>,
    /// `A`.
    pub left: View<T>,
    /// `B'`.
    pub right: View<T>,
    /// Whether entries above the diagonal of `C` may be left as they are.
    pub is_lower: bool,
}

type LargeOnTensorCores<T> = Product<T, true, true>;
type SmallOnTensorCores<T> = Product<T, true, false>;
type RoughOnTensorCores<T> = Product<T, true, true, true>;
type LargeOnPlainCores<T> = Product<T, false, true>;
type SmallOnPlainCores<T> = Product<T, false, false>;

declare!("dense_product_large_tensor": LargeOnTensorCores<T>);
declare!("dense_product_small_tensor": SmallOnTensorCores<T>);
declare!("dense_product_rough_tensor": RoughOnTensorCores<T>);
declare!("dense_product_large_plain": LargeOnPlainCores<T>);
declare!("dense_product_small_plain": SmallOnPlainCores<T>);

/// The work of one block of a [`Product`].
#[derive(Clone, Copy)]
pub struct ProductShape {
    /// The rows of its tile.
    pub rows: usize,
    /// The columns of its tile.
    pub columns: usize,
    /// Its shared memory.
    pub shared_bytes: usize,
}

impl ProductShape {
    /// Large tiles read less, and small ones finish sooner.
    #[inline(always)]
    pub const fn of<T: Scalar>(is_large: bool, is_rough: bool) -> Self {
        let side = if is_large { 128 } else { 64 };
        let rows = if size_of::<T>() > size_of::<f64>() { side / 2 } else { side };
        let columns = if has_three_products::<T>(is_rough) { side / 4 * 3 } else { side };
        let stage = Sheet::<T>::bytes(rows) + Sheet::<T>::bytes(columns);
        Self { rows, columns, shared_bytes: STAGES * stage }
    }
}

#[inline(always)]
const fn has_three_products<T>(is_rough: bool) -> bool {
    is_rough && size_of::<T>() > size_of::<f64>()
}

/// A chunk of an operand in shared memory, column by column. Its padding, and an exchange of
/// neighbouring rows, keep the banks apart whether it is filled by rows or by columns.
#[derive(Clone, Copy)]
struct Sheet<T> {
    address: u32,
    rows: usize,
    scalar: core::marker::PhantomData<T>,
}

impl<T: Scalar> Sheet<T> {
    const COLUMNS: usize = if size_of::<T>() > size_of::<f64>() { 8 } else { 16 };

    #[inline(always)]
    const fn bytes(rows: usize) -> usize {
        (rows * size_of::<T>() + 32) * Self::COLUMNS
    }

    /// The entry in row `row + whole_rows`, where the latter is a multiple of 4.
    #[inline(always)]
    fn address(self, row: usize, whole_rows: usize, column: usize) -> u32 {
        let pitch = (Self::bytes(self.rows) / Self::COLUMNS) as u32;
        let row = (row as u32 ^ (column / DEPTH) as u32) + whole_rows as u32;
        self.address + column as u32 * pitch + row * size_of::<T>() as u32
    }
}

/// A thread's part in filling the sheets of one operand: entries of one column, equally far apart.
#[derive(Clone, Copy)]
struct Feeder<T> {
    from: Ptr<T>,
    /// The address of its first entry in the first stage.
    to: u32,
    /// The operand's rows and columns from that entry on.
    rows_left: i32,
    columns_left: i32,
}

impl<T: Scalar> Feeder<T> {
    const ROW_STEP: usize = THREADS / Sheet::<T>::COLUMNS;

    /// Neighbouring lanes read neighbouring elements. With `interleaves`, rows that are 4 apart become
    /// neighbours in the sheet.
    #[inline(always)]
    unsafe fn new(source: View<T>, sheet: Sheet<T>, interleaves: bool) -> Self {
        let (thread, columns) = (simt::thread(), Sheet::<T>::COLUMNS);
        let (row, column) = match source.across == 1 {
            true => (thread / columns, thread % columns),
            false => (thread % Self::ROW_STEP, thread / Self::ROW_STEP),
        };
        let place = if interleaves { row / 8 * 8 + row % 4 * 2 + row / 4 % 2 } else { row };
        Self {
            from: source.at(row, column),
            to: simt::pin(sheet.address(place, 0, column)),
            rows_left: simt::pin((source.rows as u32).wrapping_sub(row as u32)) as i32,
            columns_left: source.columns as i32 - column as i32,
        }
    }

    /// Starts to fill a sheet of so many rows, so many bytes on, with zeros past the operand's ends.
    #[inline(always)]
    unsafe fn feed<const IS_TENSOR: bool>(&mut self, source: View<T>, rows: usize, offset: u32) {
        let (mut from, rows_left) =
            (self.from, if self.columns_left > 0 { self.rows_left } else { 0 });
        for turn in 0..rows / Self::ROW_STEP {
            let to = self.to + offset + (turn * Self::ROW_STEP * size_of::<T>()) as u32;
            let is_read = ((turn * Self::ROW_STEP) as i32) < rows_left;
            if IS_TENSOR {
                simt::copy_scalar_async(to, from, is_read);
            } else {
                simt::store_shared(to, if is_read { from.get(0) } else { T::ZERO });
            }
            from = from.at(Self::ROW_STEP * source.down);
        }
        self.from = self.from.at(Sheet::<T>::COLUMNS * source.across);
        self.columns_left -= Sheet::<T>::COLUMNS as i32;
    }
}

/// What a lane multiplies in one step.
#[derive(Clone, Copy)]
struct Operands<T> {
    left: [[T; 2]; MOST],
    right: [[T; 2]; MOST],
}

type Fragments<T> = [[[T; 4]; MOST]; MOST];

impl<T: Scalar, const IS_TENSOR: bool, const IS_LARGE: bool, const IS_ROUGH: bool> Kernel
    for Product<T, IS_TENSOR, IS_LARGE, IS_ROUGH>
{
    #[inline(always)]
    unsafe fn gpu_thread<S: BlockSize>(&self, _: S, _: usize, _: &mut Sums) {
        let ProductShape { rows, columns, .. } = Self::SHAPE;
        let (target, across) = (self.target, self.target.columns.div_ceil(columns));
        let band = quotient(simt::block(), BAND * across);
        let within = simt::block() - band * BAND * across;
        let height = BAND.min(target.rows.div_ceil(rows) - band * BAND);
        let tile = quotient(within, height);
        let (top, left) = ((band * BAND + within - tile * height) * rows, tile * columns);
        if self.is_lower && top + rows <= left {
            return;
        }
        let own = Self {
            target: target.block(top..target.rows, left..target.columns),
            left: self.left.some_rows(top..target.rows),
            right: self.right.some_rows(left..target.columns),
            ..*self
        };
        own.subtract(&own.multiply());
    }
}

impl<T: Scalar, const IS_TENSOR: bool, const IS_LARGE: bool, const IS_ROUGH: bool>
    Product<T, IS_TENSOR, IS_LARGE, IS_ROUGH>
{
    const SHAPE: ProductShape = ProductShape::of::<T>(IS_LARGE, IS_ROUGH);
    const HAS_THREE_PRODUCTS: bool = has_three_products::<T>(IS_ROUGH);
    const DOWN: usize = Self::SHAPE.rows / WARPS_DOWN / 16;
    const ACROSS: usize = Self::SHAPE.columns / WARPS_ACROSS / 8;
    const USES_TENSOR_CORES: bool =
        IS_TENSOR && (IS_ROUGH || size_of::<T>() == size_of::<T::Wide>());
    const STEPS: usize = Sheet::<T>::COLUMNS / if Self::USES_TENSOR_CORES { DEPTH } else { 1 };

    /// The first row and column of the warp's part of the tile.
    #[inline(always)]
    fn corner() -> (usize, usize) {
        let warp = simt::warp();
        (warp % WARPS_DOWN * 16 * Self::DOWN, warp / WARPS_DOWN * 8 * Self::ACROSS)
    }

    #[inline(always)]
    unsafe fn sheets(stage: usize) -> [Sheet<T>; 2] {
        let ProductShape { rows, columns, shared_bytes } = Self::SHAPE;
        let address = simt::shared_address::<u8>(0) + stage as u32 * (shared_bytes / STAGES) as u32;
        let left = Sheet { address, rows, scalar: core::marker::PhantomData };
        [left, Sheet { address: address + Sheet::<T>::bytes(rows) as u32, rows: columns, ..left }]
    }

    #[inline(always)]
    unsafe fn fetch(&self, [left, right]: &mut [Feeder<T>; 2], stage: usize) {
        let offset = stage as u32 * (Self::SHAPE.shared_bytes / STAGES) as u32;
        left.feed::<IS_TENSOR>(self.left, Self::SHAPE.rows, offset);
        right.feed::<IS_TENSOR>(self.right, Self::SHAPE.columns, offset);
        if IS_TENSOR {
            simt::commit_copies();
        }
    }

    #[inline(always)]
    unsafe fn await_chunk() {
        if IS_TENSOR {
            simt::await_copies::<{ STAGES - 2 }>();
        }
        simt::sync_block();
    }

    /// A lane's two columns of a fragment are 4 apart, so that each store fills whole sectors.
    #[inline(always)]
    unsafe fn operands(&self, stage: usize, step: usize) -> Operands<T> {
        let ((top, first), [left, right]) = (Self::corner(), Self::sheets(stage));
        let (g, t) = (simt::lane() / 4, simt::lane() % 4);
        let (column, line) =
            if Self::USES_TENSOR_CORES { (step * DEPTH + t, g) } else { (step, 2 * t) };
        let load = |address: u32, operand: View<T>| {
            let value: T = simt::load_shared(address);
            simt::flip_signs(value, [0, operand.is_conjugated.into()])
        };
        let mut operands = Operands { left: [[T::ZERO; 2]; MOST], right: [[T::ZERO; 2]; MOST] };
        for half in 0..2 {
            for down in 0..Self::DOWN {
                let address = left.address(g, top + 16 * down + 8 * half, column);
                operands.left[down][half] = load(address, self.left);
            }
            for across in 0..if half == 1 && Self::USES_TENSOR_CORES { 0 } else { Self::ACROSS } {
                let address = right.address(line + half, first + 8 * across, column);
                operands.right[across][half] = load(address, self.right);
            }
        }
        operands
    }

    /// Operands are loaded a step ahead, across the barrier too, so that the products never pause.
    #[inline(always)]
    unsafe fn multiply(&self) -> Fragments<T> {
        let (chunk, mut sums) = (Sheet::<T>::COLUMNS, [[[T::ZERO; 4]; MOST]; MOST]);
        let mut thirds = [[[0.0; 4]; MOST]; MOST];
        let next = |stage: usize| if stage == STAGES - 1 { 0 } else { stage + 1 };
        let [left, right] = Self::sheets(0);
        let mut feeders =
            [Feeder::new(self.left, left, false), Feeder::new(self.right, right, true)];
        for stage in 0..STAGES - 1 {
            self.fetch(&mut feeders, stage);
        }
        for down in 0..if IS_LARGE { 0 } else { Self::DOWN } {
            self.for_each_entry(down, |entry, _, _| simt::prefetch(entry));
        }
        Self::await_chunk();
        let (mut stage, mut filling, mut operands) = (0, STAGES - 1, self.operands(0, 0));
        for turn in 0..self.left.columns.div_ceil(chunk) as u32 {
            if IS_LARGE {
                self.prefetch_rows(turn);
            }
            for step in 0..Self::STEPS {
                if step == Self::STEPS - 1 {
                    Self::await_chunk();
                    (stage, filling) = (next(stage), next(filling));
                }
                let next_step = (step + 1) % Self::STEPS;
                if Self::HAS_THREE_PRODUCTS {
                    // The third sums leave no registers for a second set of operands.
                    Self::add(&mut sums, &mut thirds, operands);
                    operands = self.operands(stage, next_step);
                } else {
                    let later = self.operands(stage, next_step);
                    Self::add(&mut sums, &mut thirds, core::mem::replace(&mut operands, later));
                }
                if step == 0 {
                    self.fetch(&mut feeders, filling);
                }
            }
        }
        if IS_TENSOR {
            simt::await_copies::<0>();
        }
        for down in 0..if Self::HAS_THREE_PRODUCTS { Self::DOWN } else { 0 } {
            for place in 0..4 * Self::ACROSS {
                let sum = &mut sums[down][place / 4][place % 4];
                *sum = of_three_products(*sum, thirds[down][place / 4][place % 4]);
            }
        }
        sums
    }

    /// Has each warp bring a row of `C` into L2. All at once, they would hold up the operands.
    #[inline(always)]
    unsafe fn prefetch_rows(&self, turn: u32) {
        let ProductShape { rows, columns, .. } = Self::SHAPE;
        let row = turn * WARPS as u32 + simt::warp() as u32;
        let column = (simt::lane() * columns / WARP) as u32;
        if (row < rows.min(self.target.rows) as u32) & (column < self.target.columns as u32) {
            simt::prefetch(self.target.first.at(row as usize * self.target.down + column as usize));
        }
    }

    #[inline(always)]
    unsafe fn add(
        sums: &mut Fragments<T>,
        thirds: &mut Fragments<f64>,
        Operands { left, right }: Operands<T>,
    ) {
        for down in 0..Self::DOWN {
            for across in 0..Self::ACROSS {
                let (sums, thirds) = (&mut sums[down][across], &mut thirds[down][across]);
                if Self::HAS_THREE_PRODUCTS {
                    add_three_products(sums, thirds, left[down], right[across][0]);
                } else if Self::USES_TENSOR_CORES {
                    add_on_tensor_cores(sums, left[down], right[across][0]);
                } else {
                    add_outer_product(sums, left[down], right[across]);
                }
            }
        }
    }

    /// Calls `visit(address, across, entry)` for the lane's entries in a row of fragments.
    #[inline(always)]
    unsafe fn for_each_entry(&self, down: usize, mut visit: impl FnMut(Ptr<T>, usize, usize)) {
        // The pins keep the addresses from being computed early, and spilt.
        let ((top, left), lane, target) = (Self::corner(), simt::lane(), self.target);
        let own = [simt::pin((top + lane / 4) as u32), simt::pin((left + lane % 4) as u32)];
        for entry in 0..4 {
            let row = own[0] + (16 * down + entry / 2 * 8) as u32;
            for across in 0..Self::ACROSS {
                let column = own[1] + (8 * across + entry % 2 * 4) as u32;
                if (row < target.rows as u32) & (column < target.columns as u32) {
                    visit(
                        target.first.at(row as usize * target.down + column as usize),
                        across,
                        entry,
                    );
                }
            }
        }
    }

    /// The sums are formed apart from `C`, which keeps their rounding errors small. Nothing hides the end of
    /// a large tile, so it leaves the subtraction to L2. No other block touches its entries.
    #[inline(always)]
    unsafe fn subtract(&self, sums: &Fragments<T>) {
        if IS_LARGE && size_of::<T>() == size_of::<T::Wide>() {
            for down in 0..Self::DOWN {
                self.for_each_entry(
                    down,
                    #[inline(always)]
                    |to, across, entry| simt::add_in_cache(to, -sums[down][across][entry]),
                );
            }
            return;
        }
        let mut entries = [[[T::ZERO; 4]; MOST]; MOST];
        for down in 0..Self::DOWN + 1 {
            if down < Self::DOWN {
                self.for_each_entry(
                    down,
                    #[inline(always)]
                    |from, across, entry| entries[down][across][entry] = from.get(0),
                );
            }
            if let Some(down) = down.checked_sub(1) {
                self.for_each_entry(
                    down,
                    #[inline(always)]
                    |to, across, entry| {
                        to.set(0, entries[down][across][entry] - sums[down][across][entry]);
                    },
                );
            }
        }
    }
}
