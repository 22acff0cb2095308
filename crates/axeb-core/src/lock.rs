//! Locks that a panic does not poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For a mutex that guards no change which a panic could leave half made.
pub fn lock<T: ?Sized>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
