//! Substitutions with a factor that is on the GPU.

use std::ops::Range;

use axeb_core::{Error, Result, Scalar, memory};
use axeb_device::{Buffer, GpuInfo, Grid, Launch, footprint};
use axeb_kernels::entry::Declared;
use axeb_kernels::frontal::{
    Ordered, ReadDiagonal, SolveFronts, SolveTask, WIDE_SIDES, warp_shared_bytes,
};
use axeb_kernels::ilu::Queue;
use axeb_kernels::simt::{PENDING_BYTE, WARP};
use axeb_kernels::{Ptr, Sums};

use super::Factorizer;
use crate::arena::Arena;
use crate::sides::{Numbering, Route, Sides};
use crate::symbolic::Tree;
use crate::{Form, Part, Plan, Symbolic, WholeMatrix};

/// One warp takes a whole front that has one strand of pivots, and no more than this many in all.
const SMALL_STRANDS: usize = 4;
/// That saves work but lengthens the chain, so not in a level of so few fronts.
const FEW_FRONTS: usize = 512;
const WARPS: usize = 2;
/// The blocks on a multiprocessor, if their shared memory fits, for entries of 8 bytes or less:
/// with one right-hand side, and with several.
const RESIDENT: [usize; 2] = [8, 5];
/// A multiprocessor does about so many tasks in the time that [`WIDE_SIDES`] add to a link of a chain.
const IDLE_WARPS: usize = 24;
/// The most right-hand sides in one launch.
const MOST_SIDES: usize = 32;

/// Level by level. The pivots of all fronts advance together, as each front's form a chain.
pub(crate) fn solve_tasks(tree: &Tree, arena: &Arena) -> Result<Vec<SolveTask>> {
    let task = |number: u32, strands: Range<usize>| {
        let front = tree.front(number);
        SolveTask {
            panel: arena.panels[number as usize] as u64,
            first_column: front.columns().start as u32,
            first_below: front.below().start as u32,
            rows: front.rows() as u32,
            pivots: front.pivots() as u32,
            strands: [strands.start as u32, strands.end as u32],
        }
    };
    // Those below the pivots.
    let later_strands = |number: u32| {
        let (front, first) = (tree.front(number), tree.front(number).pivots().div_ceil(WARP));
        first..first + front.below().len().div_ceil(WARP)
    };
    let is_small = |&number: &u32| {
        later_strands(number).start == 1 && later_strands(number).end <= SMALL_STRANDS
    };
    let mut tasks = Vec::new();
    memory::reserve(
        &mut tasks,
        (0..tree.fronts.len() as u32).map(|number| later_strands(number).end).sum(),
    )?;
    for level in tree.levels() {
        let (small, large): (Vec<u32>, Vec<u32>) =
            level.iter().copied().partition(|number| level.len() > FEW_FRONTS && is_small(number));
        let (mut unfinished, mut strand) = (large.clone(), 0);
        while !unfinished.is_empty() {
            tasks.extend(unfinished.iter().map(|&number| task(number, strand..strand + 1)));
            strand += 1;
            unfinished.retain(|&number| strand < later_strands(number).start);
        }
        tasks.extend(small.into_iter().map(|number| task(number, 0..later_strands(number).end)));
        for number in large {
            tasks.extend(later_strands(number).map(|strand| task(number, strand..strand + 1)));
        }
    }
    Ok(tasks)
}

pub(crate) struct Substitutions<T> {
    /// Those for the way forwards, and for the way back, which has only pivots.
    tasks: [Buffer<SolveTask>; 2],
    below: Buffer<u32>,
    slots: Buffer<u32>,
    inbox_starts: Buffer<u32>,
    order: Buffer<u32>,
    row_order: Buffer<u32>,
    shown: Buffer<u32>,
    tickets: Buffer<u32>,
    result: Buffer<Sums>,
    form: Form,
    scales: [Ptr<f64>; 2],
    pivots: Ptr<T>,
    /// Where the second side starts.
    second_side: usize,
    /// The arena, and the part of it after the last panels, which is free between factorisations.
    arena: Ptr<T>,
    tail: Range<usize>,
    /// [`work_len`].
    work_len: usize,
    /// [`most_apart`].
    most_apart: usize,
    /// What several right-hand sides may take besides.
    pub scratch_bytes: usize,
}

