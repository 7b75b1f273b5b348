//! All-reduce on PyTorch's current stream.

use std::ptr;
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use rccl::hip::ExternalStream;
use rccl::{CommunicatorOptions, ReduceOp};

use crate::capsule;
use crate::error::{exception, interrupt, note_raised};

/// This process's rank of the launcher's job.
///
/// If it fails, `CollectiveError` is raised in the main thread, wherever that is, before the result
/// of a wait can be used. Other threads call `check` after they wait.
#[pyclass(frozen, module = "rccl_torch")]
pub(crate) struct Communicator {
    comm: rccl::Communicator,
    to_dlpack: Py<PyAny>,
    current_stream: Py<PyAny>,
}

fn duration(seconds: f64) -> PyResult<Duration> {
    Duration::try_from_secs_f64(seconds)
        .map_err(|_| PyValueError::new_err(format!("{seconds} is not a number of seconds")))
}

#[pymethods]
impl Communicator {
    #[new]
    #[pyo3(signature = (timeout = None))]
    fn new(py: Python<'_>, timeout: Option<f64>) -> PyResult<Self> {
        // PyTorch loads its own copy of the GPU libraries, which must then be ours too.
        let torch = py.import("torch")?.getattr("_C")?;
        let to_dlpack = torch.getattr("_to_dlpack")?.unbind();
        let current_stream = torch.getattr("_cuda_getCurrentRawStream")?.unbind();
        let timeout = timeout.map(duration).transpose()?;
        let options =
            timeout.into_iter().fold(CommunicatorOptions::new(), |all, it| all.timeout(it));
        let comm = py.detach(|| rccl::Communicator::from_env_with(&options)).map_err(exception)?;
        comm.on_failure(interrupt);
        Ok(Self { comm, to_dlpack, current_stream })
    }

    #[getter]
    fn rank(&self) -> usize {
        self.comm.rank()
    }

    #[getter]
    fn size(&self) -> usize {
        self.comm.size()
    }

    /// The index of the device that this rank's tensors must be on.
    #[getter]
    fn device(&self) -> usize {
        self.comm.device().ordinal()
    }

    /// Sets the deadline of each operation, in seconds.
    fn set_timeout(&self, seconds: f64) -> PyResult<()> {
        self.comm.set_timeout(duration(seconds)?).map_err(exception)
    }

    /// Enqueues reducing a contiguous tensor in place, on the current stream or into its capture.
    #[pyo3(signature = (tensor, op = "sum"))]
    fn all_reduce(&self, py: Python<'_>, tensor: &Bound<'_, PyAny>, op: &str) -> PyResult<()> {
        let op: ReduceOp = op.parse().map_err(exception)?;
        let tensor = capsule::import(&self.to_dlpack.bind(py).call1((tensor,))?)?;
        let device = self.comm.device();
        let handle = self.current_stream.call1(py, (device.ordinal(),))?.extract(py)?;
        let enqueue = || {
            let raw = ptr::with_exposed_provenance_mut(handle);
            // SAFETY: PyTorch never destroys its streams. A graph keeps the imported tensor alive, and
            // PyTorch does not update one executable from another graph.
            let current = unsafe { ExternalStream::new(device, raw).allow_capture() };
            let buffer = tensor.writable_buffer()?;
            current.run(|stream| self.comm.all_reduce_in_place(stream, buffer, op))
        };
        self.raise(py.detach(enqueue))
    }

    /// Raises the communicator's failure, if it has failed. It does not wait.
    fn check(&self) -> PyResult<()> {
        self.raise(self.comm.health())
    }
}

impl Communicator {
    fn raise(&self, outcome: rccl::Result<()>) -> PyResult<()> {
        outcome.map_err(|error| {
            if self.comm.health().is_err() {
                note_raised();
            }
            exception(error)
        })
    }
}
