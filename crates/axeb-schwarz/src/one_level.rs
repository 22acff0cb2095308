//! The sum of the solves on all subdomains.

use axeb_comm::{Base, Communicator, Gather, Halo, HaloPlan, Lists, Numbering, Terms};
use axeb_core::{Result, Scalar, memory};
use axeb_device::Buffer;

use crate::Design;
use crate::crowding::Crowding;
use crate::subdomains::{Placement, Subdomains};

pub(crate) struct OneLevel<T> {
    pub block_size: usize,
    pub halo: Halo<T>,
    pub subdomains: Subdomains<T>,
    /// In the symmetric form, it takes solutions on ghosts back to their owners.
    returns: Option<Halo<T>>,
    assembly: Gather,
    /// For the symmetric form, with a vector between it and the rest.
    crowding: Option<(Crowding<T>, Buffer<T>)>,
}

impl<T: Scalar> OneLevel<T> {
    /// All ranks call it.
    pub fn new(
        ranks: &Communicator,
        numbering: &Numbering,
        design: &Design,
        (subdomains, placements): (Subdomains<T>, Vec<Placement>),
    ) -> Result<Self> {
        let Design { block_size, device, labels, .. } = *design;
        let halo = |plan: &HaloPlan| Halo::new((ranks, device), plan, block_size, |block| block);
        let (assembly, returns, crowding) = if design.form.is_symmetric() {
            let (lists, plan) =
                symmetric_assembly(ranks, numbering, &placements, subdomains.solution_blocks())?;
            let crowding = Crowding::new(device, &lists, block_size)?;
            (lists, Some(halo(&plan)?), crowding)
        } else {
            (restricted_assembly(&placements, labels)?, None, None)
        };
        let with_vector = |own| device.zeros(labels.len() * block_size).map(|vector| (own, vector));
        let crowding = crowding.map(with_vector).transpose()?;
        let (halo, assembly) =
            (halo(&numbering.halo_plan(ranks)?)?, Gather::new(device, assembly)?);
        Ok(Self { block_size, halo, subdomains, returns, assembly, crowding })
    }

    /// Queues the solves for a vector, and adds them to a base. Its ghosts are fetched unless they are given.
    /// The symmetric form takes neither.
    pub fn solve(
        &mut self,
        r: &Buffer<T>,
        ghosts: Option<&Buffer<T>>,
        base: Base<T>,
        z: &mut Buffer<T>,
    ) -> Result<()> {
        let r = match &mut self.crowding {
            Some((crowding, weighed)) => crowding.weigh(r, weighed).map(|()| &*weighed)?,
            None => r,
        };
        let terms = Terms::of(r, self.block_size);
        let solutions = match ghosts {
            Some(ghosts) => self.subdomains.solve(terms.and(ghosts))?,
            None => self.subdomains.solve(terms.and(&*self.halo.exchange(r)?))?,
        };
        let terms = Terms { base, ..Terms::of(solutions, self.block_size) };
        let Some(returns) = &self.returns else { return self.assembly.run(terms, z) };
        let returned = returns.exchange(solutions)?;
        match &mut self.crowding {
            Some((crowding, sum)) => {
                self.assembly.run(terms.and(&returned), sum)?;
                crowding.weigh(sum, z)
            }
            None => self.assembly.run(terms.and(&returned), z),
        }
    }
}

/// Each node of a subdomain, with its place among all the solutions.
fn places(placement: &Placement) -> impl Iterator<Item = (u32, u32)> + Clone {
    placement.nodes.iter().copied().zip(placement.first..)
}

/// For each row, its solution in its own subdomain.
fn restricted_assembly(placements: &[Placement], labels: &[u32]) -> Result<Lists> {
    let mut sources = memory::zeros(labels.len())?;
    for placement in placements {
        let own = places(placement)
            .filter(|&(node, _)| labels.get(node as usize) == Some(&placement.label));
        own.for_each(|(node, place)| sources[node as usize] = place);
    }
    Ok(Lists::picking(sources))
}

/// For each row, its solutions in all subdomains; and how those of other ranks come, which follow the
/// `own_blocks` of this one's.
fn symmetric_assembly(
    ranks: &Communicator,
    numbering: &Numbering,
    placements: &[Placement],
    own_blocks: u32,
) -> Result<(Lists, HaloPlan)> {
    let all = placements.iter().flat_map(places);
    let is_own = |&(node, _): &(u32, u32)| (node as usize) < numbering.own_len();
    let mut ghosts: Vec<_> = all.clone().filter(|entry| !is_own(entry)).collect();
    ghosts.sort_unstable();
    let rows: Vec<u32> = ghosts.iter().map(|&(node, _)| numbering.global(node)).collect();
    let (rows, mut rest) =
        (numbering.shares.by_owner(&rows)?, ghosts.iter().map(|&(_, place)| place));
    let sent: Vec<Vec<u32>> =
        rows.iter().map(|rows| rest.by_ref().take(rows.len()).collect()).collect();
    let returned = ranks.deal(rows)?;
    let entries = all.filter(is_own).chain(returned.iter().flatten().copied().zip(own_blocks..));
    Ok((
        Lists::grouping(numbering.own_len(), entries)?,
        HaloPlan::new(&sent, returned.iter().map(Vec::len)),
    ))
}