/// The working memory for one right-hand side: two vectors, and the inbox.
pub(super) fn work_len(symbolic: &Symbolic) -> usize {
    2 * symbolic.rows() + symbolic.inbox.slots.len()
}

/// Up to so many right-hand sides each have warps of their own. That repeats the loads, but keeps each link
/// of the longest chain short.
fn most_apart<T: Scalar>(plan: &Plan<T>, multiprocessors: usize) -> usize {
    let tree = &plan.symbolic.tree;
    let links = |front: &u32| tree.front(*front).pivots().div_ceil(WARP) + 1;
    let chain: usize = tree.levels().filter_map(|level| level.iter().map(links).max()).sum();
    let work = plan.solve_tasks.len() + plan.arena.panel_len / WARP.pow(2);
    (chain * multiprocessors * IDLE_WARPS / work.max(1)).max(1)
}

impl<T: Scalar> Substitutions<T> {
    /// `scales` are those of the rows and the columns, or null.
    pub fn new(factorizer: &Factorizer<T>, plan: &Plan<T>, scales: [Ptr<f64>; 2]) -> Result<Self> {
        let (arena, symbolic, tasks) = (&factorizer.memory, &plan.symbolic, &plan.solve_tasks);
        let last_side = factorizer.side_start(symbolic.form().sides() - 1);
        let (device, tail) = (arena.device(), last_side + plan.arena.panel_len..arena.len());
        assert!(tail.len() >= work_len(symbolic));
        let mut of_pivots = Vec::new();
        memory::reserve(&mut of_pivots, tasks.len())?;
        of_pivots.extend(tasks.iter().filter(|task| (task.strands[0] * WARP as u32) < task.pivots));
        let substitutions = Self {
            tasks: [device.upload(tasks)?, device.upload(&of_pivots)?],
            below: device.upload(&symbolic.tree.below)?,
            slots: device.upload(&symbolic.inbox.slots)?,
            inbox_starts: device.upload(&symbolic.inbox.starts)?,
            order: device.upload(&symbolic.order)?,
            row_order: device.upload(&symbolic.row_order)?,
            shown: device.upload(&symbolic.shown)?,
            result: device.zeros(1)?,
            form: symbolic.form(),
            scales,
            pivots: factorizer.pivots.ptr(),
            second_side: factorizer.side_start(1),
            tickets: device.zeros(Queue::TICKET_WORDS)?,
            arena: arena.ptr(),
            tail,
            work_len: work_len(symbolic),
            most_apart: most_apart(plan, device.gpu_info().map_or(1, |gpu| gpu.multiprocessors)),
            scratch_bytes: usize::MAX,
        };
        if device.is_rehearsal() {
            let sides = Sides { input: Ptr::NULL, output: Ptr::NULL, count: 1, part: Part::Whole };
            // SAFETY: a rehearsal touches no memory.
            unsafe { substitutions.run(sides)? };
        }
        Ok(substitutions)
    }

    /// # Safety
    ///
    /// The arena is still there and holds the factor, and `sides` are on the GPU.
    pub unsafe fn run(&self, sides: Sides<T>) -> Result<()> {
        // SAFETY: the caller's contract.
        unsafe { self.run_beside(sides, 0) }
    }

