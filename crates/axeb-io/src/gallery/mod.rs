//! Seeded test problems. A name gives the same bits on every machine and at any thread count.
//!
//! | Name | Problem |
//! |---|---|
//! | `poisson2d:N`, `poisson3d:N` | 5- and 7-point Laplacians on `N^2` and `N^3` points |
//! | `elasticity3d:N` | `N^3` trilinear hexahedra with one face clamped, in 3x3 blocks |
//! | `mesh2d:N`, `mesh3d:N` | Delaunay and nearest-neighbour graphs of `N` random points |
//! | `kkt:N` | Optimal control of `poisson3d:N` |
//! | `convdiff3d:N` | Upwind convection-diffusion |
//! | `helmholtz3d:N` | Ten points per wavelength, with absorbing walls |
//! | `reservoir:NXxNYxNZ:B` | A porous-media flow Jacobian, in BxB blocks |
//! | `dense:N` | Normal entries of mean 100 and deviation 50 |
//! | `cdense:N` | The same for both parts of complex entries |
//!
//! A trailing `@SEED` (default 0) redraws whatever is random.

mod dense;
mod elasticity;
mod field;
mod grid;
mod kkt;
mod mesh;
mod nearest;
mod reservoir;
mod rows;
mod stencils;
mod streams;

use std::num::IntErrorKind;

use axeb_core::random::Random;
use axeb_core::{Error::Invalid, MAX_ROWS, Result, require};

use crate::error::Fault;
use crate::{AnyMatrix, Error, Matrix};

const NAMES: &str = "poisson2d:N, poisson3d:N, elasticity3d:N, mesh2d:N, mesh3d:N, kkt:N, \
                     convdiff3d:N, helmholtz3d:N, reservoir:NXxNYxNZ:B, dense:N and cdense:N";

/// Makes the problem of a name such as `poisson3d:64` or `reservoir:60x220x85:3@7`.
pub fn make(name: &str) -> std::result::Result<AnyMatrix, Error> {
    generate(name).map_err(|error| Fault::from(error).about(format_args!("gallery:{name}")))
}

fn generate(name: &str) -> Result<AnyMatrix> {
    let (problem, seed) = name.split_once('@').unwrap_or((name, "0"));
    let (kind, sizes) = problem.split_once(':').ok_or_else(unknown_name)?;
    let sizes = sizes.split([':', 'x']).map(parse_size).collect::<Result<Vec<_>>>()?;
    let random = &mut Random::new(parse_seed(seed)?);

    let real = |a| AnyMatrix::Real(Matrix::Sparse(a));
    Ok(match (kind, sizes.as_slice()) {
        ("poisson2d", &[n]) => real(stencils::poisson2d(n)?),
        ("poisson3d", &[n]) => real(stencils::poisson3d(n)?),
        ("elasticity3d", &[n]) => real(elasticity::elasticity3d(n)?),
        ("mesh2d", &[n]) => real(mesh::mesh2d(n, random)?),
        ("mesh3d", &[n]) => real(mesh::mesh3d(n, random)?),
        ("kkt", &[n]) => real(kkt::kkt(n, random)?),
        ("convdiff3d", &[n]) => real(stencils::convdiff3d(n)?),
        ("helmholtz3d", &[n]) => AnyMatrix::Complex(Matrix::Sparse(stencils::helmholtz3d(n)?)),
        ("reservoir", &[nx, ny, nz, b]) => real(reservoir::reservoir([nz, ny, nx], b, random)?),
        ("dense", &[n]) => AnyMatrix::Real(Matrix::Dense(dense::dense(n, random)?)),
        ("cdense", &[n]) => AnyMatrix::Complex(Matrix::Dense(dense::dense(n, random)?)),
        _ => return Err(unknown_name()),
    })
}

fn unknown_name() -> axeb_core::Error {
    Invalid(format!("no such problem; the names are {NAMES}, each with an optional @SEED"))
}

fn parse_size(text: &str) -> Result<usize> {
    let size = match text.parse::<usize>() {
        Ok(size) => size,
        Err(error) if *error.kind() == IntErrorKind::PosOverflow => usize::MAX,
        Err(_) => return Err(unknown_name()),
    };
    require!(size > 0, "every size must be at least 1");
    require!(size <= MAX_ROWS, "the size {text} is past the limit of {MAX_ROWS} rows");
    Ok(size)
}

fn parse_seed(text: &str) -> Result<u64> {
    text.parse().map_err(|_| {
        Invalid(format!("the seed must be a whole number from 0 to {}, not `{text}`", u64::MAX))
    })
}
