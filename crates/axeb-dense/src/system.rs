//! A dense matrix, with room for its factor and for solves.

use std::ops::Range;

use axeb_core::{Cancel, Error, Result, Scalar, check_shape, require};
use axeb_device::{Budget, Buffer, Device, DeviceMatrix};
use axeb_kernels::dense::{LineSize, Norms, View};

use crate::deal::Deal;
use crate::measure::mirror_entries;
use crate::panel::Panel;
use crate::routines::gpu;
use crate::site::Site;
use crate::team::Team;
use crate::{DealtMatrix, Factors};

/// A residual is measured in so many parts at most, over all its columns.
pub(crate) const MOST_PARTS: usize = 512;

/// What a matrix is factored into.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// `P A = L U`.
    Lu,
    /// `A = L L'`.
    Cholesky,
}

/// How a matrix in double precision may be factored in single.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Narrow {
    /// Throughout.
    Single,
    /// With the operands of the updates rounded to TF32, for tensor cores.
    TensorFloat,
}

/// What stands in a solve for the matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    /// The matrix itself.
    Plain,
    /// Its transpose.
    Transposed,
    /// Its conjugate transpose.
    Adjoint,
}

impl Operation {
    pub(crate) fn of<T: Scalar>(self, view: View<T>) -> View<T> {
        match self {
            Self::Plain => view,
            Self::Transposed => view.transposed(),
            Self::Adjoint => view.adjoint(),
        }
    }
}

/// The matrix is kept beside its factor, for residuals. Vectors are on the first device.
pub struct System<T: Scalar> {
    pub(crate) sites: Vec<Site<T>>,
    /// None, or as many, for a factor in single precision.
    pub(crate) narrow_sites: Vec<Site<T::Narrow>>,
    pub(crate) matrix: DealtMatrix<T>,
    pub(crate) forms: Vec<Form>,
    pub(crate) home: Home<T>,
    /// Those of the rows, and of the columns, of the present values, once they are known.
    pub(crate) sizes: [Option<Vec<LineSize>>; 2],
    pub(crate) factors: Option<Factors<T>>,
    pub(crate) cancel: Cancel,
    peak_bytes: Vec<usize>,
}

/// What the first device alone has.
pub(crate) struct Home<T> {
    /// The matrix's row for each of the factor's.
    pub order: Buffer<u32>,
    pub row_scales: Buffer<f64>,
    /// The largest entry of each row, and of each column.
    pub largest: [Buffer<f64>; 2],
    pub residuals: Buffer<T>,
    pub norms: Buffer<Norms>,
    /// A factor for each right-hand side, and then its inverse.
    pub side_scales: Buffer<f64>,
    /// Two for the caller, so that they count in the set-up.
    vectors: Option<[Buffer<T>; 2]>,
}

impl<T: Scalar> Home<T> {
    fn new(device: &Device, (rows, columns): (usize, usize)) -> Result<Self> {
        Ok(Self {
            order: device.unwritten(rows)?,
            row_scales: device.unwritten(rows)?,
            largest: [device.unwritten(rows)?, device.unwritten(columns)?],
            residuals: device.unwritten(rows)?,
            norms: device.unwritten(MOST_PARTS)?,
            side_scales: device.unwritten(2 * MOST_PARTS)?,
            vectors: Some([device.unwritten(rows)?, device.unwritten(rows)?]),
        })
    }
}

impl<T: Scalar> System<T> {
    /// Takes all memory for a matrix of zeros that may be factored in any of these `forms`. The budget
    /// holds for each device. `tile` is how many columns go to each in turn.
    pub fn new(
        devices: &[Device],
        shape: (usize, usize),
        (forms, narrow): (&[Form], Option<Narrow>),
        tile: Option<usize>,
        (budget, cancel): (Budget, &Cancel),
    ) -> Result<Self> {
        check_shape(shape)?;
        check_devices(devices, shape.0, forms)?;
        let (rows, deal) = (shape.0, Deal::new(shape.1, devices.len(), tile));
        let panels = Panel::of_forms::<T>(forms, rows, deal, devices);
        let narrow_panels =
            narrow.map(|_| Panel::of_forms::<T::Narrow>(forms, rows, deal, devices));
        let rounds = narrow == Some(Narrow::TensorFloat)
            && devices.iter().all(gpu::has_rough_products::<T::Narrow>);
        let mut narrow_sites = Vec::new();
        let (mut sites, mut parts, mut home, mut peak_bytes) =
            (Vec::new(), Vec::new(), None, Vec::new());
        for (index, device) in devices.iter().enumerate() {
            let own = (rows, deal.share(index));
            let (made, bytes) =
                device.set_up("setting up a dense factorisation", budget, |device| {
                    let part = DeviceMatrix::zeros(device, own)?;
                    let is_own = |panel: &Panel| panel.run.owner == index;
                    let site = Site::new(device, own, rows.max(shape.1), &panels, is_own)?;
                    let narrow_site =
                        |panels: &Vec<_>| Site::new(device, own, rows, panels, is_own);
                    let narrow_site = narrow_panels.as_ref().map(narrow_site).transpose()?;
                    let home = (index == 0).then(|| Home::new(device, shape)).transpose()?;
                    // What the test of symmetry and a solve from the host take waits in the cache.
                    let mirror =
                        if forms.contains(&Form::Cholesky) { mirror_entries(deal) } else { 0 };
                    let vector = if index == 0 { rows } else { 0 };
                    drop([device.scratch::<T>(vector.max(mirror))?, device.scratch(vector)?]);
                    Ok((site, part, home, narrow_site))
                })?;
            sites.push(made.0);
            parts.push(made.1);
            home = home.or(made.2);
            narrow_sites.extend(made.3);
            peak_bytes.extend(bytes);
        }
        narrow_sites.iter_mut().for_each(|site| site.rounds_updates = rounds);
        Ok(Self {
            sites,
            narrow_sites,
            matrix: DealtMatrix { deal, parts },
            forms: forms.to_vec(),
            home: home.expect("there is a first device"),
            sizes: [None, None],
            factors: None,
            cancel: cancel.clone(),
            peak_bytes,
        })
    }

