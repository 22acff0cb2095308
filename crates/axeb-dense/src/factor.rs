//! The schedule of a factorisation.
//!
//! Each device has two streams. The urgent one updates the next panel and factors it, or receives it,
//! while the other is still updating the rest of the columns with the present panel.

use std::ops::Range;

use axeb_core::{Cancel, Error, Result, Scalar, memory};
use axeb_device::{Device, Launch};
use axeb_kernels::Ptr;
use axeb_kernels::dense::{CopyBlock, Move, RoundBlock, View, inverse_or_zero};
use axeb_kernels::scalar::normalizer;

use crate::panel::Panel;
use crate::routines::{self, gpu};
use crate::team::Team;
use crate::{Form, Operation, System};

/// Rows are scaled one by one only if their largest entries differ by more than this, as in LAPACK.
const ROW_SPREAD: f64 = 10.0;

/// What the host knows of a factor.
pub struct Factors<T> {
    /// Its kind.
    pub form: Form,
    /// Whether it is in single precision, though the matrix is not.
    pub is_narrow: bool,
    /// The powers of two that the rows were multiplied by first.
    pub row_scales: Vec<f64>,
    /// The row that each was exchanged with, when its turn came.
    pub pivots: Vec<u32>,
    /// The matrix's row for each of the factor's.
    pub order: Vec<u32>,
    /// That of `U`, or of Cholesky's `L`.
    pub diagonal: Vec<T>,
}

impl<T: Scalar> Factors<T> {
    /// The columns whose pivots are 0, or too small to invert.
    pub fn without_pivot(&self) -> impl Iterator<Item = usize> {
        (0..self.diagonal.len()).filter(|&column| inverse_or_zero(self.diagonal[column]) == T::ZERO)
    }
}

impl<T: Scalar> System<T> {
    /// Factors the present values. With `equilibrates`, LU's pivots are chosen as if all rows were of
    /// one size. A column of LU that has no pivot is no error.
    pub fn factor(&mut self, form: Form, equilibrates: bool) -> Result<()> {
        let row_scales = self.prepare(form, form == Form::Cholesky, equilibrates)?;
        let may_save = self.has_even_parts()?;
        for site in &mut self.sites {
            site.verdict.clear()?;
            site.saves_products = may_save && gpu::has_rough_products::<T>(&site.device);
        }
        // SAFETY: the copy is between the device's own memory, and of one shape.
        let load = |device: &Device, copy| unsafe { routines::copy(device, copy) };
        let factors = self.factor_with(self.team(), form, row_scales, load)?;
        self.keep(factors)
    }

    /// The same in single precision, for which there must be room. That factor serves only
    /// [`System::refine`].
    pub fn factor_narrow(&mut self, form: Form) -> Result<()> {
        let row_scales = self.prepare(form, false, true)?;
        self.narrow_sites.iter_mut().try_for_each(|site| site.verdict.clear())?;
        // SAFETY: as above.
        let load = |device: &Device, copy: CopyBlock<T::Narrow, T>| match copy.to.pass_items() {
            0 => Ok(()),
            items => unsafe { Launch::new(RoundBlock(copy), items).run(device) },
        };
        let factors = self.factor_with(self.narrow_team(), form, row_scales, load)?;
        self.keep(factors)
    }

    /// Gives each site the scales of the rows, and returns them. Cholesky's are all equal.
    fn prepare(&mut self, form: Form, is_unscaled: bool, equilibrates: bool) -> Result<Vec<f64>> {
        assert!(self.forms.contains(&form), "there is no room for that form");
        self.factors = None;
        let device = self.device().clone();
        let len = self.matrix.rows() * self.matrix.columns();
        device.install(len, || self.sizes(Operation::Plain).map(drop))?;
        let rows = self.sizes(Operation::Plain)?.iter().map(|size| size.largest);
        let (least, most) =
            (rows.clone().fold(f64::INFINITY, f64::min), rows.clone().fold(0.0, f64::max));
        let is_uneven = form == Form::Lu && most > ROW_SPREAD * least;
        let scales = memory::collect(rows.map(|largest| match equilibrates {
            _ if is_unscaled => 1.0,
            true if is_uneven && largest > 0.0 => normalizer(largest),
            true => normalizer(most),
            // Scaling down could flush the smallest rows to zero.
            false => normalizer(most).max(1.0),
        }))?;
        self.home.row_scales.write(&scales)?;
        for site in &mut self.sites {
            site.scales.copy_range(0, &self.home.row_scales, 0..scales.len())?;
        }
        Ok(scales)
    }

    fn factor_with<U: Scalar>(
        &self,
        team: Team<U>,
        form: Form,
        row_scales: Vec<f64>,
        load: impl Fn(&Device, CopyBlock<U, T>) -> Result<()> + Sync,
    ) -> Result<Factors<T>> {
        let devices: Vec<Device> = self.sites.iter().map(|site| site.device.clone()).collect();
        let panels = Panel::all::<U>(form, team.rows, team.deal, &devices);
        self.device().install(team.rows * team.deal.columns, || {
            let loaded = team.sites.iter().enumerate().try_for_each(|(index, site)| {
                let copy = CopyBlock::new(site.factor(), self.matrix.part(index));
                load(&site.device, CopyBlock { scales: self.sites[index].scales.ptr(), ..copy })?;
                site.urgent.follow(&site.device)
            });
            let queued = loaded.and_then(|()| team.eliminate(form, &panels, &self.cancel));
            if queued.is_err() {
                // Nothing may still be running when the memory is used again.
                team.sites.iter().for_each(|site| drop(site.urgent.synchronize()));
            }
            queued?;
            team.collect(form, &panels, row_scales)
        })
    }

