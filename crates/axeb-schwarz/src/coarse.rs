//! The coarse space: a constant for each unknown of a block, on each aggregate of rows.
//!
//! With `Z` for those vectors, the coarse matrix is `C = Z' A Z`. Every rank factors all of it.

use std::sync::Arc;

use axeb_comm::{Base, Communicator, Gather, Lists, Numbering, Shares, Terms};
use axeb_core::{ErrorKind, Pattern, Result, Scalar, SparseMatrix, memory};
use axeb_device::Buffer;
use axeb_graph::partition::aggregates;

use crate::{Design, Local, MakeLocal, Role, own_graph};

/// The fewest nodes in an aggregate, but for small subdomains.
const LEAST_AGGREGATE: usize = 24;
/// `C` has at most this share of the rows of the mean rank, so that its cost stays below theirs,
const MOST_SHARE: f64 = 1.0 / 32.0;
/// and at most so many, as it grows quicker than they do.
const MOST_ROWS: usize = 40_000;

/// A rank's aggregates, and the patterns of `A Z` and of its rows of `C`.
struct Galerkin {
    /// The coarse node of each row.
    groups: Vec<u32>,
    shares: Shares,
    product: Pattern,
    /// The blocks of `A` in each of `A Z`.
    product_sums: Lists,
}

impl Galerkin {
    fn new(
        ranks: &Communicator,
        fine: &Shares,
        design: &Design,
        subdomains: usize,
    ) -> Result<Self> {
        let (rows, all) = (design.rows, fine.total());
        let by_cost = (MOST_SHARE * all as f64 / ranks.size() as f64) as usize;
        let wanted = by_cost.min(all / LEAST_AGGREGATE).min(MOST_ROWS / design.block_size);
        let most = (wanted * rows.rows() / all.max(1)).max(2 * subdomains);
        let (mut groups, count) =
            aggregates(&own_graph(rows, fine.own().start)?, most, design.cancel)?;
        let (shares, numbering) = (Shares::new(ranks, count)?, Numbering::of_columns(fine, rows)?);
        groups.iter_mut().for_each(|group| *group += shares.own().start as u32);
        let ghosts = numbering.halo_plan(ranks)?.fetch(ranks, &groups)?;
        let group_of = |column: u32| match numbering.local(column) as usize {
            node if node < groups.len() => groups[node],
            node => ghosts[node - groups.len()],
        };
        let entries_of = |row: usize| {
            rows.entries(row).map(|block| (group_of(rows.columns()[block]), block as u32))
        };
        let (product, product_sums) =
            merged((rows.rows(), shares.total()), rows.columns().len(), entries_of)?;
        Ok(Self { groups, shares, product, product_sums })
    }

    /// The rows in each of the rank's aggregates.
    fn members(&self) -> Result<Lists> {
        let (first, rows) = (self.shares.own().start as u32, self.groups.iter().zip(0..));
        Lists::grouping(self.shares.own().len(), rows.map(|(group, row)| (group - first, row)))
    }
}

/// The pattern of a matrix whose rows have `len` entries in all, each a column and a source. With it come
/// the sources that are summed in each of its blocks.
fn merged<I: Iterator<Item = (u32, u32)>>(
    (rows, column_count): (usize, usize),
    len: usize,
    entries_of: impl Fn(usize) -> I,
) -> Result<(Pattern, Lists)> {
    let (mut starts, mut columns, mut entries) = (memory::zeros(rows + 1)?, Vec::new(), Vec::new());
    let mut sums = Lists { starts: vec![0], ..Lists::default() };
    memory::reserve(&mut sums.sources, len)?;
    for row in 0..rows {
        entries.clear();
        entries.extend(
            entries_of(row).map(|(column, source)| u64::from(column) << 32 | u64::from(source)),
        );
        entries.sort_unstable();
        for same in entries.chunk_by(|a, b| a >> 32 == b >> 32) {
            sums.sources.extend(same.iter().map(|&entry| entry as u32));
            memory::push(&mut columns, (same[0] >> 32) as u32)?;
            memory::push(&mut sums.starts, sums.sources.len() as u32)?;
        }
        starts[row + 1] = columns.len() as u32;
    }
    Ok((Pattern::from_sorted_rows(column_count, starts, columns)?, sums))
}

