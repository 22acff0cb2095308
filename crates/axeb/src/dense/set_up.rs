//! Finds the devices for a dense matrix, takes its memory, and starts the report.

use std::time::Instant;

use axeb_core::require;
use axeb_dense::{Form, Narrow, System};

use super::DenseSolver;
use super::mixed::narrow_for;
use crate::cost::Forecast;
use crate::fallback::is_shortage;
use crate::placement::{Placed, place};
use crate::set_up::names_of;
use crate::{
    Cause, Device, DeviceChoice, FactorPrecision, Method, Milliseconds, Options, Ordering, Precond,
    Report, Scalar,
};

type Result<R> = std::result::Result<R, Cause>;

impl Options {
    /// Whether a dense matrix can be solved as such: the method is `auto`, `direct`, `lu` or `cholesky`,
    /// and there is no preconditioner, ordering, triangle or shift.
    pub fn suits_dense(&self) -> bool {
        matches!(self.method, Method::Auto | Method::Direct | Method::Lu | Method::Cholesky)
            && matches!(self.ordering, Ordering::Auto | Ordering::Natural)
            && (self.precond == Precond::None && self.method != Method::Auto
                || !self.implies_iteration())
            && (self.triangle, self.shift, &self.permutation) == (None, 0.0, &None)
    }

    pub(super) fn check_dense(&self) -> Result<()> {
        self.validate()?;
        require!(
            self.suits_dense(),
            "a dense matrix takes the method auto, direct, lu or cholesky, and no preconditioner, \
             ordering, triangle or shift: give it as a sparse one"
        );
        Ok(())
    }
}

/// LAPACK's count of real operations for a square matrix.
fn flops<T: Scalar>(form: Form, rows: usize) -> f64 {
    let n = rows as f64;
    let (products, sums) = match form {
        Form::Lu => (n * (n * n + 2.0) / 3.0, n * (n - 1.0) * (2.0 * n - 1.0) / 6.0),
        Form::Cholesky => (n * (n + 1.0) * (n + 2.0) / 6.0, n * (n * n - 1.0) / 6.0),
    };
    if T::IS_COMPLEX { 6.0 * products + 2.0 * sums } else { products + sums }
}

impl Report {
    pub(super) fn record_dense<T: Scalar>(&mut self, form: Form, is_narrow: bool) {
        let n = self.n as u64;
        (self.method, self.factor_nnz) = match form {
            Form::Lu => (Method::Lu, Some(n * n)),
            Form::Cholesky => (Method::Cholesky, Some(n * (n + 1) / 2)),
        };
        self.factor_flops = Some(flops::<T>(form, self.n));
        self.factor_bytes =
            Some(self.nnz * if is_narrow { size_of::<T::Narrow>() } else { size_of::<T>() });
    }
}

/// Calls `set_up` with the devices that the options ask for, or else with the quickest that can take it.
pub(super) fn place_dense<T: Scalar, R>(
    (rows, columns): (usize, usize),
    options: &Options,
    set_up: impl Fn(&[Device]) -> Result<R>,
) -> Result<Placed<R>> {
    options.check_dense()?;
    let DeviceChoice::Gpus(indices) = &options.device else {
        let forecast = || Ok(Forecast::of_dense::<T>((rows, columns), options));
        return place(options, forecast, |device| set_up(std::slice::from_ref(device)));
    };
    let began = Instant::now();
    let devices = Device::gpus(indices)?;
    devices.iter().try_for_each(|device| device.set_budget(options.gpu_memory))?;
    let start_ms = Milliseconds::since(began);
    let why = "its columns are dealt out to the GPUs that were asked for".to_owned();
    Ok(Placed { work: set_up(&devices)?, device: devices[0].clone(), why, start_ms })
}

#[inline(never)]
pub(super) fn system_on<T: Scalar>(
    devices: &[Device],
    shape: (usize, usize),
    forms: (&[Form], Option<Narrow>),
    options: &Options,
) -> Result<System<T>> {
    let tile = options.tile_size.map(|size| size as usize);
    System::new(devices, shape, forms, tile, (options.gpu_memory, &options.cancel))
}

#[inline(never)]
pub(super) fn place_solver<T: Scalar>(rows: usize, options: &Options) -> Result<DenseSolver<T>> {
    let set_up = |devices: &[Device]| solver_on(devices, rows, options, "");
    let Placed { work: mut solver, why, start_ms, .. } =
        place_dense::<T, _>((rows, rows), options, set_up)?;
    (solver.why_device, solver.report.ms.start) = (why, start_ms);
    Ok(solver)
}

#[inline(never)]
pub(super) fn solver_on<T: Scalar>(
    devices: &[Device],
    rows: usize,
    options: &Options,
    why_device: &str,
) -> Result<DenseSolver<T>> {
    options.check_dense()?;
    let began = Instant::now();
    let forms: &[Form] = match options.method {
        Method::Lu => &[Form::Lu],
        Method::Cholesky => &[Form::Cholesky],
        _ => &[Form::Cholesky, Form::Lu],
    };
    let with = |narrow| system_on(devices, (rows, rows), (forms, narrow), options);
    let narrow = narrow_for::<T>(devices, rows, options);
    let is_optional = narrow.is_some() && options.factor_precision == FactorPrecision::Auto;
    let mut system = match with(narrow) {
        Err(cause) if is_optional && is_shortage(&cause) => with(None)?,
        other => other?,
    };
    let numbers =
        devices[1..].iter().filter_map(Device::gpu_info).map(|gpu| format!(",{}", gpu.index));
    let mut report = Report::new::<T>(options.method, Precond::None, names_of(&devices[0]), rows);
    report.device.extend(numbers);
    report.nnz = rows * rows;
    report.peak_device_bytes = system.peak_bytes().iter().copied().max();
    report.device_bytes = report.peak_device_bytes.map(|_| system.peak_bytes().to_vec());
    report.ms.analyze = Milliseconds::since(began);
    Ok(DenseSolver {
        vectors: system.take_vectors(),
        system,
        options: options.clone(),
        examination: None,
        rescuer: None,
        narrow_solves: 0,
        has_narrow_failed: false,
        why_device: why_device.to_owned(),
        report,
    })
}
