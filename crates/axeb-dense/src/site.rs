//! One device's share of a factor, and its work space.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device};
use axeb_kernels::compensated::RowResidual;
use axeb_kernels::dense::{LineSize, Mailbox, Move, STEP, THREADS, View};
use axeb_kernels::frontal::{Trapezoid, Verdict, tile_size};
use axeb_kernels::simt::PENDING_BYTE;
use axeb_kernels::{Ptr, Sums};

use crate::Form;
use crate::panel::Panel;
use crate::routines;
use crate::routines::gpu::{self, CholeskyRoom};

/// The words that are 0 between kernels, and where Cholesky's counters follow them.
const DEPARTURES: usize = 0;
const TICKET: usize = 1;
const COUNTERS: usize = 2;

pub(crate) struct Site<T> {
    /// The stream of the panels, which the updates give way to. It is dropped, and so waited for, first.
    pub urgent: Device,
    pub device: Device,
    /// Whether the operands of its updates are rounded to TF32.
    pub rounds_updates: bool,
    /// Whether its large updates take three real products for each complex one.
    pub saves_products: bool,
    shape: (usize, usize),
    factor: Buffer<T>,
    pub moves: Buffer<Move>,
    /// Where a panel is factored: Cholesky's on a GPU, and LU's on the CPU.
    pub arena: Buffer<T>,
    /// Two places for the panels of other devices, which are used in turn.
    inboxes: [Buffer<T>; 2],
    posted_rows: Buffer<T>,
    posted_positions: Buffer<f32>,
    words: Buffer<u32>,
    pub verdict: Buffer<Verdict>,
    /// A number of each kind for each row or column.
    pub scales: Buffer<f64>,
    pub sizes: Buffer<LineSize>,
    pub spare: Buffer<T>,
    pub result: Buffer<Sums>,
    /// Right-hand sides on their way, and their residuals.
    pub sides: Buffer<T>,
    pub products: Buffer<RowResidual>,
}

/// The elements from one line to the next: whole cache lines, but no multiple of many.
fn pitch<T>(len: usize) -> usize {
    let line = Trapezoid::LINE_BYTES / size_of::<T>();
    if len < line { len } else { (len.div_ceil(line) | 1) * line }
}

impl<T: Scalar> Site<T> {
    /// For the `shape` of its own columns, in a matrix whose longer side is `longest`. The panels are
    /// those of each form that may be used, and `is_own` tells which it has.
    pub fn new(
        device: &Device,
        shape: (usize, usize),
        longest: usize,
        panels: &[(Form, Panel)],
        is_own: impl Fn(&Panel) -> bool,
    ) -> Result<Self> {
        let (rows, gpu) = (shape.0, device.gpu_info());
        let (mut arena, mut inbox) = (0, 0);
        for (form, panel) in panels {
            let (height, width) = (rows - panel.first(), panel.width());
            match (is_own(panel), form, gpu) {
                (false, ..) => inbox = inbox.max(height * pitch::<T>(width)),
                (true, Form::Lu, None) => arena = arena.max(pitch::<T>(rows) * width),
                (true, Form::Cholesky, Some(_)) => {
                    arena = arena.max(Trapezoid::new::<T>(height, tile_size::<T>()).start(width));
                }
                _ => {}
            }
        }
        let posts = gpu.map_or(0, |gpu| STEP * rows.div_ceil(THREADS).min(gpu.multiprocessors));
        let looks_ahead = panels.iter().any(|(_, panel)| panel.first() > 0);
        let mut site = Self {
            urgent: if looks_ahead { device.urgent()? } else { device.clone() },
            device: device.clone(),
            rounds_updates: false,
            saves_products: false,
            shape,
            factor: device.unwritten(rows.saturating_mul(pitch::<T>(shape.1)))?,
            moves: device.zeros(rows)?,
            arena: device.zeros(arena)?,
            inboxes: [device.unwritten(inbox)?, device.unwritten(inbox)?],
            posted_rows: device.unwritten(posts * STEP)?,
            posted_positions: device.unwritten(posts)?,
            words: device.zeros(COUNTERS + gpu::cholesky_counters::<T>(rows))?,
            verdict: device.zeros(1)?,
            scales: device.unwritten(longest)?,
            sizes: device.unwritten(longest)?,
            spare: device.unwritten(longest)?,
            result: device.zeros(1)?,
            sides: device.unwritten(rows)?,
            products: device.unwritten(rows)?,
        };
        site.posted_rows.fill_bytes(0..posts * STEP, PENDING_BYTE)?;
        site.posted_positions.fill_bytes(0..posts, PENDING_BYTE)?;
        Ok(site)
    }

    /// Its own columns, stored by rows.
    pub fn factor(&self) -> View<T> {
        View::by_rows(self.factor.ptr(), self.shape, pitch::<T>(self.shape.1))
    }

    /// The place for the panel of this number, which another device has.
    pub fn inbox(&self, number: usize, panel: &Panel) -> View<T> {
        let shape = (self.shape.0 - panel.first(), panel.width());
        View::by_rows(self.inboxes[number % 2].ptr(), shape, pitch::<T>(shape.1))
    }

    /// That of the CPU's arena.
    pub fn arena_pitch(&self) -> usize {
        pitch::<T>(self.shape.0)
    }

    pub fn mailbox(&self) -> Mailbox<T> {
        let (rows, positions) = (self.posted_rows.ptr(), self.posted_positions.ptr());
        Mailbox { rows, positions, departures: self.words.ptr().at(DEPARTURES) }
    }

    pub fn cholesky_room(&self) -> CholeskyRoom<T> {
        let counters = self.words.ptr().at(COUNTERS);
        CholeskyRoom { arena: self.arena.ptr(), counters, verdict: self.verdict.ptr() }
    }

    /// [`routines::subtract_product`] for the update that follows a panel, on one of its streams.
    pub unsafe fn update(
        &self,
        device: &Device,
        views: [View<T>; 3],
        is_lower: bool,
    ) -> Result<()> {
        let is_rough = self.rounds_updates || (self.saves_products && gpu::is_large(device, views));
        // SAFETY, throughout: the contract of the routines.
        match is_rough && !views[0].is_empty() {
            true => unsafe { gpu::product_as::<T, true, true, true>(device, views, is_lower) },
            false => unsafe { routines::subtract_product(device, views, is_lower) },
        }
    }

    /// What a sweep needs.
    pub fn sweep_room(&self) -> (Ptr<T>, Ptr<u32>) {
        (self.spare.ptr(), self.words.ptr().at(TICKET))
    }

    /// Makes room for so many right-hand sides.
    pub fn reserve_sides(&mut self, count: usize) -> Result<()> {
        let len = self.shape.0 * count;
        if self.sides.len() < len {
            (self.sides, self.products) =
                (self.device.unwritten(len)?, self.device.unwritten(len)?);
        }
        Ok(())
    }

    /// So many right-hand sides, stored by rows.
    pub fn sides(&self, count: usize) -> View<T> {
        assert!(self.sides.len() >= self.shape.0 * count);
        View::by_rows(self.sides.ptr(), (self.shape.0, count), count)
    }
}
