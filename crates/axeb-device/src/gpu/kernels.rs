//! The kernels that a context has loaded.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use axeb_core::Result;
use axeb_kernels::entry::Entry;

use super::{Context, Owned};
use crate::driver::{Handle, Request};
use crate::{Grid, lock};

/// A symbol and its launch bounds.
type Key = (&'static str, usize, usize);

pub(crate) struct Kernels {
    context: Arc<Context>,
    /// Each function, and its module.
    loaded: Mutex<HashMap<Key, (Handle, Owned)>>,
}

fn key(entry: &'static Entry, grid: Grid) -> Key {
    (entry.symbol, grid.threads, grid.resident)
}

impl Kernels {
    pub fn new(context: &Arc<Context>) -> Self {
        Self { context: Arc::clone(context), loaded: Mutex::default() }
    }

    /// Those of `kernels` that are not loaded yet, each once.
    pub fn missing(&self, kernels: &[(&'static Entry, Grid)]) -> Vec<(&'static Entry, Grid)> {
        let loaded = lock(&self.loaded);
        let keyed = kernels.iter().map(|&(entry, grid)| (key(entry, grid), (entry, grid)));
        let missing: HashMap<_, _> = keyed.filter(|(key, _)| !loaded.contains_key(key)).collect();
        missing.into_values().collect()
    }

    /// Loads a kernel if need be. No lock is held meanwhile, so threads can compile side by side.
    pub fn function(&self, entry: &'static Entry, grid: Grid) -> Result<Handle> {
        if let Some(&(function, _)) = lock(&self.loaded).get(&key(entry, grid)) {
            return Ok(function);
        }
        let operation = format!("loading the kernel {}", entry.symbol);
        let module = self.context.create(&operation, Request::Module(entry, grid))?;
        // SAFETY: the module was made for this entry.
        let function = self
            .context
            .call(&operation, |driver| unsafe { driver.function(module.handle(), entry) })?;
        Ok(lock(&self.loaded).entry(key(entry, grid)).or_insert((function, module)).0)
    }
}
