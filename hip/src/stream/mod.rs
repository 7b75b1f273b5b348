//! [`Stream`] and [`Event`], and the work that a stream can be given.
//!
//! The methods of `Stream` are grouped by topic:
//!
//! | file | methods |
//! | --- | --- |
//! | `create` | creating, adopting and closing |
//! | `alloc` | allocating device memory |
//! | `transfer/` | copies, fills, uploads and downloads |
//! | `event`, `order` | recording events; waits and forks between streams |
//! | `ipc_event` | events between processes |
//! | `prefetch` | moving managed memory |
//! | `synchronize` | queries and waits on the host |
//! | `host_closure` | running Rust code in stream order |
//!
//! The higher layers add those that take their own types: capturing and launching graphs in
//! `graph`, and launching kernels in `kernel`.
//!
//! # Invariants
//!
//! - All work is enqueued through [`Stream::submit`], which applies the capture rules.
//! - A host wait polls, because the driver's blocking waits can neither time out nor notice a
//!   failure.
//! - We never use the null stream, a synchronous copy or fill, or `hipDeviceSynchronize`. On AMD
//!   each of them invalidates every capture in the process.
//! - The device never touches a borrowed slice. Slices are copied through pinned staging memory.
//!
//! # Locks
//!
//! A host closure is called under its own mutex, on the driver's thread. Calls into this crate fail
//! there, so it cannot wait for a stream's locks. An `IpcEvent`'s lock is taken after the enqueue lock,
//! and is held while the event is recorded.

mod alloc;
mod create;
mod device_ptr;
mod event;
mod future;
mod host_closure;
mod ipc_event;
mod order;
mod prefetch;
mod synchronize;
mod transfer;

use std::any::Any;
use std::ffi::c_void;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::Arc;

pub use create::{StreamFlags, StreamOptions};
pub use device_ptr::DevicePtr;
pub use event::{Event, EventFlags};
pub use future::EventFuture;
pub use ipc_event::{ImportedEvent, IpcEvent, IpcEventHandle};
pub use transfer::Copy2d;

use crate::base::{Call, Eager, Result, State};
use crate::device::Device;
use crate::submit::{self, StreamState, Submission};

/// A queue of device work that runs in order. `S` says whether it runs, or is being captured.
///
/// Methods enqueue work and return without waiting for it, and can be captured, unless they say
/// otherwise. Order work on different streams with [`wait`](Self::wait).
///
/// Enqueuing can still wait in two cases:
///
/// - The host blocks while about 500 calls are queued behind an unfinished collective.
/// - A buffer's first use on another stream than the one that allocated it waits for that stream's
///   work before the allocation, since the memory may be recycled. It can wait for later work too,
///   but never for a later collective. In a capture, it is the host that waits.
///
/// Clones are handles to one stream. Dropping the last returns at once, even if the driver hangs:
/// the stream is destroyed in the background after its work. [`close`](Self::close) reports how
/// that went.
///
/// ```
/// # hip::Runtime::builder().fall_back_to_emulator().init()?;
/// let device = hip::Device::new(0)?;
/// let (producer, consumer) = (device.stream()?, device.stream()?);
/// let numbers = producer.upload(&[1, 2, 3])?;
/// consumer.wait(&producer.record_event()?)?;
/// assert_eq!(consumer.download(&numbers)?, [1, 2, 3]);
/// # Ok::<(), hip::Error>(())
/// ```
#[repr(transparent)]
#[doc(alias("hipStream_t", "cudaStream_t", "CUstream", "CudaStream"))]
pub struct Stream<S: State = Eager> {
    pub(crate) inner: Arc<StreamState>,
    state: PhantomData<S>,
}

impl<S: State> Stream<S> {
    pub(crate) fn from_inner(inner: Arc<StreamState>) -> Self {
        Self { inner, state: PhantomData }
    }

    /// The device that it runs on.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.inner.device
    }

    /// Whether it is part of a capture now. This can be true for an eager handle, if a clone of it
    /// began or joined a capture.
    #[doc(alias("hipStreamIsCapturing", "cudaStreamIsCapturing"))]
    pub fn is_capturing(&self) -> bool {
        self.inner.timeline.is_capturing()
    }

    /// The `hipStream_t` or `CUstream`, for foreign libraries. It is valid until the stream is
    /// closed, or its last handle is dropped.
    ///
    /// Foreign work on it is waited for by [`synchronize`](Self::synchronize). Give that work its
    /// addresses through [`Buffer::device_ptr`](crate::Buffer::device_ptr). Do not destroy the
    /// stream, or begin a capture on it, through this handle.
    #[doc(alias = "cu_stream")]
    pub fn as_raw(&self) -> *mut c_void {
        self.inner.timeline.note_shared();
        self.inner.timeline.raw().cast()
    }

    /// Keeps `value`, such as a library's workspace, until the work so far is done, foreign work
    /// included; or, in a capture, for as long as the graph. It is dropped on a background thread.
    #[track_caller]
    pub fn retain(&self, value: Arc<dyn Any + Send + Sync>) -> Result<()> {
        self.submit(Call::here("Stream::retain"), |work| {
            work.retain(Arc::clone(&value));
            Ok(())
        })
    }

    #[inline]
    pub(crate) fn submit<'env, R>(
        &'env self,
        call: Call,
        enqueue: impl FnOnce(&mut Submission<'env>) -> Result<R>,
    ) -> Result<R> {
        submit::submit(&self.inner, call, enqueue)
    }

    #[inline]
    pub(crate) fn as_eager(&self) -> &Stream {
        // SAFETY: `Stream` is a transparent `Arc<StreamState>` in every state. Safety does not rest
        // on the state, since every call checks the same rules again at run time.
        unsafe { &*std::ptr::from_ref(self).cast() }
    }
}

impl<S: State> Clone for Stream<S> {
    fn clone(&self) -> Self {
        Self::from_inner(Arc::clone(&self.inner))
    }
}

/// Handles are equal if they are of the same stream.
impl<S: State, Other: State> PartialEq<Stream<Other>> for Stream<S> {
    fn eq(&self, other: &Stream<Other>) -> bool {
        Arc::ptr_eq(&self.inner, &other.inner)
    }
}

impl<S: State> Eq for Stream<S> {}

impl<S: State> Hash for Stream<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.inner).hash(state);
    }
}

impl<S: State> fmt::Debug for Stream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Stream")
            .field("device", &self.device().ordinal())
            .field("raw", &self.inner.timeline.raw())
            .field("is_capturing", &self.is_capturing())
            .finish()
    }
}
