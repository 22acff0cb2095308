//! One rank's part of the method.

use std::collections::BTreeSet;

use axeb_comm::{Base, Communicator, Gather, Halo, HaloPlan, Lists, Shares, Terms};
use axeb_core::{Cancel, Pattern, Result, Scalar};
use axeb_device::{Buffer, Device};

use crate::MakeLocal;
use crate::coarse::Coarse;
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

/// The sum of the solves on all subdomains.
pub(crate) struct OneLevel<T> {
    pub block_size: usize,
    pub halo: Halo<T>,
    subdomains: Subdomains<T>,
    /// In the symmetric form, it takes solutions on ghosts back to their owners.
    returns: Option<Halo<T>>,
    assembly: Gather,
}

impl<T: Scalar> OneLevel<T> {
    /// Queues the solves for a vector and its ghosts, and adds them to a base.
    pub fn solve(
        &mut self,
        r: &Buffer<T>,
        ghosts: Option<&Buffer<T>>,
        base: Base<T>,
        z: &mut Buffer<T>,
    ) -> Result<()> {
        let terms = Terms::of(r, self.block_size);
        let solutions = match ghosts {
            Some(ghosts) => self.subdomains.solve(terms.and(ghosts))?,
            None => self.subdomains.solve(terms.and(&*self.halo.exchange(r)?))?,
        };
        let terms = Terms { base, ..Terms::of(solutions, self.block_size) };
        match &self.returns {
            Some(returns) => self.assembly.run(terms.and(&*returns.exchange(solutions)?), z),
            None => self.assembly.run(terms, z),
        }
    }
}

/// Each node of each subdomain, with its place among all their solutions.
fn places(extents: &[Extent]) -> impl Iterator<Item = ((&Extent, u32), u32)> + Clone {
    extents.iter().flat_map(|extent| extent.nodes.iter().map(move |&node| (extent, node))).zip(0..)
}

/// For each row, its solution in its own subdomain.
fn restricted_assembly(extents: &[Extent], labels: &[u32]) -> Result<Lists> {
    let mut sources = axeb_core::memory::zeros(labels.len())?;
    let own = places(extents).filter(|((extent, node), _)| extent.owns(*node, labels));
    own.for_each(|((_, node), place)| sources[node as usize] = place);
    Ok(Lists::picking(sources))
}

/// For each row, its solutions in all subdomains; and how those of other ranks come.
fn symmetric_assembly(
    ranks: &Communicator,
    reach: &Reach,
    extents: &[Extent],
) -> Result<(Lists, HaloPlan)> {
    let (numbering, all) =
        (&reach.numbering, places(extents).map(|((_, node), place)| (node, place)));
    let is_own = |&(node, _): &(u32, u32)| (node as usize) < numbering.own_len();
    let mut ghosts: Vec<_> = all.clone().filter(|entry| !is_own(entry)).collect();
    ghosts.sort_unstable();
    let rows: Vec<u32> = ghosts.iter().map(|&(node, _)| numbering.global(node)).collect();
    let (rows, mut rest) =
        (numbering.shares.by_owner(&rows)?, ghosts.iter().map(|&(_, place)| place));
    let sent: Vec<Vec<u32>> =
        rows.iter().map(|rows| rest.by_ref().take(rows.len()).collect()).collect();
    let returned = ranks.deal(rows)?;
    let first = extents.iter().map(|extent| extent.nodes.len() as u32).sum();
    let entries = all.filter(is_own).chain(returned.iter().flatten().copied().zip(first..));
    Ok((
        Lists::grouping(numbering.own_len(), entries)?,
        HaloPlan::new(&sent, returned.iter().map(Vec::len)),
    ))
}

/// All ranks make each call together.
pub struct Schwarz<T> {
    ranks: Communicator,
    values_halo: Halo<T>,
    one_level: OneLevel<T>,
    coarse: Option<Coarse<T>>,
    relaxation: Option<Relaxation<T>>,
}

impl<T: Scalar> Schwarz<T> {
    /// Analyses and factors, given the values of the rank's rows.
    pub fn new(
        ranks: &Communicator,
        design: &Design,
        values: &Buffer<T>,
        make: &MakeLocal<T>,
    ) -> Result<Self> {
        let Design { rows, block_size, labels, overlap, form, device, .. } = *design;
        let shares = Shares::new(ranks, rows.rows())?;
        let reach = Reach::new(ranks, &shares, rows, overlap)?;
        let extents = Extent::all(&reach, design)?;
        let halo = |plan: &HaloPlan, width| Halo::new((ranks, device), plan, width, |block| block);
        let (assembly, returns) = match form.is_symmetric() {
            true => symmetric_assembly(ranks, &reach, &extents)
                .map(|(lists, plan)| (lists, Some(plan)))?,
            false => (restricted_assembly(&extents, labels)?, None),
        };
        let has_coarse_space = design.has_coarse_space && form != Form::Asynchronous;
        let coarse = has_coarse_space.then(|| Coarse::new(ranks, &shares, design, extents.len()));
        let relaxation =
            (form == Form::Asynchronous).then(|| Relaxation::new(ranks, &reach, design));
        let (mut coarse, mut relaxation) = (coarse.transpose()?, relaxation.transpose()?);
        let vector_halo = halo(&reach.numbering.halo_plan(ranks)?, block_size)?;
        coarse.as_mut().map(|coarse| coarse.update(values, make)).transpose()?;

        let values_halo = halo(&reach.values, block_size.pow(2))?;
        let ghost_values = values_halo.exchange(values)?;
        relaxation.as_mut().map(|own| own.update(values, &ghost_values)).transpose()?;
        let blocks = Terms::of(values, block_size.pow(2)).and(&ghost_values);
        let one_level = OneLevel {
            block_size,
            halo: vector_halo,
            subdomains: Subdomains::new(&reach, extents, (blocks, block_size), make)?,
            returns: returns.map(|plan| halo(&plan, block_size)).transpose()?,
            assembly: Gather::new(device, &assembly)?,
        };
        drop(ghost_values);
        Ok(Self { ranks: ranks.clone(), values_halo, one_level, coarse, relaxation })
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
        match self.coarse.as_mut().filter(|coarse| coarse.rows().is_some()) {
            Some(coarse) => {
                self.one_level.solve(coarse.deflate(r)?, None, Base::Zero, z)?;
                coarse.correct(z)?;
            }
            None => self.one_level.solve(r, None, Base::Zero, z)?,
        }
        Ok([1, 1])
    }
}
