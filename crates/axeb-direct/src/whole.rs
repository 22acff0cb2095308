//! The whole matrix that the caller's stands for: one triangle mirrored, and the
//! diagonal shifted.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory, require};
use axeb_device::{Buffer, Device, Launch};
use axeb_graph::elimination::Graph;
use axeb_graph::matching::Weights;
use axeb_graph::triangular::Triangle;
use axeb_kernels::frontal::MostCancelled;
use axeb_kernels::hermitian::{BlockSources, MirrorValues, ShiftDiagonal};
use axeb_kernels::{Ptr, Sums};
use rayon::prelude::*;

use crate::sides::address_of;

/// Fewer rows are not worth another thread.
const SHARE_ROWS: usize = 1 << 12;

/// The pattern of both triangles, and of the whole diagonal where that is needed.
pub struct WholePattern {
    given: Arc<Pattern>,
    pattern: Arc<Pattern>,
    block_size: usize,
    triangle: Option<Triangle>,
    /// Whether mirror images are conjugated.
    conjugates: bool,
    /// Empty if the caller's values are the whole matrix's.
    sources: Vec<BlockSources>,
    /// The diagonal block of each block row.
    diagonal: Vec<u32>,
    /// The first block row that has none.
    row_without_diagonal: Option<usize>,
}

fn find(pattern: &Pattern, row: usize, column: u32) -> u32 {
    let found = pattern.row(row).binary_search(&column);
    found.map_or(BlockSources::NONE, |within| (pattern.entries(row).start + within) as u32)
}

fn diagonal_of(pattern: &Pattern) -> Result<Vec<u32>> {
    let mut diagonal: Vec<u32> = memory::zeros(pattern.rows())?;
    let rows = diagonal.par_iter_mut().enumerate().with_min_len(SHARE_ROWS);
    rows.for_each(|(row, block)| *block = find(pattern, row, row as u32));
    Ok(diagonal)
}

impl WholePattern {
    /// With a `triangle`, zeros and missing entries on the other side stand for its mirror image.
    pub fn new<T: Scalar>(
        a: &SparseMatrix<T>,
        triangle: Option<Triangle>,
        needs_diagonal: bool,
    ) -> Result<Self> {
        let mut whole = Self::unchanged(Arc::clone(a.square_pattern()?), a.block_size())?;
        if triangle.is_some() || (needs_diagonal && whole.row_without_diagonal.is_some()) {
            let larger = Self::unchanged(Arc::new(symmetrized(&whole.given)?), a.block_size())?;
            whole = Self { given: whole.given, triangle, ..larger };
            whole.sources = whole.find_sources()?;
        }
        Ok(whole)
    }

    fn unchanged(pattern: Arc<Pattern>, block_size: usize) -> Result<Self> {
        let (given, diagonal) = (Arc::clone(&pattern), diagonal_of(&pattern)?);
        let row_without_diagonal = diagonal.iter().position(|&block| block == BlockSources::NONE);
        Ok(Self {
            given,
            pattern,
            block_size,
            triangle: None,
            conjugates: true,
            sources: Vec::new(),
            diagonal,
            row_without_diagonal,
        })
    }

    /// That of the transpose of a matrix on this pattern, whose values it is given.
    pub fn transposed(&self, conjugates: bool) -> Result<Self> {
        let (pattern, mirrors) = self.pattern.transposed()?;
        let sources =
            mirrors.into_iter().map(|mirror| BlockSources { own: BlockSources::NONE, mirror });
        let (given, sources) = (Arc::clone(&self.pattern), memory::collect(sources)?);
        Ok(Self {
            given,
            sources,
            conjugates,
            ..Self::unchanged(Arc::new(pattern), self.block_size)?
        })
    }

    /// A matrix of zeros on this pattern.
    pub fn zeros<T: Scalar>(&self) -> Result<SparseMatrix<T>> {
        SparseMatrix::zeros_on(Arc::clone(&self.pattern), self.block_size)
    }

