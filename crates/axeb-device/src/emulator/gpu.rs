//! The driver of an emulated GPU, and the failures that a test has ordered.

use std::sync::{Arc, Mutex};

use axeb_kernels::Ptr;
use axeb_kernels::entry::Entry;
use axeb_kernels::simt::SIGNALS_CAPABILITY;

use super::Specification;
use super::machine::Machine;
use crate::driver::{Command, Driver, Fault, Handle, Kind, Request, Status};
use crate::{GpuInfo, Grid, lock};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Failure {
    Allocation,
    Call,
    Loss,
}

#[derive(Default)]
pub(super) struct Calls {
    pub allocations: usize,
    pub bytes_to_host: usize,
    /// And the calls of its kind that succeed first.
    pub failure: Option<(Failure, usize)>,
}

pub(super) struct EmulatedGpu {
    pub machine: Arc<Mutex<Machine>>,
    pub specification: Specification,
    pub calls: Mutex<Calls>,
    info: GpuInfo,
}

impl EmulatedGpu {
    pub fn new(machine: Arc<Mutex<Machine>>, specification: Specification) -> Self {
        let index = lock(&machine).add_gpu(&specification);
        let info = GpuInfo {
            index,
            name: "emulated".to_owned(),
            uuid: format!("GPU-{index}"),
            capability: specification.capability,
            multiprocessors: specification.multiprocessors,
            resident_threads: 512,
            max_threads: 384,
            max_shared_bytes: specification.shared_bytes,
            single_to_double: 2,
            memory_pools: false,
            total_bytes: specification.total_bytes,
        };
        Self { machine, specification, calls: Mutex::default(), info }
    }

    pub fn index(&self) -> usize {
        self.info.index
    }

    /// Begins a call: fails it if its turn has come, or if the context is lost.
    fn admit(&self, creates: Option<Kind>) -> Status<()> {
        let mut calls = lock(&self.calls);
        let is_allocation = creates == Some(Kind::Memory);
        calls.allocations += usize::from(is_allocation);
        if let Some((failure, successes)) = calls.failure
            && (failure != Failure::Allocation || is_allocation)
        {
            calls.failure = successes.checked_sub(1).map(|left| (failure, left));
            match (failure, successes, creates) {
                (_, 1.., _) => {}
                (Failure::Loss, ..) => lock(&self.machine).lose(self.index(), "an injected fault"),
                (_, _, Some(_)) => return Err(Fault::OutOfMemory),
                (_, _, None) => return Err(Fault::Other("an injected failure".to_owned())),
            }
        }
        lock(&self.machine).check(self.index())
    }

    fn check_room(&self, machine: &Machine, request: Request) -> Status<()> {
        let Specification { total_bytes, phantom_bytes, pinnable_bytes, .. } = self.specification;
        let (bytes, limit) = match request {
            Request::Memory(bytes) => (bytes, total_bytes - phantom_bytes),
            Request::Pinned(bytes) => (bytes, pinnable_bytes),
            _ => return Ok(()),
        };
        let left = limit - machine.total(self.index(), request.kind());
        if bytes <= left { Ok(()) } else { Err(Fault::OutOfMemory) }
    }

    fn check_kernel(&self, entry: &Entry, grid: Grid) -> Status<()> {
        let lacks_signals = self.info.capability < SIGNALS_CAPABILITY.into();
        if grid.blocks == 0
            || grid.threads > self.info.max_threads
            || grid.shared_bytes > self.info.max_shared_bytes
            || (lacks_signals && entry.symbol.contains("_relay__"))
        {
            return Err(Fault::Other("the kernel does not fit the GPU".to_owned()));
        }
        Ok(())
    }
}

impl Driver for EmulatedGpu {
    fn info(&self) -> &GpuInfo {
        &self.info
    }

    fn context(&self) -> Handle {
        Handle(self.index())
    }

    fn free_bytes(&self) -> Status<usize> {
        self.admit(None)?;
        Ok(self.info.total_bytes - lock(&self.machine).total(self.index(), Kind::Memory))
    }

    fn can_address(&self, address: Ptr<u8>) -> Status<bool> {
        self.admit(None)?;
        Ok(lock(&self.machine).owner(address, 1) == Some(self.index()))
    }

    fn create(&self, request: Request) -> Status<Handle> {
        self.admit(Some(request.kind()))?;
        if let Request::Module(entry, grid) = request {
            self.check_kernel(entry, grid)?;
        }
        let mut machine = lock(&self.machine);
        self.check_room(&machine, request)?;
        machine.create(self.index(), request)
    }

    unsafe fn destroy(&self, kind: Kind, handle: Handle) {
        lock(&self.machine).destroy(self.index(), kind, handle);
    }

    unsafe fn function(&self, _: Handle, entry: &'static Entry) -> Status<Handle> {
        self.admit(None)?;
        Ok(Handle::of(std::ptr::from_ref(entry).cast_mut()))
    }

    unsafe fn connect(&self, index: usize, _: Handle) -> Status<bool> {
        self.admit(None)?;
        if self.specification.has_peer_access {
            lock(&self.machine).connect(self.index(), index);
        }
        Ok(self.specification.has_peer_access)
    }

    unsafe fn submit(&self, stream: Handle, command: Command) -> Status<()> {
        self.admit(None)?;
        if let Command::Launch(call) = command {
            // SAFETY: a function is the address of its entry.
            self.check_kernel(unsafe { &*call.function.pointer() }, call.grid)?;
        }
        if let Command::Copy(transfer) = command
            && lock(&self.machine).owner(transfer.to.first, 1).is_none()
        {
            lock(&self.calls).bytes_to_host += transfer.bytes();
        }
        lock(&self.machine).submit(self.index(), stream, command)
    }

    // A real wait that fails leaves nothing running, so these two finish the work first.
    unsafe fn wait_for_stream(&self, stream: Handle) -> Status<()> {
        lock(&self.machine).finish_stream(stream);
        self.admit(None)
    }

    unsafe fn wait_for_event(&self, event: Handle) -> Status<()> {
        lock(&self.machine).finish_event(event);
        self.admit(None)
    }

    unsafe fn is_done(&self, event: Handle) -> Status<bool> {
        self.admit(None)?;
        Ok(lock(&self.machine).is_done(event))
    }
}