/// The rows of all ranks.
fn joined(ranks: &Communicator, own: &Pattern) -> Result<Pattern> {
    let mut starts =
        ranks.concatenate(own.row_starts().windows(2).map(|ends| ends[1] - ends[0]).collect())?;
    starts.push(0);
    axeb_graph::counts_to_starts(&mut starts);
    Pattern::from_sorted_rows(
        own.column_count(),
        starts,
        ranks.concatenate(own.columns().to_vec())?,
    )
}

pub(crate) struct Coarse<T> {
    ranks: Communicator,
    block_size: usize,
    shares: Shares,
    /// The rank's rows of `C`, and all.
    own: Pattern,
    whole: Arc<Pattern>,
    /// These make the values of `A Z`, of `C`, and of `Z' diag(A) Z`.
    product_sums: Gather,
    coarse_sums: Gather,
    diagonal_sums: Gather,
    product_values: Buffer<T>,
    /// `Z'`, `Z`, `-A Z`, and for the symmetric form `-(A Z)'`.
    restriction: Gather,
    prolongation: Gather,
    product: Gather,
    adjoint: Option<Gather>,
    /// There is none while `C` is singular.
    local: Option<Box<dyn Local<T>>>,
    rhs: Buffer<T>,
    solution: Buffer<T>,
    /// The rank's part of `Z' r`.
    restricted: Buffer<T>,
    deflated: Buffer<T>,
}

impl<T: Scalar> Coarse<T> {
    /// It has no values yet. All ranks call this, and its other functions.
    pub fn new(
        ranks: &Communicator,
        fine: &Shares,
        design: &Design,
        subdomains: usize,
    ) -> Result<Self> {
        let Design { device, rows, block_size, .. } = *design;
        let galerkin = Galerkin::new(ranks, fine, design, subdomains)?;
        let members = galerkin.members()?;
        let Galerkin { groups, shares, product, product_sums } = galerkin;
        let (count, first) = (shares.own().len(), shares.own().start as u32);
        let entries_of = |group: usize| {
            let own = &members.sources
                [members.starts[group] as usize..members.starts[group + 1] as usize];
            let blocks = own.iter().flat_map(|&row| product.entries(row as usize));
            blocks.map(|block| (product.columns()[block], block as u32))
        };
        let (own, coarse_sums) =
            merged((count, shares.total()), product.columns().len(), entries_of)?;
        let diagonals = (0..rows.rows()).filter_map(|row| {
            let within = rows.row(row).binary_search(&((fine.own().start + row) as u32)).ok()?;
            Some((groups[row] - first, (rows.entries(row).start + within) as u32))
        });
        let gather = |lists: Lists| Gather::new(device, lists);
        let adjoint = || {
            let (transposed, mirrors) = product.transposed()?;
            gather(Lists { mirrors, ..Lists::of_rows(&transposed, |row| row)? })
        };
        Ok(Self {
            ranks: ranks.clone(),
            block_size,
            whole: Arc::new(joined(ranks, &own)?),
            own,
            product_sums: gather(product_sums)?,
            coarse_sums: gather(coarse_sums)?,
            diagonal_sums: gather(Lists::grouping(count, diagonals)?)?,
            product_values: device.zeros(product.columns().len() * block_size.pow(2))?,
            product: gather(Lists::of_rows(&product, |group| group)?)?,
            adjoint: design.form.is_symmetric().then(adjoint).transpose()?,
            restriction: gather(members)?,
            prolongation: gather(Lists::picking(groups))?,
            local: None,
            rhs: device.zeros(shares.total() * block_size)?,
            solution: device.zeros(shares.total() * block_size)?,
            restricted: device.zeros(count * block_size)?,
            deflated: device.zeros(rows.rows() * block_size)?,
            shares,
        })
    }

