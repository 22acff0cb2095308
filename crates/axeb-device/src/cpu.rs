//! Runs kernels on the CPU's threads.

use std::ops::Range;

use axeb_core::{Error, Result};
use axeb_kernels::entry::Declared;
use axeb_kernels::{Call, Sums};
use rayon::{ThreadPool, ThreadPoolBuilder};

/// Ranges are halved down to this many items, whatever the number of threads, so that sums come
/// out the same.
const LEAF_ITEMS: usize = 4096;
/// Fewer items than this are not worth waking another thread.
const PARALLEL_ITEMS: usize = 4 * LEAF_ITEMS;

/// The CPU's threads: a pool of our own, or else rayon's current one.
pub(crate) struct Cpu(Option<ThreadPool>);

impl Cpu {
    pub fn new(threads: Option<usize>) -> Result<Self> {
        let pool = threads.map(|threads| ThreadPoolBuilder::new().num_threads(threads).build());
        pool.transpose().map(Self).map_err(|error| Error::Device {
            operation: "starting the CPU's threads".to_owned(),
            cause: error.to_string(),
        })
    }

    pub fn install<R: Send>(&self, items: usize, work: impl FnOnce() -> R + Send) -> R {
        match &self.0 {
            Some(pool) => pool.install(work),
            None if items >= PARALLEL_ITEMS => rayon::scope(|_| work()),
            None => work(),
        }
    }

    /// Runs a kernel whose items are independent.
    pub unsafe fn run<K: Declared>(&self, call: &Call<K>) -> Sums {
        let has_one_thread = self.0.as_ref().is_some_and(|pool| pool.current_num_threads() == 1);
        let parallel = call.items >= PARALLEL_ITEMS && !has_one_thread;
        // SAFETY: the caller vouches for the kernel's arguments.
        let run = || unsafe { run_halves(call, 0..call.items, parallel) };
        if parallel { self.install(call.items, run) } else { run() }
    }
}

unsafe fn run_halves<K: Declared>(call: &Call<K>, items: Range<usize>, parallel: bool) -> Sums {
    if items.len() <= LEAF_ITEMS {
        let entry = K::entry(call.block_size);
        // SAFETY: `call` is this entry's argument.
        return unsafe { (entry.cpu_range)((&raw const *call).cast(), items) };
    }
    let middle = items.start + items.len() / 2;
    // SAFETY: the halves are disjoint.
    let half = |items| move || unsafe { run_halves(call, items, parallel) };
    let (first, second) = (half(items.start..middle), half(middle..items.end));
    let (first, second) = if parallel { rayon::join(first, second) } else { (first(), second()) };
    first.merge::<K>(second)
}
