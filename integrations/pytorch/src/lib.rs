//! A Python extension that all-reduces the tensors of PyTorch on its current stream.

mod buffer;
mod capsule;
mod communicator;
mod error;
mod main_thread;

/// Collectives for PyTorch's tensors, with a deadline on each.
#[pyo3::pymodule]
mod rccl_torch {
    #[pymodule_export]
    use crate::buffer::{Buffer, bytes_in_use};
    #[pymodule_export]
    use crate::communicator::Communicator;
    #[pymodule_export]
    use crate::error::CollectiveError;
}
