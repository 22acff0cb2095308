//! Real GPUs, through the CUDA driver API. The driver is loaded at run time.

mod cards;
mod context;
mod discovery;
mod ptx;
mod status;
mod work;

pub(crate) use cards::{card_of_stream, primary_card};
pub use cards::{release_gpu, started_gpus};
pub use discovery::{devices, gpu_count, has_driver};
