//! Safe multi-GPU collectives on AMD's RCCL, with a deadline on each.
//!
//! One process per GPU, under torchrun, mpirun or srun:
//!
//! ```no_run
//! use rccl::{Communicator, ReduceOp};
//!
//! let comm = Communicator::from_env()?;
//! let stream = comm.device().stream()?;
//! let gradients = stream.upload(&[comm.rank() as f32; 1024])?;
//! comm.all_reduce_in_place(&stream, &gradients, ReduceOp::Avg)?;
//! let averages: Vec<f32> = stream.download(&gradients)?;
//! # Ok::<(), rccl::Error>(())
//! ```
//!
//! | to | start at |
//! | --- | --- |
//! | use devices, streams, memory, kernels and graphs | [`hip`] |
//! | run collectives, and know what happens when a rank dies | [`Communicator`] |
//! | drive several GPUs from one thread, or exchange with peers | [`Group`] |
//! | start ranks as processes | [`Job`] |
//! | see what the installed library can do | [`Library`] |
//! | find which rank is stuck, and go on without it | [`monitor`] |
//!
//! These hold for every item, unless its page says otherwise:
//!
//! - Every rank must make a collective call, which enqueues and can be captured: see
//!   [their rules](Communicator#collectives). Every rank must also take part in creating a
//!   communicator, which blocks and cannot be captured.
//! - Any other call concerns this rank alone, does not wait for a device or a peer, and can be made
//!   during a capture.
//! - Handles are `Send + Sync`, and can be dropped in any order on any thread. Dropping never blocks,
//!   panics or harms a capture.
//! - A call that a capture forbids fails to compile, or returns
//!   [`CaptureViolation`](ErrorKind::CaptureViolation) and leaves the capture intact.
//!
//! The docs can be searched by NCCL's and cudarc's names, such as `ncclCommInitRank`.
//!
//! # Features
//!
//! - `nvidia` (default): runs on NVIDIA GPUs too, through the CUDA driver and NCCL.
//! - `emulator`: adds GPUs made of host threads, for tests. It is used only when asked for.
//! - `half`: `half::f16` and `half::bf16` as element types.
//! - `dlpack`: `hip::dlpack`, which shares tensors with other frameworks.

// The layers, lowest first. Each imports only from those declared before it.
mod settings;

mod json;

mod sync;

mod library;

mod options;

mod rendezvous;

mod flight;

pub mod monitor;

mod state;

mod collective;

mod communicator;

#[cfg(all(test, loom))]
mod models;

pub use hip;
pub use hip::{Error, ErrorKind, Result};
pub use rccl_sys as sys;

pub use crate::communicator::{Communicator, Group, Registration};
pub use crate::flight::{FlightEntry, FlightRecord, Operation, OperationKind, OperationState};
pub use crate::library::{Feature, KnownIssue, Library, ReduceOp, UniqueId};
pub use crate::monitor::Verdict;
pub use crate::options::CommunicatorOptions;
pub use crate::rendezvous::{Job, Launcher};

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct PackageReadme;

#[cfg(doctest)]
#[doc = include_str!("../../docs/porting.md")]
struct PortingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/monitor.md")]
struct MonitorGuide;

#[cfg(doctest)]
#[doc = include_str!("../../docs/embedding.md")]
struct EmbeddingGuide;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct ProjectReadme;

const _: () = {
    const fn is_shareable<T: Send + Sync + Unpin + 'static>() {}
    is_shareable::<(Communicator, Registration, Library, FlightRecord, Job, Group<'static>)>();
    is_shareable::<(Verdict, monitor::Report, monitor::ProcessStatus, KnownIssue)>();
};
