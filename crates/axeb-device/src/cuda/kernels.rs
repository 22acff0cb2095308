//! Loads each kernel from the embedded PTX when it is first used.

use std::collections::HashMap;
use std::ffi::CString;
use std::io::Read;
use std::ptr::null_mut;
use std::sync::{Mutex, PoisonError};

use axeb_core::Result;
use axeb_kernels::entry::Entry;
use cudarc::driver::sys;
use flate2::read::GzDecoder;

use super::{Handle, check};

const ENTRY: &str = ".visible .entry ";

/// A kernel compiled for one shape of thread block.
#[derive(Clone, Copy)]
pub(super) struct Loaded {
    pub function: Handle<sys::CUfunction>,
    pub blocks_per_multiprocessor: usize,
}

/// The kernels of a context, by symbol, threads and shared bytes.
#[derive(Default)]
pub(super) struct Kernels(Mutex<HashMap<(&'static str, usize, usize), Loaded>>);

impl Kernels {
    /// The context must be current.
    pub fn get(
        &self,
        entry: &'static Entry,
        threads: usize,
        shared_bytes: usize,
    ) -> Result<Loaded> {
        let mut kernels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (entry.symbol, threads, shared_bytes);
        if let Some(&loaded) = kernels.get(&key) {
            return Ok(loaded);
        }
        let loaded = load(entry, threads, shared_bytes)?;
        kernels.insert(key, loaded);
        Ok(loaded)
    }
}

fn load(entry: &Entry, threads: usize, shared_bytes: usize) -> Result<Loaded> {
    use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
    let operation = format!("loading the kernel {}", entry.symbol);
    let text = CString::new(module_text(entry, threads)).expect("PTX holds no NUL");
    let symbol = CString::new(entry.symbol).expect("a symbol holds no NUL");
    let (mut module, mut function, mut blocks) = (null_mut(), null_mut(), 0);
    // SAFETY: C strings, places for results, and handles that the calls before returned.
    unsafe {
        check(sys::cuModuleLoadData(&raw mut module, text.as_ptr().cast()), &operation)?;
        check(sys::cuModuleGetFunction(&raw mut function, module, symbol.as_ptr()), &operation)?;
        check(sys::cuFuncSetAttribute(function, MAX_SHARED, shared_bytes as i32), &operation)?;
        let occupancy = sys::cuOccupancyMaxActiveBlocksPerMultiprocessor;
        check(occupancy(&raw mut blocks, function, threads as i32, shared_bytes), &operation)?;
    }
    Ok(Loaded { function: Handle(function), blocks_per_multiprocessor: blocks as usize })
}

/// A module of this entry alone, so that the driver compiles nothing else. `.maxntid`, which Rust
/// cannot say, keeps its registers within what a block of `threads` may have.
fn module_text(entry: &Entry, threads: usize) -> String {
    let mut family = String::new();
    GzDecoder::new(entry.ptx).read_to_string(&mut family).expect("the embedded PTX is gzipped");
    let mut pieces = family.split(ENTRY);
    let header = pieces.next().unwrap_or_default();
    let is_wanted =
        |piece: &&str| piece.strip_prefix(entry.symbol).is_some_and(|s| s.starts_with('('));
    let code = pieces.find(is_wanted).expect("the embedded PTX has every entry");
    let (signature, body) = code.split_once('{').expect("an entry has a body");
    format!("{header}{ENTRY}{signature}.maxntid {threads}, 1, 1\n{{{body}")
}

#[cfg(test)]
mod tests {
    use axeb_kernels::Call;
    use axeb_kernels::entry::Declared;
    use axeb_kernels::ilu::ForwardSweep;

    use super::*;

    #[test]
    fn a_module_holds_one_bounded_entry_with_the_hosts_argument_size() {
        let text = module_text(ForwardSweep::<f64>::entry(3), 512);
        assert_eq!(text.matches(".entry").count(), 1);
        let bytes = size_of::<Call<ForwardSweep<f64>>>();
        assert!(text.contains(&format!("ilu_forward__f64_3_param_0[{bytes}]\n)\n.maxntid 512")));
    }
}
