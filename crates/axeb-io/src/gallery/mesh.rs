//! Shifted Laplacians of graphs on random points. The points are numbered as they are drawn, so
//! the matrices have no locality.

use axeb_core::random::Random;
use axeb_core::{Result, SparseMatrix, memory};
use delaunator::{Point, next_halfedge, triangulate};
use rayon::prelude::*;

use super::nearest::{NEIGHBOURS, nearest_neighbour_edges};
use super::rows::{self, Output, check_size};
use super::streams::Streams;
use crate::parallel::tabulate;

/// Added to the diagonal, which makes the Laplacian definite.
const SHIFT: f64 = 1e-3;
/// A bound on the working memory of `delaunator`.
const DELAUNAY_BYTES_PER_POINT: usize = 160;

/// The Delaunay graph of `n` points in the unit square.
pub fn mesh2d(n: usize, random: &mut Random) -> Result<SparseMatrix<f64>> {
    // A planar graph has a mean degree under 6.
    check_size(n, n.saturating_mul(7))?;
    graph_laplacian(n, delaunay_edges(&random_points(n, random)?)?)
}

/// The graph that joins each of `n` points in the unit cube to its ten nearest.
pub fn mesh3d(n: usize, random: &mut Random) -> Result<SparseMatrix<f64>> {
    // With the diagonal and the points that choose it, a row has under 3 entries more on average.
    check_size(n, n.saturating_mul(NEIGHBOURS + 3))?;
    graph_laplacian(n, nearest_neighbour_edges(&random_points(n, random)?)?)
}

fn random_points<const D: usize>(n: usize, random: &mut Random) -> Result<Vec<[f64; D]>>
where
    [f64; D]: bytemuck::Pod,
{
    Streams::new(random).draw(n, |random| std::array::from_fn(|_| random.uniform(0.0, 1.0)))
}

fn delaunay_edges(points: &[[f64; 2]]) -> Result<Vec<[u32; 2]>> {
    if points.len() == 2 {
        return Ok(vec![[0, 1]]);
    }
    let points = memory::collect(points.iter().map(|&[x, y]| Point { x, y }))?;
    // `delaunator` aborts when an allocation fails, so ask for its memory first.
    let trial = memory::zeros::<u8>(points.len().saturating_mul(DELAUNAY_BYTES_PER_POINT))?;
    drop(std::hint::black_box(trial));
    let corners = triangulate(&points).triangles;
    tabulate(corners.len(), |side| [corners[side] as u32, corners[next_halfedge(side)] as u32])
}

/// Edges may be listed more than once, and in either direction.
fn graph_laplacian(n: usize, edges: Vec<[u32; 2]>) -> Result<SparseMatrix<f64>> {
    // Each entry is a key with its row in the high half, so sorting gives the order of CSR.
    let key = |row: usize, column: usize| (row as u64) << 32 | column as u64;
    let ends = edges.as_flattened();
    let mut keys = tabulate(ends.len() + n, |index| match index.checked_sub(ends.len()) {
        Some(point) => key(point, point),
        None => key(ends[index] as usize, ends[index ^ 1] as usize),
    })?;
    drop(edges);
    keys.par_sort_unstable();
    keys.dedup();

    let starts = tabulate(n + 1, |row| keys.partition_point(|&other| other < key(row, 0)))?;
    let keys_of = |row: usize| &keys[starts[row]..starts[row + 1]];
    let write_row = |row: usize, output: &mut Output<f64>| {
        let degree = (keys_of(row).len() - 1) as f64;
        for column in keys_of(row).iter().map(|&key| key as u32 as usize) {
            output.entry(column, if column == row { degree + SHIFT } else { -1.0 });
        }
    };
    rows::build(n, 1, |row| keys_of(row).len(), write_row)
}
