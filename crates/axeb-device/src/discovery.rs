//! What is known of the machine's GPUs.

use std::fmt;

use axeb_core::NoGpu;
use serde::{Serialize, Serializer};

/// The GPUs that this process can see.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// The newest CUDA that the driver supports, if there is a driver.
    pub driver: Option<Version>,
    /// The value of `CUDA_VISIBLE_DEVICES`, which selects and numbers the GPUs.
    pub visible_devices: Option<String>,
    /// The number of GPUs.
    pub count: usize,
    /// Why no GPU can be used, if none can.
    pub unusable: Option<NoGpu>,
    /// The GPUs, by number.
    pub gpus: Vec<GpuStatus>,
    /// Whether the GPU of each row can address the memory of the GPU of each column.
    pub peer_access: Vec<Vec<bool>>,
}

/// A GPU, and its state at one moment.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GpuStatus {
    /// What does not change. It is blank if the GPU does not answer.
    #[serde(flatten)]
    pub info: GpuInfo,
    /// What the driver reports as free once this process has a context there.
    pub free_bytes: Option<usize>,
    /// The rest of the memory.
    pub used_bytes: Option<usize>,
    /// Why it cannot be used, if it cannot.
    pub unusable: Option<NoGpu>,
}

/// The fixed properties of a GPU.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct GpuInfo {
    /// Its number among the visible GPUs.
    pub index: usize,
    /// The product name.
    pub name: String,
    /// Its UUID, as `nvidia-smi -L` spells that of a card.
    pub uuid: String,
    /// The compute capability.
    pub capability: Version,
    /// The number of multiprocessors.
    pub multiprocessors: usize,
    /// The most threads on a multiprocessor.
    pub resident_threads: usize,
    /// The most threads in a block.
    pub max_threads: usize,
    /// The most shared memory that a block can have.
    pub max_shared_bytes: usize,
    /// How many times faster single precision is than double.
    pub single_to_double: usize,
    /// Whether the driver has stream-ordered memory pools for it. axeb's pool needs none.
    pub memory_pools: bool,
    /// Its memory.
    pub total_bytes: usize,
}

/// A major and a minor version. In JSON it is text, such as `"9.0"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub usize, pub usize);

impl From<(usize, usize)> for Version {
    fn from((major, minor): (usize, usize)) -> Self {
        Self(major, minor)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

impl Serialize for Version {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