    /// [`Substitutions::run`] where so many elements of scratch are in use.
    unsafe fn run_beside(&self, mut sides: Sides<T>, held: usize) -> Result<()> {
        let (rows, tail) = (self.order.len(), self.arena.at(self.tail.start));
        let (together, scratch) = self.room_for(sides.count, held)?;
        let work = scratch.as_ref().map_or(tail, Buffer::ptr);
        while sides.count > 0 {
            // SAFETY, throughout: the caller's contract, and the working memory is of this size.
            match sides.take(together, rows) {
                taken if taken.count > self.most_apart => unsafe {
                    self.run_together::<WIDE_SIDES>(taken, work)?
                },
                taken => unsafe { self.run_together::<1>(taken, work)? },
            }
        }
        Ok(())
    }

    /// Solves in place for columns in host memory. If there is no room for more, they go one by one
    /// through `spare`.
    ///
    /// # Safety
    ///
    /// The arena is still there and holds the factor, and `spare` is a vector on the GPU.
    pub unsafe fn run_from_host(
        &self,
        part: Part,
        x: &mut [T],
        spare: &mut Buffer<T>,
    ) -> Result<()> {
        let rows = spare.len().max(1);
        let mut panel = if x.len() > rows {
            self.try_scratch(x.len().min(MOST_SIDES * rows), 0)?
        } else {
            None
        };
        let held = panel.as_ref().map_or(0, Buffer::len);
        let vectors = panel.as_mut().unwrap_or(spare);
        for columns in x.chunks_mut(vectors.len().max(1)) {
            vectors.write(columns)?;
            let sides = Sides {
                input: vectors.ptr(),
                output: vectors.ptr(),
                count: columns.len() / rows,
                part,
            };
            // SAFETY: the caller's contract, and the columns have been written there.
            unsafe { self.run_beside(sides, held)? };
            vectors.read(columns)?;
        }
        Ok(())
    }

    /// Queues a copy of a Cholesky factor's diagonal to the start of the tail.
    fn gather_diagonal(&self) -> Result<Ptr<T>> {
        let ([_, tasks], diagonal) = (&self.tasks, self.arena.at(self.tail.start));
        let kernel = ReadDiagonal { tasks: tasks.ptr(), arena: self.arena, diagonal };
        // SAFETY: the tasks describe this arena, whose tail holds a vector.
        unsafe { Launch::new(kernel, tasks.len() * WARP).run(tasks.device())? };
        Ok(diagonal)
    }

    /// That of a Cholesky factor. `arena` is the one that this was made for.
    pub fn diagonal(&self, arena: &Buffer<T>) -> Result<Vec<T>> {
        assert_eq!(arena.ptr().0, self.arena.0);
        self.gather_diagonal()?;
        let mut diagonal = memory::zeros(self.order.len())?;
        arena.read_at(self.tail.start, &mut diagonal)?;
        Ok(diagonal)
    }

    /// The least `l_jj^2 / a_jj` of a Cholesky factor of `a`.
    pub fn least_share(&self, a: &WholeMatrix<T>) -> Result<f64> {
        // SAFETY: the diagonal has an entry for each row.
        unsafe { a.least_share_on_device(self.gather_diagonal()?, &self.order, &self.result) }
    }

    fn numbering(&self) -> Numbering {
        let rows = if self.row_order.is_empty() { &self.order } else { &self.row_order };
        let (orders, len) = ([rows.ptr(), self.order.ptr()], self.order.len());
        Numbering { form: self.form, len, orders, scales: self.scales, shown: self.shown.ptr() }
    }

    fn try_scratch(&self, len: usize, held: usize) -> Result<Option<Buffer<T>>> {
        if [len, held].map(|len| footprint(len * size_of::<T>())).iter().sum::<usize>()
            > self.scratch_bytes
        {
            return Ok(None);
        }
        match self.tickets.device().scratch(len) {
            Err(Error::OutOfGpuMemory { .. }) => Ok(None),
            scratch => scratch.map(Some),
        }
    }