    fn find_sources(&self) -> Result<Vec<BlockSources>> {
        let Self { given, pattern, triangle, .. } = self;
        let len = pattern.columns().len();
        require!(
            len * self.block_size.pow(2) < u32::MAX as usize,
            "the whole matrix has 2^32 values or more"
        );
        let mut sources: Vec<BlockSources> = memory::zeros(len)?;
        let rows =
            crate::cut_up(&mut sources, (0..pattern.rows()).map(|row| pattern.row(row).len()))?;
        rows.into_par_iter().enumerate().with_min_len(SHARE_ROWS).for_each(|(row, sources)| {
            for (sources, &column) in sources.iter_mut().zip(pattern.row(row)) {
                let is_mirrored = match triangle {
                    Some(Triangle::Lower) => column as usize >= row,
                    Some(Triangle::Upper) => column as usize <= row,
                    None => false,
                };
                let mirror = if is_mirrored {
                    find(given, column as usize, row as u32)
                } else {
                    BlockSources::NONE
                };
                *sources = BlockSources { own: find(given, row, column), mirror };
            }
        });
        Ok(sources)
    }

    /// The matrix that some values of the caller's stand for.
    pub fn matrix_of<T: Scalar>(
        self: &Arc<Self>,
        values: &[T],
        shift: f64,
    ) -> Result<SparseMatrix<T>> {
        let mut whole = WholeMatrix::new(&Device::cpu(None)?, self)?;
        whole.load(shift, |buffer| buffer.write(values))?;
        whole.to_host()
    }

    /// Whether it is the caller's own.
    pub fn is_unchanged(&self) -> bool {
        Arc::ptr_eq(&self.given, &self.pattern)
    }

    fn given_len(&self) -> usize {
        self.given.columns().len() * self.block_size.pow(2)
    }

    fn len(&self) -> usize {
        self.pattern.columns().len() * self.block_size.pow(2)
    }
}

fn symmetrized(pattern: &Pattern) -> Result<Pattern> {
    let (graph, rows) = (Graph::of(pattern)?, pattern.rows());
    let (mut starts, mut columns) = (memory::zeros::<u32>(rows + 1)?, Vec::new());
    for row in 0..rows as u32 {
        let neighbors = graph.around(row);
        let (before, after) = neighbors.split_at(neighbors.partition_point(|&other| other < row));
        memory::reserve(&mut columns, neighbors.len() + 1)?;
        columns.extend(before.iter().chain([&row]).chain(after));
        starts[row as usize + 1] = columns.len() as u32;
    }
    Pattern::from_sorted_rows(rows, starts, columns)
}

/// The values on a [`WholePattern`], on a device.
pub struct WholeMatrix<T> {
    pattern: Arc<WholePattern>,
    sources: Buffer<BlockSources>,
    diagonal: Buffer<u32>,
    /// Where the caller's values wait, if they are not the whole matrix's.
    given: Buffer<T>,
    values: Buffer<T>,
}

impl<T: Scalar> WholeMatrix<T> {
    /// Takes all memory.
    pub fn new(device: &Device, pattern: &Arc<WholePattern>) -> Result<Self> {
        Ok(Self {
            pattern: Arc::clone(pattern),
            sources: device.upload(&pattern.sources)?,
            diagonal: device.upload(&pattern.diagonal)?,
            given: device.zeros(if pattern.sources.is_empty() {
                0
            } else {
                pattern.given_len()
            })?,
            values: device.zeros(pattern.len())?,
        })
    }

    /// Its pattern.
    pub fn pattern(&self) -> &Arc<WholePattern> {
        &self.pattern
    }

    /// An error unless the diagonal can take this shift.
    pub fn check_shift(&self, shift: f64) -> Result<()> {
        require!(
            shift == 0.0 || self.pattern.row_without_diagonal.is_none(),
            "the matrix does not store its whole diagonal, so a shift must be in the options too"
        );
        Ok(())
    }

