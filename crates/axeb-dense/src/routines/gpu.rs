//! The routines on a GPU: which kernel, and in what grid.

use axeb_core::{Result, Scalar};
use axeb_device::{Device, GpuInfo, Grid, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::dense::{
    EliminateStep, ExchangeRows, Mailbox, Move, Product, ProductShape, STEP, SubstituteRows, Sweep,
    THREADS, View, step_shared_bytes, step_width, sweep_shared_bytes, triangle_shared_bytes,
};
use axeb_kernels::entry::Declared;
use axeb_kernels::frontal::{CholeskyPanel, TILE_THREADS, Verdict, tile_shared_bytes, tile_size};
use axeb_kernels::simt::{CLUSTER_BLOCKS, CLUSTER_CAPABILITY, PENDING_BYTE, TENSOR_CAPABILITY};

use super::Triangle;

/// The most rows that a thread holds in a step.
const MOST_THREAD_ROWS: usize = 3;
/// Up to so many blocks of a step exchange their pivots at no extra cost.
const CHEAP_BLOCKS: usize = 8;
/// With so many rows, wide steps are worth having only one row in each thread.
const WIDE_ROWS: std::ops::RangeInclusive<usize> = 1025..=8192;
const EXCHANGE_THREADS: usize = 64;
/// A large tile repays its start from this depth on, if each multiprocessor gets so many.
const LARGE_DEPTH: usize = 256;
const LARGE_WAVES: usize = 3;
/// The most blocks of a panel of Cholesky on a multiprocessor.
const CHOLESKY_RESIDENT: usize = 3;
/// With up to so many for each, the last panel is bound by its diagonal.
const LONE_TILES: usize = 24;

fn info(device: &Device) -> &GpuInfo {
    device.gpu_info().expect("the device is a GPU")
}

fn has_tensor_cores(device: &Device) -> bool {
    info(device).capability >= TENSOR_CAPABILITY.into()
}

/// Whether a device can multiply in TF32, and complex numbers in three products.
pub(crate) fn has_rough_products<T: Scalar>(device: &Device) -> bool {
    let shared_bytes = ProductShape::of::<T>(true, true).shared_bytes;
    device
        .gpu_info()
        .is_some_and(|gpu| has_tensor_cores(device) && shared_bytes <= gpu.max_shared_bytes)
}

// SAFETY, throughout: the contract of the routines.
unsafe fn launch(device: &Device, kernel: impl Declared, grid: Grid) -> Result<()> {
    unsafe { Launch::new(kernel, 0).run_grid(device, |_| grid) }
}

/// Whether a product takes large tiles.
pub(crate) fn is_large<T: Scalar>(device: &Device, [c, a, _]: [View<T>; 3]) -> bool {
    let (gpu, large) = (info(device), ProductShape::of::<T>(true, false));
    large.shared_bytes <= gpu.max_shared_bytes
        && a.columns >= LARGE_DEPTH
        && (c.rows / large.rows) * (c.columns / large.columns) >= LARGE_WAVES * gpu.multiprocessors
}

pub(super) unsafe fn subtract_product<T: Scalar>(
    device: &Device,
    views: [View<T>; 3],
    is_lower: bool,
) -> Result<()> {
    unsafe {
        match (has_tensor_cores(device), is_large(device, views)) {
            (true, true) => product_as::<T, true, true, false>(device, views, is_lower),
            (true, false) => product_as::<T, true, false, false>(device, views, is_lower),
            (false, true) => product_as::<T, false, true, false>(device, views, is_lower),
            (false, false) => product_as::<T, false, false, false>(device, views, is_lower),
        }
    }
}

pub(crate) unsafe fn product_as<
    T: Scalar,
    const IS_TENSOR: bool,
    const IS_LARGE: bool,
    const IS_ROUGH: bool,
>(
    device: &Device,
    [c, a, b]: [View<T>; 3],
    is_lower: bool,
) -> Result<()>
where
    Product<T, IS_TENSOR, IS_LARGE, IS_ROUGH>: Declared,
{
    let ProductShape { rows, columns, shared_bytes } = ProductShape::of::<T>(IS_LARGE, IS_ROUGH);
    let blocks = c.rows.div_ceil(rows) * c.columns.div_ceil(columns);
    let grid =
        Grid { blocks, threads: THREADS, shared_bytes, resident: if IS_LARGE { 1 } else { 2 } };
    let kernel = Product::<T, IS_TENSOR, IS_LARGE, IS_ROUGH> {
        target: c,
        left: a,
        right: b.adjoint(),
        is_lower,
    };
    unsafe { launch(device, kernel, grid) }
}

pub(super) unsafe fn substitute<T: Scalar>(
    device: &Device,
    triangle: Triangle<T>,
    b: View<T>,
) -> Result<()> {
    let (triangle, matrix) = triangle.as_lower(b);
    unsafe {
        substitute_rows(
            device,
            SubstituteRows { matrix, moves: Ptr::NULL, triangle, skipped: [0; 2] },
        )
    }
}

pub(crate) unsafe fn substitute_rows<T: Scalar>(
    device: &Device,
    kernel: SubstituteRows<T>,
) -> Result<()> {
    let (threads, shared_bytes) = (SubstituteRows::<T>::THREADS, triangle_shared_bytes::<T>());
    let blocks = kernel.matrix.columns.div_ceil(threads);
    unsafe { launch(device, kernel, Grid { blocks, threads, shared_bytes, resident: 1 }) }
}

pub(crate) unsafe fn exchange_rows<T: Scalar>(
    device: &Device,
    kernel: ExchangeRows<T>,
) -> Result<()> {
    let blocks = kernel.matrix.columns.div_ceil(EXCHANGE_THREADS);
    unsafe {
        launch(
            device,
            kernel,
            Grid { blocks, threads: EXCHANGE_THREADS, shared_bytes: 0, resident: 1 },
        )
    }
}

/// Solves for one column. `published` has room for it, and `ticket` is 0.
pub(crate) unsafe fn sweep<T: Scalar>(
    device: &Device,
    triangle: Triangle<T>,
    b: View<T>,
    (published, ticket): (Ptr<T>, Ptr<u32>),
) -> Result<()> {
    let (triangle, column) = triangle.as_lower(b);
    let (blocks, shared_bytes) = (b.rows.div_ceil(STEP), sweep_shared_bytes::<T>());
    let resident = if size_of::<T>() > size_of::<f64>() { 1 } else { 2 };
    unsafe {
        device.fill(published, b.rows, PENDING_BYTE)?;
        let grid = Grid { blocks, threads: THREADS, shared_bytes, resident };
        launch(device, Sweep { triangle, column, published, ticket }, grid)
    }
}

/// The most rows that LU can take: those of a step must all be in registers at once.
pub(crate) fn most_rows(gpu: &GpuInfo) -> usize {
    gpu.multiprocessors * THREADS * MOST_THREAD_ROWS
}

/// The most rows of a step that the blocks of one cluster can hold, with so many in each thread.
fn cluster_rows<T: Scalar>(gpu: &GpuInfo, thread_rows: usize) -> usize {
    let has_clusters = gpu.capability >= CLUSTER_CAPABILITY.into()
        && gpu.multiprocessors >= CLUSTER_BLOCKS
        && step_shared_bytes::<T>(true) <= gpu.max_shared_bytes;
    if has_clusters { CLUSTER_BLOCKS * THREADS * thread_rows } else { 0 }
}

/// The columns in each step of a panel with so many rows.
pub(crate) fn step_columns<T: Scalar>(gpu: &GpuInfo, rows: usize) -> usize {
    let is_wide = rows <= cluster_rows::<T>(gpu, 1)
        || (WIDE_ROWS.contains(&rows) && rows <= THREADS * gpu.multiprocessors);
    step_width::<T>(if is_wide { 1 } else { MOST_THREAD_ROWS })
}

pub(crate) unsafe fn eliminate_step<T: Scalar>(
    device: &Device,
    step: View<T>,
    moves: Ptr<Move>,
    mailbox: Mailbox<T>,
) -> Result<()> {
    let (gpu, turns) = (info(device), step.rows.div_ceil(THREADS));
    let most = if step.columns > step_width::<T>(2) { 1 } else { MOST_THREAD_ROWS };
    let is_alone = turns <= most;
    let is_cluster = !is_alone && step.rows <= cluster_rows::<T>(gpu, most);
    let blocks = if is_alone { 1 } else { CHEAP_BLOCKS.min(gpu.multiprocessors) };
    let blocks = if is_cluster { CLUSTER_BLOCKS } else { blocks };
    let parts = (step, moves, mailbox);
    unsafe {
        match (turns.div_ceil(blocks).min(most), is_cluster) {
            (1, true) => step_as::<T, 1, true>(device, parts),
            (2, true) => step_as::<T, 2, true>(device, parts),
            (_, true) => step_as::<T, 3, true>(device, parts),
            (1, false) => step_as::<T, 1, false>(device, parts),
            (2, false) => step_as::<T, 2, false>(device, parts),
            (_, false) => step_as::<T, 3, false>(device, parts),
        }
    }
}

unsafe fn step_as<T: Scalar, const ROWS: usize, const IS_CLUSTER: bool>(
    device: &Device,
    (step, moves, mailbox): (View<T>, Ptr<Move>, Mailbox<T>),
) -> Result<()>
where
    EliminateStep<T, ROWS, IS_CLUSTER>: Declared,
{
    let blocks = if IS_CLUSTER { CLUSTER_BLOCKS } else { step.rows.div_ceil(ROWS * THREADS) };
    let shared_bytes = step_shared_bytes::<T>(IS_CLUSTER);
    let grid = Grid { blocks, threads: THREADS, shared_bytes, resident: 1 };
    let launch = Launch::new(EliminateStep::<T, ROWS, IS_CLUSTER> { step, moves, mailbox }, 0);
    unsafe { launch.all_at_once(blocks > 1 && !IS_CLUSTER).run_grid(device, |_| grid) }
}

/// The room that a panel of Cholesky works in.
#[derive(Clone, Copy)]
pub(crate) struct CholeskyRoom<T> {
    pub arena: Ptr<T>,
    pub counters: Ptr<u32>,
    pub verdict: Ptr<Verdict>,
}

/// The counters of a panel with so many rows.
pub(crate) fn cholesky_counters<T>(rows: usize) -> usize {
    1 + rows.div_ceil(tile_size::<T>())
}

pub(crate) unsafe fn cholesky<T: Scalar>(
    device: &Device,
    panel: View<T>,
    first_column: usize,
    CholeskyRoom { arena, counters, verdict }: CholeskyRoom<T>,
) -> Result<()> {
    let [down, across] = [panel.rows, panel.columns].map(|len| len.div_ceil(tile_size::<T>()));
    let (blocks, shared_bytes) =
        (down * across - across * (across - 1) / 2, tile_shared_bytes::<T>());
    let gpu = info(device);
    // The tiles on the diagonal are done sooner with fewer neighbours, which asking for more memory keeps away.
    let in_last_panel = if blocks <= LONE_TILES * gpu.multiprocessors { 1 } else { 2 };
    let most = if down > across { CHOLESKY_RESIDENT } else { in_last_panel };
    let resident = (gpu.max_shared_bytes / shared_bytes).clamp(1, most);
    let shared_bytes = shared_bytes.max(gpu.max_shared_bytes / (resident + 1));
    let grid = Grid { blocks, threads: TILE_THREADS, shared_bytes, resident };
    unsafe {
        device.fill(counters, cholesky_counters::<T>(panel.rows), 0)?;
        match has_tensor_cores(device) {
            true => launch(
                device,
                CholeskyPanel::<T, true> { panel, first_column, arena, counters, verdict },
                grid,
            ),
            false => launch(
                device,
                CholeskyPanel::<T, false> { panel, first_column, arena, counters, verdict },
                grid,
            ),
        }
    }
}
