//! Memory of ours that any framework can share through DLPack, and the reverse.

use std::time::Duration;

use pyo3::exceptions::PyBufferError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use rccl::hip::dlpack::{self, Abi, Tensor};
use rccl::hip::{Device, Runtime, Stream};

use crate::capsule;
use crate::error::exception;

const RELEASE_LIMIT: Duration = Duration::from_secs(10);

/// A contiguous tensor, and the stream that uses it.
#[pyclass(frozen, module = "rccl_torch")]
pub(crate) struct Buffer {
    tensor: Tensor,
    stream: Stream,
}

#[pymethods]
impl Buffer {
    /// Uploads 32-bit floats to a device, which is the current one by default.
    #[new]
    #[pyo3(signature = (values, device = None))]
    fn new(py: Python<'_>, values: Vec<f32>, device: Option<usize>) -> PyResult<Self> {
        let upload = || {
            let stream = device.map_or_else(Device::current, Device::new)?.stream()?;
            Ok(Self { tensor: Tensor::new(&stream.upload(&values)?, &[values.len()])?, stream })
        };
        py.detach(upload).map_err(exception)
    }

    /// Shares the memory of any object that has `__dlpack__`.
    #[staticmethod]
    fn from_dlpack(py: Python<'_>, source: &Bound<'_, PyAny>) -> PyResult<Self> {
        let named = source.call_method0("__dlpack_device__")?.extract()?;
        let stream = dlpack::find_device(named).and_then(|it| it.stream()).map_err(exception)?;
        let arguments = PyDict::new(py);
        arguments.set_item("stream", stream.as_raw().expose_provenance())?;
        arguments.set_item("max_version", dlpack::VERSION)?;
        let tensor = capsule::import(&source.call_method("__dlpack__", (), Some(&arguments))?)?;
        Ok(Self { tensor, stream })
    }

    #[getter]
    fn address(&self) -> usize {
        self.tensor.buffer().address()
    }

    #[getter]
    fn shape(&self) -> Vec<usize> {
        self.tensor.shape().to_vec()
    }

    /// Downloads the elements, which must be 32-bit floats.
    fn to_list(&self, py: Python<'_>) -> PyResult<Vec<f32>> {
        py.detach(|| self.stream.download(&self.tensor.buffer().downcast::<f32>()?))
            .map_err(exception)
    }

    fn __dlpack_device__(&self) -> (u32, i32) {
        dlpack::device_of(self.stream.device())
    }

    #[pyo3(signature = (*, stream = None, max_version = None, dl_device = None, copy = None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(u32, i32)>,
        copy: Option<bool>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if copy == Some(true) || dl_device.is_some_and(|it| it != self.__dlpack_device__()) {
            return Err(PyBufferError::new_err("a Buffer can be shared, but not copied"));
        }
        let abi = if max_version >= Some((1, 0)) { Abi::Versioned } else { Abi::Legacy };
        let export = || {
            // SAFETY: the protocol has the consumer pass a live stream of this device.
            let consumer = unsafe { dlpack::consumer_stream(self.stream.device(), stream) }?;
            self.tensor.export(&self.stream, consumer.as_ref(), abi)
        };
        capsule::export(py, py.detach(export).map_err(exception)?)
    }
}

/// How much of our own memory is in use on the current device, once all that was dropped is released.
#[pyfunction]
pub(crate) fn bytes_in_use(py: Python<'_>) -> PyResult<usize> {
    let measure = || {
        Runtime::get()?.settle(RELEASE_LIMIT)?;
        Ok(Device::current()?.pool_stats()?.bytes_in_use)
    };
    py.detach(measure).map_err(exception)
}
