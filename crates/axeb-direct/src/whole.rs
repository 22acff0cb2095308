//! The whole Hermitian matrix that the caller's stands for: one triangle mirrored, and the
//! diagonal shifted.

use std::sync::Arc;

use axeb_core::{Pattern, Result, Scalar, SparseMatrix, memory, require};
use axeb_device::{Buffer, Device, Launch};
use axeb_graph::elimination::Graph;
use axeb_graph::triangular::Triangle;
use axeb_kernels::hermitian::{BlockSources, MirrorValues, ShiftDiagonal};
use rayon::prelude::*;

/// Fewer rows are not worth another thread.
const SHARE_ROWS: usize = 1 << 12;

/// The pattern of both triangles and of the whole diagonal.
pub struct WholePattern {
    given: Arc<Pattern>,
    pattern: Arc<Pattern>,
    block_size: usize,
    triangle: Option<Triangle>,
    /// Empty if the caller's values are the whole matrix's.
    sources: Vec<BlockSources>,
    /// The diagonal block of each block row.
    diagonal: Vec<u32>,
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
    pub fn new<T: Scalar>(a: &SparseMatrix<T>, triangle: Option<Triangle>) -> Result<Self> {
        let (given, block_size) = (Arc::clone(a.square_pattern()?), a.block_size());
        let (pattern, diagonal) = (Arc::clone(&given), diagonal_of(&given)?);
        let mut whole =
            Self { given, pattern, block_size, triangle, sources: Vec::new(), diagonal };
        if triangle.is_some() || whole.diagonal.contains(&BlockSources::NONE) {
            whole.pattern = Arc::new(symmetrized(&whole.given)?);
            whole.diagonal = diagonal_of(&whole.pattern)?;
            whole.sources = whole.find_sources()?;
        }
        Ok(whole)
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

    /// A matrix of zeros on this pattern, unless that is the caller's own.
    pub fn stand_in<T: Scalar>(&self) -> Result<Option<SparseMatrix<T>>> {
        let zeros = || {
            SparseMatrix::on_pattern(
                Arc::clone(&self.pattern),
                self.block_size,
                memory::zeros(self.len())?,
            )
        };
        (!self.sources.is_empty()).then(zeros).transpose()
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

    /// The values, in the order of the whole pattern.
    pub fn values(&self) -> &Buffer<T> {
        &self.values
    }

    /// A copy on the host.
    pub fn to_host(&self) -> Result<SparseMatrix<T>> {
        let WholePattern { pattern, block_size, .. } = &*self.pattern;
        SparseMatrix::on_pattern(Arc::clone(pattern), *block_size, self.values.to_vec()?)
    }
}
