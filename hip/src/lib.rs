//! Safe bindings to AMD's HIP runtime, with stream capture in the type system.
//!
//! ```
//! # hip::Runtime::builder().fall_back_to_emulator().init()?;
//! let device = hip::Device::new(0)?;
//! let stream = device.stream()?;
//! let numbers = stream.upload(&[1.0_f32, 2.0, 3.0])?;
//! assert_eq!(stream.download(&numbers)?, [1.0, 2.0, 3.0]);
//! # Ok::<(), hip::Error>(())
//! ```
//!
//! | to | start at |
//! | --- | --- |
//! | choose AMD, NVIDIA or the emulator | [`Runtime`] |
//! | allocate, upload, copy and download | [`Stream`], [`Buffer`], [`PinnedBuffer`] |
//! | use other kinds of memory | [`ManagedBuffer`], [`VirtualBuffer`], [`Device::register_host`] |
//! | order streams, wait and time | [`Event`] |
//! | compile and launch kernels | [`Device::compile`], [`Module`], [`Stream::kernel`] |
//! | compile CUDA source for either vendor | [`Dialect`] |
//! | have a kernel's arguments checked by type | [`KernelSignature`] |
//! | name ranges for a profiler | [`profile`] |
//! | record work once and replay it | [`Stream::capture`], [`Graph`], [`GraphPool`] |
//! | work on a framework's stream, or in its capture | [`ExternalStream`] |
//! | call BLAS or other foreign code | [`Buffer::device_ptr`], [`ext`] |
//!
//! These hold for every item, unless its page says otherwise:
//!
//! - Handles have no lifetime, are `Send + Sync`, and can be dropped in any order on any thread.
//!   Dropping never blocks, panics or harms a capture. What the device may still use is kept until
//!   it is done.
//! - A call can be made during a capture. It does not wait for the device, except in the two cases
//!   that [`Stream`] lists.
//! - A call concerns this process alone. Only a graph that holds collectives must be launched by
//!   every rank.
//! - Work on one stream runs in order. Different streams are ordered only by [`Stream::wait`].
//! - A call that a capture forbids fails to compile, or returns
//!   [`CaptureViolation`](ErrorKind::CaptureViolation) and leaves the capture intact.
//!
//! The docs can be searched by HIP's, CUDA's and cudarc's names, such as `cudaMemcpyAsync`.
//!
//! # Features
//!
//! - `nvidia` (default): runs on NVIDIA GPUs too, through the CUDA driver.
//! - `emulator`: adds GPUs made of host threads, for tests. It is used only when asked for.
//! - `half`: `half::f16` and `half::bf16` as [`Scalar`]s.
//! - `dlpack`: the `dlpack` module, which shares tensors with other frameworks.

// The layers, lowest first. A module imports only from those that are declared before it.
mod base;

mod worker;

mod driver;

mod track;

mod memory;

mod device;

mod submit;

mod buffer;

mod stream;

mod graph;

mod external;

#[cfg(feature = "dlpack")]
pub mod dlpack;

mod kernel;

pub mod profile;

pub mod ext;

#[cfg(all(test, loom))]
mod models;

#[cfg(feature = "emulator")]
pub use amdhip_emulator as emulator;
pub use base::{
    Backend, CanBlock, CanCapture, CanLaunchGraph, CanQuery, CaptureRule, CaptureStart, Capturing,
    DType, Dyn, Eager, Element, Error, ErrorKind, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Numeric,
    Result, Scalar, State, Version, VisibleTo,
};
pub use buffer::{Advice, HostData, ManagedBuffer, MemoryLocation, VirtualBuffer};
pub use buffer::{Buffer, IpcHandle, KernelArg, Memory, PinnedBuffer, PinnedRead, PinnedWrite};
pub use bytemuck::{self, Pod};
pub use device::{Device, MemoryInfo, Runtime, RuntimeBuilder};
pub use driver::{Attribute, GraphSchedule, Properties};
pub use external::ExternalStream;
pub use graph::{CaptureGuard, CaptureOptions, Graph, GraphExec, GraphUpdate};
#[cfg(feature = "half")]
pub use half;
pub use kernel::{
    Arguments, CodeObject, CompileOptions, Dialect, Dim3, Function, FunctionAttributes, KernelName,
    KernelSignature, Launch, LaunchConfig, Module, Occupancy, Parameters, Pointer, TypedFunction,
};
pub use memory::{GraphPool, PoolStats};
pub use stream::{
    Copy2d, DevicePtr, Event, EventFlags, EventFuture, Stream, StreamFlags, StreamOptions,
};
pub use stream::{ImportedEvent, IpcEvent, IpcEventHandle};
pub use submit::CaptureMode;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

const _: () = {
    const fn is_shareable<T: Send + Sync + Unpin + 'static>() {}
    is_shareable::<(Runtime, Device, Stream, Event, EventFuture, Error, CaptureGuard)>();
    is_shareable::<(Buffer<f32>, Buffer<Dyn>, PinnedBuffer<f32>, DevicePtr<f32>)>();
    is_shareable::<(ManagedBuffer<f32>, VirtualBuffer<f32>, IpcEvent, ImportedEvent)>();
    is_shareable::<(KernelName, KernelSignature<(Pointer<f32>,)>, TypedFunction<(f32,)>)>();
    is_shareable::<(Graph, GraphExec, GraphPool, Module, Function, ext::Sequence, ext::Marker)>();
};
