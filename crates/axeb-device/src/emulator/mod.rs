//! A GPU emulated on the host: the same kernel source and host code, with no driver.

mod gpu;
mod machine;

use std::sync::{Arc, Mutex};

use axeb_core::Result;

use crate::driver::Kind;
use crate::gpu::Card;
use crate::{Budget, Device, Version, lock};
use gpu::{EmulatedGpu, Failure};
use machine::Machine;

/// What an emulated GPU is like. It holds one block on each multiprocessor.
#[derive(Clone, Copy, Debug)]
pub struct Specification {
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// Decides the schedules.
    pub seed: u64,
    /// The compute capability.
    pub capability: Version,
    /// The most shared memory of a block.
    pub shared_bytes: usize,
    /// Its memory.
    pub total_bytes: usize,
    /// Memory that is reported free, but cannot be allocated.
    pub phantom_bytes: usize,
    /// The most host memory that can be pinned.
    pub pinnable_bytes: usize,
    /// Whether it can address the other GPUs of its machine.
    pub has_peer_access: bool,
    /// Stands for `AXEB_GPU_MEMORY`.
    pub environment: Budget,
}

impl Default for Specification {
    fn default() -> Self {
        Self {
            multiprocessors: 2,
            seed: 0,
            capability: Version(8, 0),
            shared_bytes: 64 << 10,
            total_bytes: 1 << 30,
            phantom_bytes: 0,
            pinnable_bytes: usize::MAX,
            has_peer_access: true,
            environment: Budget::default(),
        }
    }
}

/// The driver objects that exist on an emulated GPU. Loaded kernels are not counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Live {
    /// Its allocated memory.
    pub memory_bytes: usize,
    /// Pinned host memory.
    pub pinned_bytes: usize,
    /// Streams, events and graphs.
    pub handles: usize,
}

/// An emulated GPU, and a test's view of it.
///
/// Work runs only when something waits for it, so a missing wait gives a wrong result.
pub struct Emulator {
    gpu: Arc<EmulatedGpu>,
    card: Arc<Card>,
}

impl Emulator {
    /// The first GPU of a new machine.
    pub fn new(specification: Specification) -> Self {
        Self::in_machine(Arc::default(), specification)
    }

    /// Another GPU in the same machine.
    pub fn neighbor(&self, specification: Specification) -> Self {
        Self::in_machine(Arc::clone(&self.gpu.machine), specification)
    }

    fn in_machine(machine: Arc<Mutex<Machine>>, specification: Specification) -> Self {
        let gpu = Arc::new(EmulatedGpu::new(machine, specification));
        Self { card: Card::new(Arc::<EmulatedGpu>::clone(&gpu)), gpu }
    }

    /// A device on this GPU.
    pub fn device(&self) -> Result<Device> {
        Device::on_card(Arc::clone(&self.card), self.gpu.specification.environment)
    }

    /// How many allocations of GPU memory have been asked for.
    pub fn allocations(&self) -> usize {
        lock(&self.gpu.calls).allocations
    }

    /// How much has been copied to the host.
    pub fn bytes_to_host(&self) -> usize {
        lock(&self.gpu.calls).bytes_to_host
    }

    /// Lets `successes` more allocations of GPU memory succeed, and refuses the one after.
    pub fn fail_allocation_after(&self, successes: usize) {
        lock(&self.gpu.calls).failure = Some((Failure::Allocation, successes));
    }

    /// Lets `successes` more calls succeed, and fails the one after in a way that can be survived.
    pub fn fail_call_after(&self, successes: usize) {
        lock(&self.gpu.calls).failure = Some((Failure::Call, successes));
    }

    /// Lets `successes` more calls succeed, and then loses the context.
    pub fn lose_after(&self, successes: usize) {
        lock(&self.gpu.calls).failure = Some((Failure::Loss, successes));
    }

    /// Calls off a failure that is still to come. False if there is none, as it has happened.
    pub fn call_off_failure(&self) -> bool {
        lock(&self.gpu.calls).failure.take().is_some()
    }

    /// What exists once the pool and the pinned memory have been released.
    pub fn live_after_release(&self) -> Live {
        self.card.pool.release();
        self.card.staging.release();
        self.live()
    }

    /// What exists now.
    pub fn live(&self) -> Live {
        let machine = lock(&self.gpu.machine);
        let total = |kind| machine.total(self.gpu.index(), kind);
        Live {
            memory_bytes: total(Kind::Memory),
            pinned_bytes: total(Kind::Pinned),
            handles: [Kind::Stream, Kind::Event, Kind::Graph].map(total).iter().sum(),
        }
    }
}
