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
use crate::{GpuInfo, Grid};

const ENTRY: &str = ".visible .entry ";

type Function = Handle<sys::CUfunction>;

/// The kernels of a context, by symbol and launch bounds.
#[derive(Default)]
pub(super) struct Kernels(Mutex<HashMap<(&'static str, usize, usize), Function>>);

impl Kernels {
    /// The context must be current.
    pub fn get(&self, entry: &'static Entry, grid: Grid, gpu: &GpuInfo) -> Result<Function> {
        let mut kernels = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (entry.symbol, grid.threads, grid.resident);
        if let Some(&function) = kernels.get(&key) {
            return Ok(function);
        }
        let function = load(entry, grid, gpu)?;
        kernels.insert(key, function);
        Ok(function)
    }
}

fn load(entry: &Entry, grid: Grid, gpu: &GpuInfo) -> Result<Function> {
    use sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES as MAX_SHARED;
    let operation = format!("loading the kernel {}", entry.symbol);
    let text = CString::new(module_text(entry, grid, gpu.capability)).expect("PTX holds no NUL");
    let symbol = CString::new(entry.symbol).expect("a symbol holds no NUL");
    let (mut module, mut function) = (null_mut(), null_mut());
    // SAFETY: C strings, places for results, and handles that the calls before returned.
    unsafe {
        check(sys::cuModuleLoadData(&raw mut module, text.as_ptr().cast()), &operation)?;
        check(sys::cuModuleGetFunction(&raw mut function, module, symbol.as_ptr()), &operation)?;
        check(
            sys::cuFuncSetAttribute(function, MAX_SHARED, gpu.max_shared_bytes as i32),
            &operation,
        )?;
    }
    Ok(Handle(function))
}

/// A module of this entry alone, so that the driver compiles nothing else, with the launch bounds
/// that Rust cannot state.
fn module_text(
    entry: &Entry,
    Grid { threads, resident, .. }: Grid,
    capability: (usize, usize),
) -> String {
    let mut family = String::new();
    GzDecoder::new(entry.ptx).read_to_string(&mut family).expect("the embedded PTX is gzipped");
    let mut pieces = family.split(ENTRY);
    let header = pieces.next().unwrap_or_default();
    let is_wanted =
        |piece: &&str| piece.strip_prefix(entry.symbol).is_some_and(|s| s.starts_with('('));
    let code = pieces.find(is_wanted).expect("the embedded PTX has every entry");
    let (signature, body) = code.split_once('{').expect("an entry has a body");
    let text = format!(
        "{header}{ENTRY}{signature}.maxntid {threads}, 1, 1\n.minnctapersm {resident}\n{{{body}"
    );
    if capability >= (9, 0) && text.contains("mbarrier") {
        with_sleeping_waits(&text)
    } else {
        text
    }
}

/// From `sm_90` on, a thread can sleep until a signal fires, which leaves its issue slots to others.
fn with_sleeping_waits(text: &str) -> String {
    text.replace(".version 7.1\n.target sm_80", ".version 7.8\n.target sm_90")
        .replace("mbarrier.test_wait", "mbarrier.try_wait")
}

#[cfg(test)]
mod tests {
    use axeb_kernels::Call;
    use axeb_kernels::entry::Declared;
    use axeb_kernels::ilu::{RelaySweep, Sweep};

    use super::*;

    #[test]
    fn a_module_holds_one_bounded_entry_with_the_hosts_argument_size() {
        let text = module_text(
            Sweep::<f64, true>::entry(3),
            Grid { blocks: 1, threads: 512, shared_bytes: 0, resident: 1 },
            (9, 0),
        );
        assert_eq!(text.matches(".entry").count(), 1);
        let bytes = size_of::<Call<Sweep<f64, true>>>();
        assert!(text.contains(&format!("ilu_forward__f64_3_param_0[{bytes}]\n)\n.maxntid 512")));
    }

    #[test]
    fn waits_sleep_only_where_the_gpu_can() {
        let grid = Grid { blocks: 1, threads: 512, shared_bytes: 0, resident: 1 };
        let cases = [((8, 6), "sm_80", "try_wait"), ((9, 0), "sm_90", "test_wait")];
        for (capability, target, absent) in cases {
            let text = module_text(RelaySweep::<f64, true>::entry(3), grid, capability);
            assert!(text.contains(target) && !text.contains(absent));
        }
    }
}
