//! Loads a library of the CUDA toolkit at run time, and checks what its functions return.

use std::ffi::{c_int, c_void};
use std::path::PathBuf;

use libloading::Library;

use crate::Result;

/// A pointer to one of a library's own structures.
pub type Opaque = *mut c_void;

/// Looks on the loader's path, and then in the toolkit's usual folders. The library stays loaded.
pub fn open(file: &str) -> Result<&'static Library> {
    let toolkits = std::env::var_os("CUDA_PATH").into_iter().chain(["/usr/local/cuda".into()]);
    let folders =
        toolkits.map(PathBuf::from).flat_map(|root| [root.join("lib64"), root.join("lib")]);
    let mut failures = Vec::new();
    for folder in [PathBuf::new()].into_iter().chain(folders) {
        // SAFETY: NVIDIA's libraries may be loaded at any time.
        match unsafe { Library::new(folder.join(file)) } {
            Ok(library) => return Ok(Box::leak(Box::new(library))),
            Err(error) => {
                failures.push(std::error::Error::source(&error).unwrap_or(&error).to_string())
            }
        }
    }
    let advice =
        "put it on the loader's path, set CUDA_PATH to a CUDA 13 toolkit, or pass --no-peer";
    Err(format!("cannot load {file}: {advice} ({})", failures.join("; ")).into())
}

/// Declares a table of functions that return a status. A `?` in a symbol stands for the letter of
/// the precision `T`.
macro_rules! functions {
    ($(#[$doc:meta])* $table:ident {
        $($field:ident = $symbol:literal ($($argument:ident: $type:ty),* $(,)?);)*
    }) => {
        $(#[$doc])*
        pub struct $table<T> {
            $(pub $field: unsafe extern "C" fn($($argument: $type),*) -> std::ffi::c_int,)*
        }

        impl<T: $crate::peer::CudaScalar> $table<T> {
            fn find_in(library: &'static libloading::Library) -> $crate::Result<Self> {
                Ok(Self {
                    $($field: {
                        let symbol = $symbol.replace('?', T::LETTER);
                        // SAFETY: the declaration is the header's, and the library stays loaded.
                        let found = unsafe { library.get(symbol.as_str()) };
                        *found.map_err(|_| format!("the CUDA toolkit has no {symbol}"))?
                    },)*
                })
            }
        }
    };
}

/// Calls a function of a table, and turns its status into a `Result`.
macro_rules! call {
    ($table:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::peer::library::check(stringify!($function), ($table.$function)($($argument),*))
    };
}

pub(super) use {call, functions};

pub fn check(function: &str, status: c_int) -> Result<()> {
    if status == 0 { Ok(()) } else { Err(format!("{function} returned status {status}").into()) }
}

/// One of a library's structures, which is destroyed with this value.
pub struct Owned {
    pub raw: Opaque,
    destroy: unsafe extern "C" fn(Opaque) -> c_int,
}

impl Owned {
    /// Runs `create` with a place for its result.
    ///
    /// # Safety
    ///
    /// `destroy` is the destructor of what `create` makes.
    pub unsafe fn new(
        create: impl FnOnce(*mut Opaque) -> Result<()>,
        destroy: unsafe extern "C" fn(Opaque) -> c_int,
    ) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        create(&raw mut raw)?;
        Ok(Self { raw, destroy })
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the contract of `new`.
        unsafe { (self.destroy)(self.raw) };
    }
}
