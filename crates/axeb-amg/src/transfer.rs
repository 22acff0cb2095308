//! What joins a level to the next: `P`, its adjoint `R`, and the product `R A P`.

use axeb_core::{Result, Scalar};
use axeb_device::{Buffer, Device, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::amg::{
    Adjoint, Blocks, ChooseParents, CopyParents, Orthonormalize, ScaleRestrictor, SmoothProlongator,
};

use crate::aggregation::{Lists, aggregate};
use crate::level::Level;
use crate::product::Product;
use crate::store::{Pattern, Store, in_teams};
use crate::transpose::transpose;

/// Coarsening has stalled if more than this share of the nodes is left.
const STALLED: f64 = 0.8;
/// `P` is not smoothed if `A P` or `R A P` would have over so many times the blocks of `A`.
const MOST_GROWTH: [usize; 2] = [5, 2];

/// Near-null vectors, by rows.
pub(crate) struct Modes<T> {
    pub values: Buffer<T>,
    pub count: usize,
}

pub(crate) struct Transfer<T: Scalar> {
    aggregates: Buffer<u32>,
    /// As in [`SmoothProlongator`].
    tentative: Option<Buffer<T>>,
    pub patterns: Patterns,
    /// That of a block of `P`.
    pub shape: (usize, usize),
    pub prolongator: Buffer<T>,
    halfway: Buffer<T>,
    /// `P`, and `R` as [`ScaleRestrictor`] leaves it.
    pub rounded: [Buffer<T::Narrow>; 2],
}

pub(crate) struct Patterns {
    damping: f64,
    pub parents: Pattern,
    pub children: Pattern,
    /// The entry of `P` for each of `R`.
    sources: Buffer<u32>,
    /// That of `A P`.
    halfway: Pattern,
}

/// The aggregates of a level, on their way to a [`Transfer`].
struct Grouping<'a, T: Scalar> {
    store: &'a Store<'a>,
    level: &'a Level<T>,
    aggregates: &'a Buffer<u32>,
    count: usize,
    lists: &'a Lists,
    cuts: bool,
}

impl<T: Scalar> Grouping<'_, T> {
    fn parents(&self, damping: f64) -> Result<Pattern> {
        let Self { store, level, lists, .. } = *self;
        let nodes = level.pattern.count;
        let mut starts = store.lasting(nodes + 1)?;
        let choose = ChooseParents {
            matrix: level.blocks(),
            inverses: level.inverses.ptr(),
            aggregates: self.aggregates.ptr(),
            damping,
            cuts: self.cuts,
            longest_row: level.longest_row(),
            lists: lists.numbers.ptr(),
            weights: lists.weights.ptr(),
            counts: starts.ptr(),
        };
        // SAFETY, throughout: the crate's.
        unsafe { Launch::new(choose, nodes).run(store.device)? };
        let columns = store.lasting(store.accumulate(&mut starts)?)?;
        let parents = Pattern::new(starts, columns);
        let copy =
            CopyParents { matrix: level.pattern.rows, lists: choose.lists, parents: parents.rows };
        unsafe { Launch::new(copy, nodes).run(store.device)? };
        Ok(parents)
    }

    /// With that of the next level. It is `None` if they grow too large, and their memory is then free.
    fn patterns(&self, damping: f64) -> Result<Option<(Patterns, Pattern)>> {
        let before = self.store.lasting_bytes.get();
        let patterns = self.try_patterns(damping)?;
        if patterns.is_none() {
            self.store.lasting_bytes.set(before);
        }
        Ok(patterns)
    }

    fn try_patterns(&self, damping: f64) -> Result<Option<(Patterns, Pattern)>> {
        let (store, matrix, columns) = (self.store, &self.level.pattern, self.count);
        let (parents, most) = (self.parents(damping)?, MOST_GROWTH.map(|times| times * matrix.len));
        let first = Product { left: matrix, right: &parents, columns };
        let Some(halfway) = first.pattern(store, parents.rows.starts, most[0])? else {
            return Ok(None);
        };
        let Some((children, sources)) = transpose(store, &parents, columns)? else {
            return Ok(None);
        };
        let second = Product { left: &children, right: &halfway, columns };
        let coarse = second.pattern(store, Ptr::NULL, most[1])?;
        Ok(coarse.map(|coarse| (Patterns { damping, parents, children, sources, halfway }, coarse)))
    }
}

