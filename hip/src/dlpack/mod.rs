//! Sharing tensors with PyTorch, CuPy, JAX and others through DLPack, without a copy.
//!
//! A [`ManagedTensor`] owns the C struct that a Python capsule holds. [`Tensor::import`] turns one
//! into a [`Buffer`](crate::Buffer) and a shape, and [`Tensor::export`] goes the other way.
//!
//! ```
//! use hip::dlpack::{Abi, Tensor};
//!
//! # hip::Runtime::builder().fall_back_to_emulator().init()?;
//! let stream = hip::Device::new(0)?.stream()?;
//! let matrix = Tensor::new(&stream.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0])?, &[2, 3])?;
//! let managed = matrix.export(&stream, None, Abi::Versioned)?;
//!
//! let shared = Tensor::import(managed)?;
//! assert_eq!(shared.shape(), [2, 3]);
//! assert_eq!(shared.buffer().address(), matrix.buffer().address());
//! # Ok::<(), hip::Error>(())
//! ```
//!
//! # Ordering
//!
//! The producer makes the consumer's stream wait. To import, pass [`Stream::as_raw`](crate::Stream::as_raw)
//! as the `stream` of the producer's `__dlpack__`. To export, give the number that your own
//! `__dlpack__` was passed to [`consumer_stream`].

mod export;
mod import;
mod managed;
mod names;
mod tensor;

pub use export::consumer_stream;
pub use managed::{Abi, ManagedTensor};
pub use names::{device_of, find_device};
pub use tensor::Tensor;

/// The major and minor version of DLPack in use. Pass it as the `max_version` of a producer's
/// `__dlpack__`.
pub const VERSION: (u32, u32) =
    (dlpack_ffi::DLPACK_MAJOR_VERSION, dlpack_ffi::DLPACK_MINOR_VERSION);
