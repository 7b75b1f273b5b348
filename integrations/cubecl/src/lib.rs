//! Collectives on the buffers of CubeCL, through its public API.
//!
//! That API gives a buffer's address but not its stream. So each call waits on the host for CubeCL's
//! earlier work, and again for its own. It cannot overlap with that client's work, or be captured.

use std::ffi::c_void;

use cubecl_core::Runtime;
use cubecl_core::client::ComputeClient;
use cubecl_core::future::block_on;
use cubecl_core::server::{ComputeServer, Handle, ServerError};
use cubecl_runtime::storage::ComputeStorage;
use rccl::hip::{self, Backend, Buffer, Scalar, Stream};
use rccl::{Communicator, Error, ReduceOp, Result};

type Resource<R> = <<<R as Runtime>::Server as ComputeServer>::Storage as ComputeStorage>::Resource;

/// A runtime of CubeCL whose memory is HIP's or CUDA's.
pub trait Vendor: Runtime + sealed::Vendor {}

mod sealed {
    use super::{Backend, Resource, Runtime, c_void};

    pub trait Vendor: Runtime {
        const BACKEND: Backend;
        fn device(index: usize) -> Self::Device;
        /// The start and the size in bytes.
        fn memory(resource: &Resource<Self>) -> (*mut c_void, u64);
    }
}

impl<R: sealed::Vendor> Vendor for R {}

#[cfg(feature = "cuda")]
impl sealed::Vendor for cubecl_cuda::CudaRuntime {
    const BACKEND: Backend = Backend::Nvidia;

    fn device(index: usize) -> Self::Device {
        cubecl_cuda::CudaDevice::new(index)
    }

    fn memory(resource: &Resource<Self>) -> (*mut c_void, u64) {
        (std::ptr::with_exposed_provenance_mut(resource.ptr as usize), resource.size)
    }
}

#[cfg(feature = "hip")]
impl sealed::Vendor for cubecl_hip::HipRuntime {
    const BACKEND: Backend = Backend::Amd;

    fn device(index: usize) -> Self::Device {
        cubecl_hip::AmdDevice::new(index)
    }

    fn memory(resource: &Resource<Self>) -> (*mut c_void, u64) {
        (resource.ptr, resource.size)
    }
}

/// One rank, and CubeCL's client of its device.
pub struct Collectives<R: Vendor> {
    client: ComputeClient<R>,
    comm: Communicator,
    stream: Stream,
}

impl<R: Vendor> Collectives<R> {
    /// # Errors
    /// If `comm` is of another back end than `R`.
    pub fn new(comm: Communicator) -> Result<Self> {
        let (found, needed) = (hip::Runtime::get()?.backend(), R::BACKEND);
        if found != needed {
            return Err(Error::invalid_argument(format!(
                "this runtime of CubeCL needs the back end {needed}, but {found} is in use"
            )));
        }
        let client = R::client(&R::device(comm.device().ordinal()));
        Ok(Self { client, stream: comm.device().stream()?, comm })
    }

    /// The client whose handles the calls take.
    pub fn client(&self) -> &ComputeClient<R> {
        &self.client
    }

    /// Reduces the elements of `handle` over all ranks, in place. It blocks until the result is there.
    pub fn all_reduce<T: Scalar>(&self, handle: &Handle, op: ReduceOp) -> Result<()> {
        self.run([handle], |comm, stream, [buffer]: [Buffer<T>; 1]| {
            comm.all_reduce_in_place(stream, &buffer, op)
        })
    }

    /// Runs any calls on the memory of `handles`, after CubeCL's work so far on this thread, and
    /// blocks until they are done. If they fail, that memory may hold garbage.
    pub fn run<T: Scalar, const N: usize>(
        &self,
        handles: [&Handle; N],
        calls: impl FnOnce(&Communicator, &Stream, [Buffer<T>; N]) -> Result<()>,
    ) -> Result<()> {
        let buffers =
            handles.iter().map(|handle| self.borrow(handle)).collect::<Result<Vec<_>>>()?;
        block_on(self.client.sync()).map_err(from_cubecl)?;
        let enqueued =
            calls(&self.comm, &self.stream, std::array::from_fn(|at| buffers[at].clone()));
        let finished = self.stream.synchronize();
        enqueued.and(finished)
    }

    fn borrow<T: Scalar>(&self, handle: &Handle) -> Result<Buffer<T>> {
        let owner = self.client.get_resource(handle.clone()).map_err(from_cubecl)?;
        let (start, size) = R::memory(owner.resource());
        let bytes = size.min(handle.size_in_used()) as usize;
        // SAFETY: the client is of this device, and `owner` keeps it from reusing the memory.
        unsafe { Buffer::from_raw_parts(self.comm.device(), start.cast::<u8>(), bytes, owner) }?
            .cast()
    }
}

fn from_cubecl(error: ServerError) -> Error {
    Error::invalid_state(format!("CubeCL failed: {error}"))
}