    /// How many right-hand sides can go together, and their working memory unless the tail holds it.
    fn room_for(&self, count: usize, held: usize) -> Result<(usize, Option<Buffer<T>>)> {
        let pieces = if count > 1 { count.min(MOST_SIDES).div_ceil(WIDE_SIDES) } else { 0 };
        for together in (1..=pieces).rev().map(|pieces| pieces * WIDE_SIDES) {
            if together * self.work_len <= self.tail.len() {
                return Ok((together, None));
            }
            if let Some(scratch) = self.try_scratch(together * self.work_len, held)? {
                return Ok((together, Some(scratch)));
            }
        }
        Ok((1, None))
    }

    unsafe fn run_together<const SIDES: usize>(&self, sides: Sides<T>, work: Ptr<T>) -> Result<()>
    where
        SolveFronts<T, SIDES, true>: Declared,
        SolveFronts<T, SIDES, false>: Declared,
    {
        let (rows, padded) = (self.order.len(), sides.count.next_multiple_of(SIDES));
        let (Route { input, output, .. }, [forth, back]) =
            sides.route(self.numbering()).through_panels(self.form);
        let (middle, last, inbox) = (work, work.at(rows * padded), work.at(2 * rows * padded));
        let pass = |side: usize, input, results, output| Pass {
            panels: self.arena.at(side * self.second_side),
            inbox,
            input,
            earlier: middle,
            results,
            output,
            count: sides.count,
        };
        // SAFETY: the caller's contract, and all that is polled for is pending.
        unsafe {
            self.tickets.device().fill(work, padded * self.work_len, PENDING_BYTE)?;
            match sides.part {
                Part::Lower => self.launch::<SIDES, true>(pass(forth, input, last, output)),
                Part::Upper => self.launch::<SIDES, false>(pass(back, input, last, output)),
                Part::Whole | Part::Transpose | Part::Adjoint => {
                    self.launch::<SIDES, true>(pass(forth, input, middle, Ordered::NONE))?;
                    self.launch::<SIDES, false>(pass(back, Ordered::NONE, last, output))
                }
            }
        }
    }

    unsafe fn launch<const SIDES: usize, const IS_FORWARD: bool>(&self, pass: Pass<T>) -> Result<()>
    where
        SolveFronts<T, SIDES, IS_FORWARD>: Declared,
    {
        let Pass { panels, inbox, input, earlier, results, output, count } = pass;
        let tasks = &self.tasks[usize::from(!IS_FORWARD)];
        let kernel = SolveFronts::<T, SIDES, IS_FORWARD> {
            tasks: tasks.ptr(),
            queue: Queue { slices: Ptr::NULL, len: tasks.len(), tickets: self.tickets.ptr() },
            form: self.form,
            arena: panels,
            pivots: self.pivots,
            below: if IS_FORWARD { self.slots.ptr() } else { self.below.ptr() },
            inbox_starts: self.inbox_starts.ptr(),
            inbox,
            slots: self.slots.len(),
            input,
            earlier,
            results,
            output,
            rows: self.order.len(),
            count,
        };
        let grid = |gpu: &GpuInfo| {
            let shared_bytes = WARPS * warp_shared_bytes::<T>(SIDES);
            let by_registers =
                RESIDENT[usize::from(SIDES > 1)] / size_of::<T>().div_ceil(size_of::<f64>());
            let resident = by_registers.min(gpu.max_shared_bytes / shared_bytes).max(1);
            let wanted = (tasks.len() * count.div_ceil(SIDES)).div_ceil(WARPS);
            let blocks = wanted.clamp(1, resident * gpu.multiprocessors);
            Grid { blocks, threads: WARPS * WARP, shared_bytes, resident }
        };
        // SAFETY: the caller's contract, and tickets keep the order.
        unsafe { Launch::new(kernel, 0).run_grid(self.tickets.device(), grid) }
    }
}

/// The vectors of a [`SolveFronts`].
struct Pass<T> {
    panels: Ptr<T>,
    inbox: Ptr<T>,
    input: Ordered<T>,
    earlier: Ptr<T>,
    results: Ptr<T>,
    output: Ordered<T>,
    count: usize,
}
