//! `axeb._native`, which the Python package calls with flat arrays of the right type.

#![cfg(feature = "extension")]
#![allow(unsafe_code)]

mod arrays;
mod callbacks;
mod engine;
mod errors;
mod files;
mod interrupt;
mod state;
mod work;

use pyo3::prelude::*;

/// The GPUs, as JSON.
#[pyfunction]
fn devices(py: Python) -> String {
    serde_json::json!(py.detach(axeb::devices)).to_string()
}

/// Gives back the memory that is kept for reuse on a GPU, and its context.
#[pyfunction]
fn release_gpu(py: Python, index: usize) {
    py.detach(|| axeb::release_gpu(index));
}

/// Runs the `axeb` command, and returns its exit status.
#[pyfunction]
fn run_command(py: Python, line: Vec<std::ffi::OsString>) -> u8 {
    py.detach(|| axeb_cli::run(line))
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    let main_thread = module.py().import("threading")?.call_method0("main_thread")?;
    interrupt::note_main_thread(main_thread.getattr("ident")?.extract()?);
    work::watch_for_forks();
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add_class::<engine::Engine>()?;
    module.add_class::<state::Gate>()?;
    module.add_class::<state::GateSum>()?;
    module.add_class::<state::State>()?;
    module.add_function(wrap_pyfunction!(devices, module)?)?;
    module.add_function(wrap_pyfunction!(release_gpu, module)?)?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(engine::schur_complement, module)?)?;
    module.add_function(wrap_pyfunction!(engine::suits_dense, module)?)?;
    module.add_function(wrap_pyfunction!(engine::lu, module)?)?;
    module.add_function(wrap_pyfunction!(files::read, module)?)?;
    module.add_function(wrap_pyfunction!(files::gallery, module)?)?;
    module.add_function(wrap_pyfunction!(files::write, module)?)
}
