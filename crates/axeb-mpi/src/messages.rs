//! Nonblocking messages on a communicator of our own.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use axeb_comm::{Envelope, Region, Tag, Transport, Window};
use axeb_core::{Result, lock, require};
use mpi::{Threading, environment, ffi};

use crate::window::MpiWindow;
use crate::{check, check_running, count, output};

struct Request {
    handle: ffi::MPI_Request,
    /// Whether it is a receive that has not been taken back.
    may_be_cancelled: bool,
    _region: Region,
}

pub(crate) struct Messages {
    handle: ffi::MPI_Comm,
    rank: usize,
    size: usize,
    takes_gpu_memory: bool,
    requests: Mutex<Vec<Request>>,
}

// SAFETY: handles may be used on any thread that `check_thread` passes, by one at a time.
unsafe impl Send for Messages {}
// SAFETY: as above.
unsafe impl Sync for Messages {}

/// Open MPI and MPICH say so by an extension, which others lack.
fn is_cuda_aware() -> bool {
    // SAFETY: where the function exists, it takes nothing and returns a flag.
    unsafe {
        let query = libc::dlsym(libc::RTLD_DEFAULT, c"MPIX_Query_cuda_support".as_ptr());
        std::mem::transmute::<*mut libc::c_void, Option<extern "C" fn() -> c_int>>(query)
            .is_some_and(|query| query() == 1)
    }
}

fn check_thread() -> Result<()> {
    check_running()?;
    // SAFETY: it writes its flag.
    let is_main =
        unsafe { output("MPI_Is_thread_main", |flag| ffi::MPI_Is_thread_main(flag))? } != 0;
    require!(
        is_main || environment::threading_support() >= Threading::Serialized,
        "only the thread that initialised MPI may call axeb, unless it asked for MPI_THREAD_SERIALIZED"
    );
    Ok(())
}

// SAFETY, throughout: the handles are live, each output is written on success, and a request keeps its
// region until it is complete.
impl Messages {
    /// `given` is null or live.
    pub unsafe fn new(given: ffi::MPI_Comm) -> Result<Self> {
        check_thread()?;
        unsafe {
            require!(given != ffi::RSMPI_COMM_NULL, "the communicator is MPI_COMM_NULL");
            let is_inter =
                output("MPI_Comm_test_inter", |flag| ffi::MPI_Comm_test_inter(given, flag))?;
            require!(is_inter == 0, "the communicator joins two groups, but must be of one");
            let handle = output("MPI_Comm_dup", |copy| ffi::MPI_Comm_dup(given, copy))?;
            Ok(Self {
                handle,
                rank: output("MPI_Comm_rank", |rank| ffi::MPI_Comm_rank(handle, rank))? as usize,
                size: output("MPI_Comm_size", |size| ffi::MPI_Comm_size(handle, size))? as usize,
                takes_gpu_memory: is_cuda_aware(),
                requests: Mutex::default(),
            })
        }
    }

    /// Keeps the request that `start` makes for the bytes of a region.
    fn post(
        &self,
        operation: &str,
        region: Region,
        may_be_cancelled: bool,
        start: impl FnOnce(*mut c_void, c_int, *mut ffi::MPI_Request) -> c_int,
    ) -> Result<()> {
        check_thread()?;
        let (first, len) = (region.address.0.cast(), count(region.bytes)?);
        let handle = unsafe { output(operation, |request| start(first, len, request))? };
        lock(&self.requests).push(Request { handle, may_be_cancelled, _region: region });
        Ok(())
    }
}

// SAFETY, throughout: as above.
impl Transport for Messages {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn node(&self) -> String {
        environment::processor_name()
            .unwrap_or_else(|name| String::from_utf8_lossy(name.as_bytes()).into_owned())
    }

    fn takes_gpu_memory(&self) -> bool {
        self.takes_gpu_memory
    }

    unsafe fn send(&self, to: usize, tag: Tag, region: Region) -> Result<()> {
        self.post("MPI_Isend", region, false, |first, len, request| unsafe {
            let (byte, to) = (ffi::RSMPI_UINT8_T, to as c_int);
            ffi::MPI_Isend(first, len, byte, to, tag.into(), self.handle, request)
        })
    }

    unsafe fn receive(&self, from: usize, tag: Tag, region: Region) -> Result<()> {
        self.post("MPI_Irecv", region, true, |first, len, request| unsafe {
            let (byte, from) = (ffi::RSMPI_UINT8_T, from as c_int);
            ffi::MPI_Irecv(first, len, byte, from, tag.into(), self.handle, request)
        })
    }

    fn is_idle(&self) -> Result<bool> {
        let mut requests = lock(&self.requests);
        while let Some(Request { handle, .. }) = requests.last_mut() {
            if unsafe {
                output("MPI_Test", |flag| ffi::MPI_Test(handle, flag, ffi::RSMPI_STATUS_IGNORE))?
            } == 0
            {
                return Ok(false);
            }
            requests.pop();
        }
        Ok(true)
    }

    fn probe(&self, from: Option<usize>, tag: Option<Tag>) -> Result<Option<Envelope>> {
        check_thread()?;
        unsafe {
            let from = from.map_or(ffi::RSMPI_ANY_SOURCE, |rank| rank as c_int);
            let (tag, mut status) =
                (tag.map_or(ffi::RSMPI_ANY_TAG, c_int::from), std::mem::zeroed());
            if output("MPI_Iprobe", |flag| {
                ffi::MPI_Iprobe(from, tag, self.handle, flag, &mut status)
            })? == 0
            {
                return Ok(None);
            }
            let bytes = output("MPI_Get_count", |len| {
                ffi::MPI_Get_count(&status, ffi::RSMPI_UINT8_T, len)
            })?;
            Ok(Some(Envelope { tag: status.MPI_TAG as Tag, bytes: bytes as usize }))
        }
    }

    fn cancel_receives(&self) -> Result<()> {
        for request in lock(&self.requests).iter_mut() {
            if std::mem::take(&mut request.may_be_cancelled) {
                check("MPI_Cancel", unsafe { ffi::MPI_Cancel(&mut request.handle) })?;
            }
        }
        Ok(())
    }

    fn window(&self, len: usize) -> Result<Box<dyn Window + '_>> {
        Ok(Box::new(unsafe { MpiWindow::new(self.handle, self.rank, len)? }))
    }
}

impl Drop for Messages {
    fn drop(&mut self) {
        // MPI may still use the memory of a request that was never completed.
        lock(&self.requests).drain(..).for_each(std::mem::forget);
        if check_thread().is_ok() {
            // SAFETY: the communicator is ours.
            unsafe { ffi::MPI_Comm_free(&mut self.handle) };
        }
    }
}
