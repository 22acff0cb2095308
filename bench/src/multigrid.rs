//! Times multigrid, and CPR on the block systems that are not symmetric.

use axeb::bench::median_ms;
use axeb::{
    Device, DeviceChoice, DevicePattern, Extras, Method, Options, Precond, Residual, Solver,
};

use crate::kind::Kind;
use crate::measurement::three_digits;
use crate::problem::{Problem, System};
use crate::table::header;
use crate::{GPU, Result};

const COLUMNS: [&str; 9] = [
    "problem",
    "with",
    "set-up",
    "update",
    "solve",
    "iterations",
    "residual",
    "levels",
    "complexity",
];
pub const STANDARD_SET: [&str; 6] = [
    "poisson3d:128",
    "poisson3d:256",
    "mesh3d:1000000",
    "elasticity3d:64",
    "reservoir:60x220x85:1",
    "reservoir:60x220x85:3",
];

/// Prints a row for each problem. Multigrid solves to 1e-8, and CPR to 1e-6.
pub fn print_table(problems: &[Problem], on_cpu: bool) -> Result<()> {
    let device = if on_cpu { Device::cpu(None)? } else { Device::gpu(GPU)? };
    println!("{device}, in ms\n\n{}", header(&COLUMNS));
    for problem in problems {
        println!("| {problem} | {} |", measure(&device, &problem.load()?)?.join(" | "));
        device.release_memory();
    }
    Ok(())
}

/// A set-up starts from arrays on the device.
fn measure(device: &Device, System { a, b }: &System<f64>) -> Result<Vec<String>> {
    let (method, precond, rtol) = match Kind::of(a)? {
        Kind::General if a.block_size() > 1 => (Method::Bicgstab, Precond::Cpr, 1e-6),
        Kind::General => (Method::Bicgstab, Precond::Amg, 1e-8),
        _ => (Method::Cg, Precond::Amg, 1e-8),
    };
    let (choice, extras) = (DeviceChoice::Open(device.clone()), Extras::default());
    let options =
        Options { method, precond, rtol: Some(rtol), device: choice, ..Options::default() };
    let (values, given, mut x) =
        (device.upload(a.values())?, device.upload(b)?, device.zeros(b.len())?);
    let indices = [device.upload(a.pattern().row_starts())?, device.upload(a.pattern().columns())?];
    let set_up = || -> Result<Solver<f64>> {
        let [starts, columns] = indices.each_ref().map(|array| device.duplicate(array));
        let pattern = DevicePattern::new(starts?, columns?, a.block_size())?;
        let solver = Solver::new_on_device(&pattern, &values, &options, &extras)?;
        Ok(device.synchronize().map(|()| solver)?)
    };
    let (set_up_ms, mut solver) = (median_ms(set_up)?, set_up()?);
    let update_ms = median_ms(|| -> Result<()> {
        solver.update_on_device(&values)?;
        Ok(device.synchronize()?)
    })?;
    let solve_ms = median_ms(|| solver.solve_on_device(&given, &mut x))?;
    let report = solver.report();
    let mut cells = vec![format!("{method}, {precond}")];
    cells.extend([set_up_ms, update_ms, solve_ms].map(three_digits));
    cells.extend([
        report.iterations.unwrap_or(0.0).to_string(),
        format!("{:.1e}", Residual::of(a, &x.to_vec()?, b)?.relative),
        report.levels.as_ref().map_or(0, Vec::len).to_string(),
        format!("{:.2}", report.operator_complexity.unwrap_or(1.0)),
    ]);
    Ok(cells)
}