    fn keep(&mut self, factors: Factors<T>) -> Result<()> {
        if factors.form == Form::Lu {
            self.home.order.write(&factors.order)?;
        }
        self.factors = Some(factors);
        Ok(())
    }
}

impl<T: Scalar> Team<'_, T> {
    fn eliminate(self, form: Form, panels: &[Panel], cancel: &Cancel) -> Result<()> {
        let deal = self.deal;
        for (number, panel) in panels.iter().enumerate() {
            cancel.check()?;
            panel.factor(form, &self.sites[panel.run.owner])?;
            let views = self.broadcast(number, panel)?;
            let after = panel.run.columns.end;
            let next = panels.get(number + 1).map_or(after..after, |next| next.run.columns.clone());
            for (index, site) in self.sites.iter().enumerate() {
                let update = |device, columns| {
                    self.update(form, (panel, views[index]), (index, device), columns)
                };
                site.device.follow(&site.urgent)?;
                site.urgent.follow(&site.device)?;
                update(&site.urgent, next.clone())?;
                update(&site.device, next.end..deal.columns)?;
                if form == Form::Lu {
                    panel.exchange(site, &site.device, 0..deal.local(index, panel.first()))?;
                }
            }
        }
        Ok(())
    }

    /// Queues the sending of a panel and its moves, and returns where each device has it.
    fn broadcast(self, number: usize, panel: &Panel) -> Result<Vec<View<T>>> {
        let owner = &self.sites[panel.run.owner];
        let mut views = vec![panel.view(owner); self.sites.len()];
        // The next panel's owner is the first to need it.
        for index in (1..self.sites.len()).map(|turn| (panel.run.owner + turn) % self.sites.len()) {
            let site = &self.sites[index];
            let moves: [(Ptr<Move>, _); 2] =
                [site, owner].map(|site| (site.moves.ptr().at(panel.first()), 0));
            views[index] = site.inbox(number, panel);
            // SAFETY: the inbox has the panel's shape, and each site has a move for each row.
            unsafe {
                routines::send((&site.urgent, views[index]), (&owner.urgent, panel.view(owner)))?;
                site.urgent.copy_runs(&owner.urgent, moves, panel.width(), 1)?;
            }
        }
        Ok(views)
    }

    /// Queues the update of a site's share of some columns.
    fn update(
        self,
        form: Form,
        (panel, view): (&Panel, View<T>),
        (index, device): (usize, &Device),
        columns: Range<usize>,
    ) -> Result<()> {
        let (deal, place) = (self.deal, (&self.sites[index], device));
        // SAFETY, throughout: the view is where this site has the panel.
        match form {
            Form::Lu => unsafe {
                panel.update_lu(
                    view,
                    place,
                    deal.local(index, columns.start)..deal.local(index, columns.end),
                )
            },
            Form::Cholesky => deal
                .runs_of(index, columns)
                .try_for_each(|run| unsafe { panel.update_cholesky(view, place, run) }),
        }
    }

    /// Waits for the factor, and reads what the host needs of it.
    fn collect<W: Scalar>(
        self,
        form: Form,
        panels: &[Panel],
        row_scales: Vec<f64>,
    ) -> Result<Factors<W>> {
        let diagonal =
            self.diagonal_of(|run| self.sites[run.owner].factor().some_columns(run.local.clone()))?;
        let mut pivots = memory::collect(0..diagonal.len() as u32)?;
        let mut order = memory::collect(0..self.rows as u32)?;
        if form == Form::Cholesky {
            let faults = self.sites.iter().map(|site| Ok(site.verdict.first()?.fault()));
            if let Some(row) = faults.collect::<Result<Vec<_>>>()?.into_iter().flatten().min() {
                return Err(Error::NotPositiveDefinite { row });
            }
        } else {
            let moves = self.sites[0].moves.to_vec()?;
            for (panel, step) in
                panels.iter().flat_map(|panel| panel.steps().map(move |step| (panel, step)))
            {
                let top = panel.first() + step.start;
                for row in top..top + step.len() {
                    pivots[row] = top as u32 + moves[row].pivot;
                    order.swap(row, pivots[row] as usize);
                }
            }
        }
        let diagonal = memory::collect(diagonal.iter().map(|entry| entry.cast()))?;
        let is_narrow = size_of::<T>() < size_of::<W>();
        let factors = Factors { form, is_narrow, row_scales, pivots, order, diagonal };
        if self.sites[0].device.gpu_info().is_none() {
            // A GPU's solves pass over a missing pivot, but faer's would divide by it.
            let factor = self.sites[0].factor();
            // SAFETY: the CPU's memory is the host's.
            factors
                .without_pivot()
                .for_each(|column| unsafe { factor.at(column, column).set(0, T::ONE) });
        }
        Ok(factors)
    }
}
