//! One rank's part of the method.

use std::collections::BTreeSet;

use axeb_comm::{Base, Communicator, Halo, Shares, Terms};
use axeb_core::{Cancel, Pattern, Result, Scalar};
use axeb_device::{Buffer, Device};

use crate::MakeLocal;
use crate::coarse::Coarse;
use crate::one_level::OneLevel;
use crate::reach::Reach;
use crate::relaxation::Relaxation;
use crate::subdomains::{Extent, Subdomains};

/// How the solutions on the subdomains are put together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Each gives only the rows of its core.
    Restricted,
    /// They are added up, which is Hermitian if the matrix is.
    Symmetric,
    /// The restricted form as an iteration, in which no rank waits for another.
    Asynchronous,
}

impl Form {
    pub(crate) fn is_symmetric(self) -> bool {
        self == Self::Symmetric
    }
}

/// What a [`Schwarz`] is made from.
#[derive(Clone, Copy)]
pub struct Design<'a> {
    /// The rank's rows, with global columns.
    pub rows: &'a Pattern,
    /// The size of their blocks.
    pub block_size: usize,
    /// The subdomain of each.
    pub labels: &'a [u32],
    /// The layers of rows by which subdomains grow.
    pub overlap: usize,
    /// The form.
    pub form: Form,
    /// Whether there is a coarse space. The asynchronous form has none.
    pub has_coarse_space: bool,
    /// Where it runs.
    pub device: &'a Device,
    /// Stops the set-up, and the asynchronous iteration.
    pub cancel: &'a Cancel,
}

/// What all ranks have made together.
#[derive(Clone, Debug)]
pub struct Outline {
    /// The subdomains that have rows.
    pub subdomains: usize,
    /// The names of their solvers.
    pub local_solvers: BTreeSet<String>,
    /// The rows of the coarse space, unless there is none, or its matrix is singular.
    pub coarse_rows: Option<usize>,
}

/// When the asynchronous iteration ends.
#[derive(Clone, Copy, Default)]
pub struct Aim {
    /// The share of its first norm that the residual may keep.
    pub reduction: f64,
    /// The most sweeps of the slowest rank.
    pub most_sweeps: u32,
}

/// What an application does with the coarse space.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    /// It solves there before the subdomains, and in the symmetric form after them too.
    #[default]
    Whole,
    /// It solves there alone.
    Coarse,
    /// The input has no part there, so the symmetric form needs only its second solve.
    Deflated,
}

/// All ranks make each call together.
pub struct Schwarz<T> {
    ranks: Communicator,
    values_halo: Halo<T>,
    one_level: OneLevel<T>,
    coarse: Option<Coarse<T>>,
    relaxation: Option<Relaxation<T>>,
    stage: Stage,
}

impl<T: Scalar> Schwarz<T> {
    /// Analyses and factors, given the values of the rank's rows.
    pub fn new(
        ranks: &Communicator,
        design: &Design,
        values: &Buffer<T>,
        make: &MakeLocal<T>,
    ) -> Result<Self> {
        let Design { rows, block_size, overlap, form, device, .. } = *design;
        let shares = Shares::new(ranks, rows.rows())?;
        let reach = Reach::new(ranks, &shares, rows, overlap)?;
        let extents = Extent::all(&reach, design)?;
        let has_coarse_space = design.has_coarse_space && form != Form::Asynchronous;
        let coarse = has_coarse_space.then(|| Coarse::new(ranks, &shares, design, extents.len()));
        let relaxation =
            (form == Form::Asynchronous).then(|| Relaxation::new(ranks, &reach, design));
        let (mut coarse, mut relaxation) = (coarse.transpose()?, relaxation.transpose()?);
        coarse.as_mut().map(|coarse| coarse.update(values, make)).transpose()?;

        let values_halo =
            Halo::new((ranks, device), &reach.values, block_size.pow(2), |block| block)?;
        let ghost_values = values_halo.exchange(values)?;
        relaxation.as_mut().map(|own| own.update(values, &ghost_values)).transpose()?;
        let blocks = Terms::of(values, block_size.pow(2)).and(&ghost_values);
        let subdomains = Subdomains::new(&reach, extents, (blocks, block_size), make)?;
        drop(ghost_values);
        let one_level = OneLevel::new(ranks, &reach.numbering, design, subdomains)?;
        Ok(Self {
            ranks: ranks.clone(),
            values_halo,
            one_level,
            coarse,
            relaxation,
            stage: Stage::Whole,
        })
    }

    /// Factors new values.
    pub fn update(&mut self, values: &Buffer<T>, make: &MakeLocal<T>) -> Result<()> {
        self.coarse.as_mut().map(|coarse| coarse.update(values, make)).transpose()?;
        let ghost_values = self.values_halo.exchange(values)?;
        self.relaxation.as_mut().map(|own| own.update(values, &ghost_values)).transpose()?;
        self.one_level
            .subdomains
            .update(Terms::of(values, self.one_level.block_size.pow(2)).and(&ghost_values))
    }

    /// What there is now.
    pub fn outline(&self) -> Result<Outline> {
        let subdomains = &self.one_level.subdomains;
        let names = Vec::from_iter(subdomains.names().collect::<BTreeSet<_>>()).join(" ");
        let names = self.ranks.texts(&names)?;
        Ok(Outline {
            subdomains: self.ranks.total([subdomains.count() as f64], 0)?[0] as usize,
            local_solvers: names
                .iter()
                .flat_map(|names| names.split_whitespace())
                .map(str::to_owned)
                .collect(),
            coarse_rows: self.coarse.as_ref().and_then(Coarse::rows),
        })
    }

    /// Queues `z = M^-1 r`. In the asynchronous form that is an iteration on `A z = r`, which goes on as
    /// `aim` says. Returns the sweeps of the slowest rank, and of this one.
    pub fn apply(&mut self, r: &Buffer<T>, z: &mut Buffer<T>, aim: Aim) -> Result<[u32; 2]> {
        if let Some(relaxation) = &mut self.relaxation {
            return relaxation.run(&mut self.one_level, (r, z), aim);
        }
        let Some(coarse) = self.coarse.as_mut().filter(|coarse| coarse.rows().is_some()) else {
            return self.one_level.solve(r, None, Base::Zero, z).map(|()| [1, 1]);
        };
        coarse.restrict(r)?;
        match self.stage {
            Stage::Whole => self.one_level.solve(coarse.deflate(r)?, None, Base::Zero, z)?,
            Stage::Coarse => {
                self.stage = Stage::Deflated;
                z.clear()?;
            }
            Stage::Deflated => self.one_level.solve(r, None, Base::Zero, z)?,
        }
        coarse.correct(z).map(|()| [1, 1])
    }

    /// Has the next application of the symmetric form solve on the coarse space alone. The caller takes
    /// that step, so that later inputs have no part there. Returns whether it will: in single precision,
    /// too much would be left.
    pub fn deflate(&mut self) -> bool {
        let is_possible =
            self.coarse.as_ref().and_then(Coarse::rows).is_some() && T::EPSILON <= f64::EPSILON;
        self.stage = if is_possible { Stage::Coarse } else { Stage::Whole };
        is_possible
    }
}
