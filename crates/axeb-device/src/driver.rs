//! The few calls that a real or an emulated GPU answers. All policy lies above them.

use std::mem::MaybeUninit;

use axeb_kernels::Ptr;
use axeb_kernels::entry::Entry;

use crate::transfer::Transfer;
use crate::{GpuInfo, Grid};

/// A driver's name for an object. For memory it is the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Handle(pub usize);

impl Handle {
    pub fn of<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn pointer<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }
}

/// Why a call failed.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    OutOfMemory,
    /// The context is unusable from now on.
    Sticky(String),
    Other(String),
}

pub(crate) type Status<T> = Result<T, Fault>;

/// The kinds of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Memory,
    Pinned,
    Stream,
    Event,
    Module,
    Graph,
}

/// An object to create.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    /// So many bytes on the GPU, which are not cleared.
    Memory(usize),
    /// So many bytes on the host, which every GPU can copy without waiting.
    Pinned(usize),
    Stream,
    /// One whose thread blocks start before those that wait on other streams.
    UrgentStream,
    Event,
    /// One kernel, compiled for this kind of grid.
    Module(&'static Entry, Grid),
    /// Launches, each after the one before.
    Graph(&'a [KernelCall]),
}

impl Request<'_> {
    pub fn kind(&self) -> Kind {
        match self {
            Self::Memory(_) => Kind::Memory,
            Self::Pinned(_) => Kind::Pinned,
            Self::Stream | Self::UrgentStream => Kind::Stream,
            Self::Event => Kind::Event,
            Self::Module(..) => Kind::Module,
            Self::Graph(_) => Kind::Graph,
        }
    }
}

/// A launch, with its own copy of the kernel's one parameter.
#[derive(Clone)]
pub(crate) struct KernelCall {
    pub function: Handle,
    pub grid: Grid,
    /// Whether its blocks must all be resident together. A graph does not see to that.
    pub is_all_at_once: bool,
    pub parameter: Box<[MaybeUninit<u128>]>,
}

/// Work for a stream.
#[derive(Clone, Copy)]
pub(crate) enum Command<'a> {
    /// Either side may be the host, or a GPU that this one is connected to.
    Copy(Transfer),
    Fill {
        first: Ptr<u8>,
        bytes: usize,
        byte: u8,
    },
    Launch(&'a KernelCall),
    Replay(Handle),
    /// Makes an event stand for the stream's work so far.
    Record(Handle),
    /// Holds later work back until what an event now stands for is done. It may be another GPU's.
    WaitFor(Handle),
}

/// A context on a GPU. Handles that are passed in are its own and alive.
pub(crate) trait Driver: Send + Sync {
    fn info(&self) -> &GpuInfo;
    /// How another context's [`Driver::connect`] knows this one.
    fn context(&self) -> Handle;
    fn free_bytes(&self) -> Status<usize>;
    /// Whether kernels can use an address.
    fn can_address(&self, address: Ptr<u8>) -> Status<bool>;

    fn create(&self, request: Request) -> Status<Handle>;
    /// Memory and modules must be idle. The other kinds may have work queued.
    unsafe fn destroy(&self, kind: Kind, handle: Handle);
    unsafe fn function(&self, module: Handle, entry: &'static Entry) -> Status<Handle>;
    /// Gives this context access to the memory of one on GPU `index`. False if the hardware cannot.
    unsafe fn connect(&self, index: usize, peer: Handle) -> Status<bool>;

    /// Queues a command, whose memory lives until it is done.
    unsafe fn submit(&self, stream: Handle, command: Command) -> Status<()>;
    unsafe fn wait_for_stream(&self, stream: Handle) -> Status<()>;
    unsafe fn wait_for_event(&self, event: Handle) -> Status<()>;
    unsafe fn is_done(&self, event: Handle) -> Status<bool>;
}
