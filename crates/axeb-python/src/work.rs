//! Runs work without the GIL.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use axeb::Cancel;
use axeb_core::lock;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::arrays::Lender;
use crate::interrupt;

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// Runs `work`, which `cancel` stops. Ctrl-C raises what Python's handler does; if that raises
/// nothing, the work starts again.
pub fn interruptibly<R: Send>(
    py: Python,
    cancel: &Cancel,
    mut work: impl FnMut() -> axeb::Result<R> + Send,
) -> PyResult<axeb::Result<R>> {
    loop {
        let result = interrupt::cancelling(cancel, || detached(py, &mut work));
        if cancel.is_cancelled() {
            cancel.reset();
            py.check_signals()?;
            if result.as_ref().is_err_and(axeb::Error::is_cancelled) {
                continue;
            }
        }
        return Ok(result);
    }
}

/// Work on a GPU's data is finished before the caller has them back.
pub fn finished<R: Send>(
    py: Python,
    cancel: &Cancel,
    Lender { device, .. }: &Lender,
    mut work: impl FnMut() -> axeb::Result<R> + Send,
) -> PyResult<axeb::Result<R>> {
    interruptibly(py, cancel, || {
        let result = work();
        let waited = device.as_ref().map(axeb::Device::synchronize).transpose();
        result.and_then(|value| Ok(waited.map(|_| value)?))
    })
}

pub fn detached<R: Send>(py: Python, work: impl FnOnce() -> R + Send) -> R {
    let pool = pool_after_fork();
    py.detach(|| match pool {
        Some(pool) => pool.install(work),
        None => work(),
    })
}

/// Has [`detached`] notice a fork, which asking for the process's number would cost a system call.
pub fn watch_for_forks() {
    #[cfg(unix)]
    {
        extern "C" fn in_child() {
            HAS_FORKED.store(true, Relaxed);
        }
        // SAFETY: the handler only stores to an atomic.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

/// The threads of rayon's global pool do not survive a fork, as by `multiprocessing`, so a child
/// gets its own. The GIL is held, so no other thread forks meanwhile.
fn pool_after_fork() -> Option<Arc<ThreadPool>> {
    static POOL: Mutex<Option<Arc<ThreadPool>>> = Mutex::new(None);
    let mut pool = lock(&POOL);
    if HAS_FORKED.swap(false, Relaxed) {
        let own = ThreadPoolBuilder::new().build().ok().map(Arc::new);
        // Dropping a parent's pool would wake threads that are not there.
        std::mem::forget(std::mem::replace(&mut *pool, own));
    }
    pool.clone()
}
