//! The memory and the streams of emulated GPUs. Work runs as late as it may.

use std::collections::{BTreeMap, HashMap, VecDeque};

use axeb_kernels::Ptr;
use axeb_kernels::entry::Entry;
use axeb_kernels::simt::scheduler;

use super::Specification;
use crate::Grid;
use crate::driver::{Command, Fault, Handle, KernelCall, Kind, Request, Status};
use crate::host::HostBlock;
use crate::transfer::{Side, Transfer};

/// What new memory holds, so that a read before any write shows.
const GARBAGE: u8 = 0xa5;

/// A stream, and a number of its tasks.
type Place = (Handle, usize);

enum Task {
    Copy(Transfer),
    Fill { first: Ptr<u8>, bytes: usize, byte: u8 },
    Launch(KernelCall),
    WaitFor(Option<Place>),
}

enum Content {
    Memory(HostBlock),
    Stream { done: usize, queued: VecDeque<Task> },
    Event(Option<Place>),
    Graph(Vec<KernelCall>),
    Module,
}

struct Object {
    gpu: usize,
    kind: Kind,
    content: Content,
}

struct Gpu {
    resident_blocks: usize,
    seed: u64,
    peers: Vec<usize>,
    loss: Option<String>,
}

#[derive(Default)]
pub(super) struct Machine {
    gpus: Vec<Gpu>,
    objects: BTreeMap<Handle, Object>,
    /// By GPU and kind: the bytes of memory, or the number of other objects.
    totals: HashMap<(usize, Kind), usize>,
    last_handle: usize,
}

impl Content {
    fn size(&self) -> usize {
        if let Self::Memory(block) = self { block.bytes() } else { 1 }
    }
}

impl Machine {
    pub fn add_gpu(&mut self, specification: &Specification) -> usize {
        let (resident_blocks, seed) = (specification.multiprocessors, specification.seed << 32);
        self.gpus.push(Gpu { resident_blocks, seed, peers: vec![self.gpus.len()], loss: None });
        self.gpus.len() - 1
    }

    pub fn connect(&mut self, gpu: usize, peer: usize) {
        self.gpus[gpu].peers.push(peer);
    }

    pub fn lose(&mut self, gpu: usize, cause: &str) {
        self.gpus[gpu].loss.get_or_insert_with(|| cause.to_owned());
    }

    pub fn check(&self, gpu: usize) -> Status<()> {
        self.gpus[gpu].loss.clone().map_or(Ok(()), |cause| Err(Fault::Sticky(cause)))
    }

    pub fn total(&self, gpu: usize, kind: Kind) -> usize {
        self.totals.get(&(gpu, kind)).copied().unwrap_or(0)
    }

    pub fn create(&mut self, gpu: usize, request: Request) -> Status<Handle> {
        self.last_handle += 1;
        let mut handle = Handle(self.last_handle);
        let content = match request {
            Request::Memory(bytes) | Request::Pinned(bytes) => {
                let block = HostBlock::new(bytes).map_err(|_| Fault::OutOfMemory)?;
                // SAFETY: the block has this size.
                unsafe { block.address().0.write_bytes(GARBAGE, bytes) };
                handle = Handle::of(block.address().0);
                Content::Memory(block)
            }
            Request::Stream | Request::UrgentStream => {
                Content::Stream { done: 0, queued: VecDeque::new() }
            }
            Request::Event => Content::Event(None),
            Request::Graph(calls) => Content::Graph(calls.to_vec()),
            Request::Module(..) => Content::Module,
        };
        *self.totals.entry((gpu, request.kind())).or_default() += content.size();
        self.objects.insert(handle, Object { gpu, kind: request.kind(), content });
        Ok(handle)
    }

    pub fn destroy(&mut self, gpu: usize, kind: Kind, handle: Handle) {
        if kind == Kind::Stream {
            self.finish_stream(handle);
        }
        let object = self.objects.remove(&handle).expect("an object is destroyed once");
        assert!(object.gpu == gpu && object.kind == kind, "an object is destroyed as another");
        *self.totals.entry((gpu, kind)).or_default() -= object.content.size();
    }

    /// The GPU whose memory holds all of these bytes.
    pub fn owner(&self, first: Ptr<u8>, bytes: usize) -> Option<usize> {
        let (start, object) = self.objects.range(..=Handle::of(first.0)).next_back()?;
        let is_inside = first.0.addr() + bytes <= start.0 + object.content.size();
        (object.kind == Kind::Memory && is_inside).then_some(object.gpu)
    }