    pub(crate) fn team(&self) -> Team<'_, T> {
        Team { sites: &self.sites, rows: self.matrix.rows(), deal: self.matrix.deal }
    }

    pub(crate) fn narrow_team(&self) -> Team<'_, T::Narrow> {
        Team { sites: &self.narrow_sites, rows: self.matrix.rows(), deal: self.matrix.deal }
    }

    /// What [`System::factor_narrow`] does, if there is room for it.
    pub fn narrow(&self) -> Option<Narrow> {
        let rounds = self.narrow_sites.first()?.rounds_updates;
        Some(if rounds { Narrow::TensorFloat } else { Narrow::Single })
    }

    /// Two vectors on the first device, which can be had once.
    pub fn take_vectors(&mut self) -> [Buffer<T>; 2] {
        self.home.vectors.take().expect("the vectors are taken once")
    }

    /// The first device.
    pub fn device(&self) -> &Device {
        &self.sites[0].device
    }

    /// The memory that it has taken on each GPU.
    pub fn peak_bytes(&self) -> &[usize] {
        &self.peak_bytes
    }

    /// The matrix.
    pub fn matrix(&self) -> &DealtMatrix<T> {
        &self.matrix
    }

    /// The matrix, to change. The factor is then gone.
    pub fn matrix_mut(&mut self) -> &mut DealtMatrix<T> {
        (self.sizes, self.factors) = ([None, None], None);
        &mut self.matrix
    }

    /// What is known of the factor, if there is one.
    pub fn factors(&self) -> Result<&Factors<T>> {
        require!(self.factors.is_some(), "there is no factor, as the last update failed");
        Ok(self.factors.as_ref().expect("it was checked"))
    }

    /// Some columns of a buffer of vectors, which is called `name`.
    pub(crate) fn vectors(
        &self,
        name: &str,
        buffer: &Buffer<T>,
        columns: Range<usize>,
    ) -> Result<View<T>> {
        let rows = self.matrix.rows();
        assert!(rows == self.matrix.columns() && columns.len() <= MOST_PARTS);
        buffer.expect(name, self.device(), buffer.len().max(columns.end * rows))?;
        Ok(View::by_columns(buffer.ptr(), (rows, columns.end), rows).some_columns(columns))
    }

    /// Makes room for up to so many right-hand sides at once, and returns how many.
    pub fn reserve_sides(&mut self, wanted: usize) -> Result<usize> {
        let rows = self.matrix.rows();
        let mut count = wanted.min((rows / 16).clamp(16, MOST_PARTS));
        loop {
            match self.reserve_exactly(count) {
                Err(Error::OutOfGpuMemory { .. }) if count > 1 => count /= 2,
                other => return other.map(|()| count),
            }
        }
    }

    fn reserve_exactly(&mut self, count: usize) -> Result<()> {
        let len = self.matrix.rows() * count;
        self.sites.iter_mut().try_for_each(|site| site.reserve_sides(count))?;
        self.narrow_sites.iter_mut().try_for_each(|site| site.reserve_sides(count))?;
        if self.home.residuals.len() < len {
            self.home.residuals = self.device().unwritten(len)?;
        }
        Ok(())
    }
}

fn check_devices(devices: &[Device], rows: usize, forms: &[Form]) -> Result<()> {
    require!(!devices.is_empty(), "the list of devices is empty");
    require!(
        devices.len() == 1 || devices.iter().all(|device| device.gpu_info().is_some()),
        "a matrix can be dealt out only to GPUs"
    );
    for (device, gpu) in devices.iter().filter_map(|device| Some((device, device.gpu_info()?))) {
        let most = gpu::most_rows(gpu);
        if rows > most && forms.contains(&Form::Lu) {
            let operation = format!("setting up a dense LU on {device}");
            return Err(Error::Device {
                operation,
                cause: format!("{rows} rows are past its limit of {most}"),
            });
        }
    }
    Ok(())
}
