//! What axeb adds to the creation of a context, with the driver's cache cold and warm.

use std::process::Command;
use std::time::Instant;

use axeb::{DeviceChoice, Options, Solver, io};
use cudarc::driver::CudaContext;

use crate::Result;

/// The largest kernels are those of the largest tuned block.
const PROBLEMS: [&str; 3] = ["mesh3d:1000", "reservoir:8x8x8:3", "reservoir:8x8x8:8"];
const WARM_RUNS: usize = 3;

/// Starts a process for each row.
pub fn print_table() -> Result<()> {
    println!(
        "| problem | cache | context, ms | then a first solve | a second one |\n|---|---|---|---|---|"
    );
    for problem in PROBLEMS {
        let cache = tempfile::tempdir()?;
        for state in ["cold"].into_iter().chain(["warm"; WARM_RUNS]) {
            let mut child = Command::new(std::env::current_exe()?);
            let output = child
                .args(["--start-with", problem])
                .env("CUDA_CACHE_PATH", cache.path())
                .output()?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).into());
            }
            print!("| {problem} | {state} | {}", String::from_utf8_lossy(&output.stdout));
        }
    }
    Ok(())
}

/// A first solve opens the device and loads every kernel, so it bounds the time to the first one.
pub fn print_own(problem: &str) -> Result<()> {
    let a = io::gallery::make(problem)?.into_complex()?.into_sparse()?.cast::<f64>()?;
    let b = a.multiply(&vec![1.0; a.rows()])?;
    let options = Options { device: DeviceChoice::Gpu(0), rtol: Some(1e-2), ..Options::default() };
    let elapsed_ms = |began: Instant| began.elapsed().as_secs_f64() * 1e3;
    let solve = || -> Result<f64> {
        let began = Instant::now();
        Solver::new(&a, &options)?.solve(&b)?;
        Ok(elapsed_ms(began))
    };
    let began = Instant::now();
    axeb::gpu_count()?;
    let _context = CudaContext::new(0)?;
    println!("{:.0} | {:.1} | {:.1} |", elapsed_ms(began), solve()?, solve()?);
    Ok(())
}