    fn content(&mut self, handle: Handle) -> &mut Content {
        &mut self.objects.get_mut(&handle).expect("a handle outlives its use").content
    }

    fn place_of(&self, event: Handle) -> Option<Place> {
        let Content::Event(place) = self.objects[&event].content else { panic!("not an event") };
        place
    }

    fn end_of(&self, stream: Handle) -> Place {
        let Content::Stream { done, queued } = &self.objects[&stream].content else {
            panic!("not a stream")
        };
        (stream, done + queued.len())
    }

    pub fn submit(&mut self, gpu: usize, stream: Handle, command: Command) -> Status<()> {
        let tasks = match command {
            Command::Copy(transfer) if self.reaches(gpu, &transfer) => vec![Task::Copy(transfer)],
            Command::Copy(_) => return Err(Fault::Other("the GPUs are not peers".to_owned())),
            Command::Fill { first, bytes, byte } => vec![Task::Fill { first, bytes, byte }],
            Command::Launch(call) => vec![Task::Launch(call.clone())],
            Command::Replay(graph) => {
                let Content::Graph(calls) = self.content(graph) else { panic!("not a graph") };
                calls.iter().cloned().map(Task::Launch).collect()
            }
            Command::WaitFor(event) => vec![Task::WaitFor(self.place_of(event))],
            Command::Record(event) => {
                assert_eq!(self.objects[&event].gpu, gpu, "an event is recorded on another GPU");
                *self.content(event) = Content::Event(Some(self.end_of(stream)));
                return Ok(());
            }
        };
        let Content::Stream { queued, .. } = self.content(stream) else { panic!("not a stream") };
        queued.extend(tasks);
        Ok(())
    }

    fn reaches(&self, gpu: usize, transfer: &Transfer) -> bool {
        let mut owners =
            [transfer.to, transfer.from].into_iter().flat_map(|end| self.owner(end.first, 1));
        owners.all(|owner| self.gpus[gpu].peers.contains(&owner))
    }

    pub fn finish_stream(&mut self, stream: Handle) {
        self.run_to(Some(self.end_of(stream)));
    }

    pub fn finish_event(&mut self, event: Handle) {
        self.run_to(self.place_of(event));
    }

    pub fn is_done(&self, event: Handle) -> bool {
        self.place_of(event).is_none_or(|(stream, count)| match self.objects.get(&stream) {
            Some(Object { content: Content::Stream { done, .. }, .. }) => *done >= count,
            _ => true,
        })
    }

    fn run_to(&mut self, place: Option<Place>) {
        let Some((stream, count)) = place else { return };
        while let Some(Object { gpu, content: Content::Stream { done, queued }, .. }) =
            self.objects.get_mut(&stream)
            && *done < count
            && let Some(task) = queued.pop_front()
        {
            let gpu = *gpu;
            *done += 1;
            if self.gpus[gpu].loss.is_none()
                && let Err(cause) = self.run(gpu, task)
            {
                self.lose(gpu, &cause);
            }
        }
    }

    fn run(&mut self, gpu: usize, task: Task) -> Result<(), String> {
        // SAFETY, throughout: the contract of `Driver::submit`, and a GPU's memory is the host's.
        match task {
            Task::WaitFor(place) => self.run_to(place),
            Task::Copy(transfer) if self.holds_a_side_of(&transfer) => unsafe {
                transfer.on_host()
            },
            Task::Fill { first, bytes, byte } if self.owner(first, bytes).is_some() => unsafe {
                first.0.write_bytes(byte, bytes);
            },
            Task::Copy(_) | Task::Fill { .. } => return Err("an illegal address".to_owned()),
            Task::Launch(KernelCall { function, grid, parameter, .. }) => {
                let entry: &Entry = unsafe { &*function.pointer() };
                let Grid { blocks, threads, shared_bytes, .. } = grid;
                self.gpus[gpu].seed += 1;
                let Gpu { resident_blocks, seed, .. } = self.gpus[gpu];
                let grid = scheduler::Grid { blocks, threads, shared_bytes, resident_blocks, seed };
                unsafe { scheduler::run(grid, entry.gpu_thread, parameter.as_ptr().cast()) }
                    .map_err(|_| format!("a deadlock in {}", entry.symbol))?;
            }
        }
        Ok(())
    }

    fn holds_a_side_of(&self, &Transfer { to, from, width, runs }: &Transfer) -> bool {
        let holds = |side: Side| self.owner(side.first, (runs - 1) * side.pitch + width).is_some();
        holds(to) || holds(from)
    }
}