    /// The caller's pattern and block size.
    pub fn given_pattern(&self) -> (&Arc<Pattern>, usize) {
        (&self.pattern.given, self.pattern.block_size)
    }

    /// Has `write` fill a buffer with the caller's values, and makes the whole matrix of them, with
    /// `shift` added to its diagonal.
    pub fn load(
        &mut self,
        shift: f64,
        write: impl FnOnce(&mut Buffer<T>) -> Result<()>,
    ) -> Result<()> {
        self.check_shift(shift)?;
        let target = if self.sources.is_empty() { &mut self.values } else { &mut self.given };
        let (device, len) = (self.diagonal.device().clone(), self.pattern.given_len());
        write(target)?;
        target.expect("the values", &device, len)?;
        let (values, size) = (self.values.ptr(), self.pattern.block_size);
        // SAFETY, throughout: all buffers were sized for the pattern.
        if !self.sources.is_empty() {
            let is_lower = self.pattern.triangle == Some(Triangle::Lower);
            let kernel = MirrorValues {
                given: self.given.ptr(),
                sources: self.sources.ptr(),
                values,
                is_lower,
                conjugates: self.pattern.conjugates,
            };
            unsafe { Launch::new(kernel, self.values.len()).block_size(size).run(&device)? };
        }
        if shift != 0.0 {
            let kernel = ShiftDiagonal { blocks: self.diagonal.ptr(), values, shift };
            unsafe {
                Launch::new(kernel, self.diagonal.len() * size).block_size(size).run(&device)?
            };
        }
        Ok(())
    }

    /// Takes the values of the whole matrix.
    pub fn load_whole(&mut self, values: &[T]) -> Result<()> {
        self.values.write(values)
    }

    /// The values, in the order of the whole pattern.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// What a matching needs of it.
    pub fn weights(&self) -> Result<Weights> {
        Weights::new(&self.pattern.pattern, self.pattern.block_size, self.values.weights()?)
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<SparseMatrix<T>> {
        self.with_values(&self.values)
    }

    pub(crate) fn with_values(&self, values: &Buffer<T>) -> Result<SparseMatrix<T>> {
        let WholePattern { pattern, block_size, .. } = &*self.pattern;
        SparseMatrix::on_pattern(Arc::clone(pattern), *block_size, values.to_vec()?)
    }

    /// The least `l_jj^2 / a_jj`, for a Cholesky factor's diagonal and order in host memory.
    pub(crate) fn least_share(&self, roots: &[T], order: &[u32]) -> Result<f64> {
        let is_remote = self.values.device().gpu_info().is_some();
        let copy = if is_remote { self.values.to_vec()? } else { Vec::new() };
        let (device, mut result) = (Device::cpu(None)?, Sums::ZERO);
        let kernel = MostCancelled {
            roots: address_of(roots),
            order: address_of(order),
            blocks: address_of(&self.pattern.diagonal),
            values: if is_remote { address_of(&copy) } else { self.values.ptr() },
            result: Ptr(&raw mut result),
        };
        // SAFETY: all of it is in host memory, and a matrix with such a factor has its whole diagonal.
        unsafe {
            Launch::new(kernel, roots.len()).block_size(self.pattern.block_size).run(&device)?
        };
        Ok(1.0 / result.0[0])
    }

    /// The same on the device.
    ///
    /// # Safety
    ///
    /// `roots` and `order` have an entry for each row.
    pub(crate) unsafe fn least_share_on_device(
        &self,
        roots: Ptr<T>,
        order: &Buffer<u32>,
        result: &Buffer<Sums>,
    ) -> Result<f64> {
        let (blocks, values) = (self.diagonal.ptr(), self.values.ptr());
        let kernel =
            MostCancelled { roots, order: order.ptr(), blocks, values, result: result.ptr() };
        // SAFETY: the caller's contract.
        unsafe {
            Launch::new(kernel, order.len())
                .block_size(self.pattern.block_size)
                .run(order.device())?
        };
        Ok(1.0 / result.first()?.0[0])
    }
}