impl<T: Scalar> Transfer<T> {
    /// With the next level, which has no values yet, unless coarsening has stalled. `modes` become that
    /// level's.
    pub fn new(
        store: &Store,
        level: &Level<T>,
        damping: f64,
        modes: &mut Option<Modes<T>>,
    ) -> Result<Option<(Self, Level<T>)>> {
        let shape = (level.size, modes.as_ref().map_or(level.size, |modes| modes.count));
        let room = level.pattern.len + level.pattern.count;
        let lists = Lists { numbers: store.passing(room)?, weights: store.passing(room)? };
        let mode = modes.as_ref().filter(|_| shape == (1, 1)).map(|modes| modes.values.ptr());
        let (aggregates, count) = aggregate(store, level, mode.unwrap_or(Ptr::NULL), &lists)?;
        if count == 0 || count as f64 > STALLED * level.pattern.count as f64 {
            return Ok(None);
        }
        let cuts = modes.is_none() && level.size == 1;
        let grouping =
            Grouping { store, level, aggregates: &aggregates, count, lists: &lists, cuts };
        let found = match grouping.patterns(damping)? {
            None => grouping.patterns(0.0)?,
            found => found,
        };
        let Some((patterns, coarse)) = found else { return Ok(None) };
        drop(lists);
        store.passing_bytes.set(0);

        let len = |pattern: &Pattern| pattern.len.saturating_mul(shape.0 * shape.1);
        let mut transfer = Self {
            aggregates,
            tentative: None,
            shape,
            prolongator: store.lasting(len(&patterns.parents))?,
            halfway: store.lasting(len(&patterns.halfway))?,
            rounded: [
                store.lasting(len(&patterns.parents))?,
                store.lasting(len(&patterns.parents))?,
            ],
            patterns,
        };
        modes.as_mut().map(|modes| transfer.share_out(store, modes)).transpose()?;
        Ok(Some((transfer, Level::new(store, coarse, shape.1)?)))
    }

    fn share_out(&mut self, store: &Store, modes: &mut Modes<T>) -> Result<()> {
        let ((height, width), children) = (self.shape, &self.patterns.children);
        let mut coarse = store.lasting(children.count * width * width)?;
        coarse.clear()?;
        let kernel = Orthonormalize {
            children: children.rows,
            aggregates: self.aggregates.ptr(),
            modes: modes.values.ptr(),
            height,
            width,
            coarse_modes: coarse.ptr(),
        };
        // SAFETY: the crate's.
        unsafe { Launch::new(kernel, children.count).run(store.device)? };
        self.tentative = Some(std::mem::replace(&mut modes.values, coarse));
        Ok(())
    }

    /// Queues its values and those of the next level, from those of a level that has been scaled.
    pub fn refresh(&self, device: &Device, fine: &Level<T>, coarse: &Level<T>) -> Result<()> {
        let (Patterns { parents, children, halfway, .. }, (height, width)) =
            (&self.patterns, self.shape);
        let prolongator = parents.with(self.prolongator.ptr(), self.shape);
        let smooth = SmoothProlongator {
            matrix: fine.blocks(),
            inverses: fine.inverses.ptr(),
            aggregates: self.aggregates.ptr(),
            tentative: self.tentative.as_ref().map_or(Ptr::NULL, Buffer::ptr),
            damping: self.patterns.damping,
            prolongator,
            rounded: self.rounded[0].ptr().cast(),
        };
        // SAFETY, throughout: the crate's.
        unsafe { Launch::new(smooth, fine.rows() * width).run(device)? };

        let matrix = Adjoint { blocks: fine.blocks(), sources: Ptr::NULL };
        let restrictor = Adjoint {
            blocks: Blocks { rows: children.rows, ..prolongator.shaped(width, height) },
            sources: self.patterns.sources.ptr(),
        };
        let (columns, first) = (children.count, (halfway, self.halfway.ptr()));
        Product { left: &fine.pattern, right: parents, columns }.multiply(
            device,
            (matrix, prolongator),
            first,
        )?;
        let (operands, second) = (
            (restrictor, halfway.with(first.1, self.shape)),
            (&coarse.pattern, coarse.values.ptr()),
        );
        Product { left: children, right: halfway, columns }.multiply(device, operands, second)?;

        let lanes_log = children.lanes_log(coarse.rows(), 2);
        let pass = |rounded| {
            let masses = [fine, coarse].map(|level| level.masses.ptr());
            let inverses = [fine, coarse].map(|level| level.inverses.ptr());
            let kernel = ScaleRestrictor { restrictor, masses, inverses, rounded, lanes_log };
            unsafe { in_teams(kernel, coarse.rows(), lanes_log).run(device) }
        };
        pass(Ptr::NULL)?;
        coarse.scale(device, false)?;
        pass(self.rounded[1].ptr().cast())
    }
}