    /// Its scalar rows, unless it is singular and cannot be used.
    pub fn rows(&self) -> Option<usize> {
        self.local.as_ref().map(|_| self.rhs.len())
    }

    /// Takes the values of the rank's rows.
    pub fn update(&mut self, values: &Buffer<T>, make: &MakeLocal<T>) -> Result<()> {
        let (device, width) = (values.device(), self.block_size.pow(2));
        self.product_sums.run(Terms::of(values, width), &mut self.product_values)?;
        let mut own = self.coarse_sums.to_vec(Terms::of(&self.product_values, width))?;
        self.shift(&mut own, &self.diagonal_sums.to_vec(Terms::of(values, width))?);
        let all = self.ranks.concatenate(own)?;
        let factored = match self.local.take() {
            _ if !all.iter().all(|value| value.is_finite()) => Ok(None),
            Some(mut local) => local.update(&device.upload(&all)?).map(|()| Some(local)),
            None => {
                let matrix =
                    SparseMatrix::on_pattern(Arc::clone(&self.whole), self.block_size, all)?;
                make(Role::Coarse, &matrix, device).map(Some)
            }
        };
        let local = match factored {
            Err(error) if matches!(error.kind(), ErrorKind::Singular | ErrorKind::NotSolved) => {
                None
            }
            other => other?,
        };
        self.local = if self.ranks.any(local.is_none())? { None } else { local };
        Ok(())
    }

    /// Adds a little more than rounding may have taken, so that `C` is regular for a matrix that floats.
    fn shift(&self, values: &mut [T], diagonals: &[T]) {
        let (size, share) = (self.block_size, (16.0 * T::EPSILON).max(1e-12));
        for (row, column) in self.shares.own().enumerate() {
            let Ok(within) = self.own.row(row).binary_search(&(column as u32)) else { continue };
            let block = &mut values[(self.own.entries(row).start + within) * size * size..];
            for place in (0..size * size).step_by(size + 1) {
                block[place] = block[place] + diagonals[row * size * size + place].scaled(share);
            }
        }
    }

    fn solve(&mut self, rhs: &[T]) -> Result<()> {
        self.rhs.write(rhs)?;
        self.local
            .as_mut()
            .expect("a singular space is not used")
            .solve(&self.rhs, &mut self.solution)
    }

    /// Queues `Z' r`, which the other two steps need.
    pub fn restrict(&mut self, r: &Buffer<T>) -> Result<()> {
        self.restriction.run(Terms::of(r, self.block_size), &mut self.restricted)
    }

    /// Returns `r - A Z y`, for `y = C^-1 Z' r`.
    pub fn deflate(&mut self, r: &Buffer<T>) -> Result<&Buffer<T>> {
        self.solve(&self.ranks.concatenate(self.restricted.to_vec()?)?)?;
        let terms = Terms::of(&self.solution, self.block_size);
        let terms = Terms { weights: Some(&self.product_values), base: Base::Of(r), ..terms };
        self.product.run(terms, &mut self.deflated)?;
        Ok(&self.deflated)
    }

    /// Queues `z += Z y`. In the symmetric form, `y` first becomes `C^-1 Z' (r - A z)`.
    pub fn correct(&mut self, z: &mut Buffer<T>) -> Result<()> {
        let size = self.block_size;
        if let Some(adjoint) = &self.adjoint {
            adjoint.run(
                Terms { weights: Some(&self.product_values), ..Terms::of(z, size) },
                &mut self.rhs,
            )?;
            let (mut own, restricted) = (self.rhs.to_vec()?, self.restricted.to_vec()?);
            let places = own[self.shares.own().start * size..].iter_mut();
            places.zip(restricted).for_each(|(place, value)| *place = *place + value);
            self.solve(&self.ranks.join(own, |_, a, b| a + b)?)?;
        }
        self.prolongation.run(Terms { base: Base::Output, ..Terms::of(&self.solution, size) }, z)
    }
}
