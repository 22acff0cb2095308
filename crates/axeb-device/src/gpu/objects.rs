//! Driver objects that release themselves, and driver faults as errors that name the operation.

use std::fmt::Display;
use std::sync::{Arc, OnceLock};

use axeb_core::{Error, Result};
use axeb_kernels::Ptr;

use crate::GpuInfo;
use crate::driver::{Command, Driver, Fault, Handle, Kind, Request, Status};
use crate::transfer::Transfer;

/// A driver's context, and whether it is lost.
pub(crate) struct Context {
    driver: Arc<dyn Driver>,
    loss: OnceLock<Error>,
}

impl Context {
    pub fn new(driver: Arc<dyn Driver>) -> Arc<Self> {
        Arc::new(Self { driver, loss: OnceLock::new() })
    }

    pub fn info(&self) -> &GpuInfo {
        self.driver.info()
    }

    pub fn is_lost(&self) -> bool {
        self.loss.get().is_some()
    }

    /// Makes a call. After a sticky fault, every call gives that first error.
    pub fn call<R>(
        &self,
        operation: impl Display,
        call: impl FnOnce(&dyn Driver) -> Status<R>,
    ) -> Result<R> {
        if let Some(loss) = self.loss.get() {
            return Err(loss.clone());
        }
        call(&*self.driver).map_err(|fault| match fault.during(operation) {
            loss @ Error::DeviceLost { .. } => self.loss.get_or_init(|| loss).clone(),
            error => error,
        })
    }

    pub fn create(self: &Arc<Self>, operation: impl Display, request: Request) -> Result<Owned> {
        let handle = self.call(operation, |driver| driver.create(request))?;
        Ok(Owned { context: Arc::clone(self), kind: request.kind(), handle })
    }
}

impl Fault {
    pub fn during(self, operation: impl Display) -> Error {
        let operation = operation.to_string();
        match self {
            Self::OutOfMemory => Error::OutOfGpuMemory { operation, shortage: None },
            Self::Sticky(cause) => Error::DeviceLost { operation, cause },
            Self::Other(cause) => Error::Device { operation, cause },
        }
    }
}

/// A driver object. Whoever owns memory or a module waits for its work before dropping it.
pub(crate) struct Owned {
    context: Arc<Context>,
    kind: Kind,
    handle: Handle,
}

impl Owned {
    pub fn handle(&self) -> Handle {
        self.handle
    }

    pub fn address(&self) -> Ptr<u8> {
        Ptr(self.handle.pointer())
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the handle came from `create`, and this is its one owner.
        unsafe { self.context.driver.destroy(self.kind, self.handle) }
    }
}

/// A driver's event: a place in the work of a stream.
pub(crate) struct Marker(Owned);

// SAFETY, throughout: the handle is alive, and of this context.
impl Marker {
    /// One that stands for no work yet.
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        context.create("creating an event", Request::Event).map(Self)
    }

    pub fn wait(&self) -> Result<()> {
        let Owned { context, handle, .. } = &self.0;
        context.call("waiting for the GPU", |driver| unsafe { driver.wait_for_event(*handle) })
    }

    pub fn is_done(&self) -> Result<bool> {
        let Owned { context, handle, .. } = &self.0;
        context.call("asking about an event", |driver| unsafe { driver.is_done(*handle) })
    }
}

/// A stream of our own or of the caller's.
pub(crate) struct Stream {
    context: Arc<Context>,
    handle: Handle,
    _owner: Option<Owned>,
}

// SAFETY, throughout: the handles are alive, and the caller vouches for any memory.
impl Stream {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        Self::of_kind(context, Request::Stream)
    }

    pub fn of_kind(context: &Arc<Context>, request: Request) -> Result<Self> {
        let owner = context.create("creating a stream", request)?;
        Ok(Self { context: Arc::clone(context), handle: owner.handle, _owner: Some(owner) })
    }

    /// # Safety
    ///
    /// The stream is of this context, and outlives the result.
    pub unsafe fn borrow(context: &Arc<Context>, handle: Handle) -> Self {
        Self { context: Arc::clone(context), handle, _owner: None }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    /// # Safety
    ///
    /// As for [`Driver::submit`].
    pub unsafe fn submit(&self, operation: impl Display, command: Command) -> Result<()> {
        self.context.call(operation, |driver| unsafe { driver.submit(self.handle, command) })
    }

    /// Copies and waits, so that the memory on both sides is the caller's again.
    ///
    /// # Safety
    ///
    /// Both sides are memory that this stream can reach.
    pub unsafe fn copy_now(&self, operation: &str, transfer: Transfer) -> Result<()> {
        let queued = unsafe { self.submit(operation, Command::Copy(transfer)) };
        queued.and(self.wait())
    }

    /// Moves a marker of this context to the end of the work so far.
    pub fn mark(&self, marker: &Marker) -> Result<()> {
        unsafe { self.submit("recording an event", Command::Record(marker.0.handle)) }
    }

    /// Holds later work back until a marker of any context is reached.
    pub fn follow(&self, marker: &Marker) -> Result<()> {
        // The loss of the other context must not be taken for that of this one.
        if !Arc::ptr_eq(&self.context, &marker.0.context) {
            marker.is_done()?;
        }
        unsafe { self.submit("ordering two streams", Command::WaitFor(marker.0.handle)) }
    }

    pub fn wait(&self) -> Result<()> {
        let wait = |driver: &dyn Driver| unsafe { driver.wait_for_stream(self.handle) };
        self.context.call("waiting for the GPU", wait)
    }
}
