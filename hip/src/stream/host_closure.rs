//! Running Rust code at a point in a stream.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, Mutex};

use super::Stream;
use crate::base::process::{self, Callback};
use crate::base::sync::lock;
use crate::base::{Call, Error, Result, State};
use crate::buffer::HostData;
use crate::memory::GuardedUse;
use crate::submit::Submission;
use crate::track::Sequence;
use crate::worker::helper;

type Closure = dyn FnMut() -> Result<()> + Send;

struct HostClosure {
    closure: Mutex<Box<Closure>>,
    /// A panic or an error fails this sequence, and so reaches whatever waits for the stream.
    sequence: Sequence,
    location: &'static Location<'static>,
}

impl<S: State> Stream<S> {
    /// Runs `closure` on a driver thread after the work so far; later work waits for it. A graph
    /// that captures it runs it at each launch.
    ///
    /// It runs even if earlier work failed. Calls that it makes to this crate return an error,
    /// though it may drop handles. If it panics, the stream fails permanently. It must not wait for
    /// other work, since the driver may run all closures on one thread.
    #[track_caller]
    #[doc(alias("hipLaunchHostFunc", "cudaLaunchHostFunc", "cuLaunchHostFunc"))]
    pub fn run_on_host(&self, mut closure: impl FnMut() + Send + 'static) -> Result<()> {
        let call = Call::here("Stream::run_on_host");
        let closure = HostClosure::new(call, move || {
            closure();
            Ok(())
        });
        self.submit(call, |work| closure.enqueue(work))
    }

    /// Like [`run_on_host`](Self::run_on_host), for a closure that reads and writes pinned or managed
    /// memory in stream order. It gets a mutable slice for each buffer of `data`.
    ///
    /// The closure has those buffers to itself. It runs after their earlier uses on any stream, or on
    /// any branch of a capture, and their later uses and guards wait for it. It does not run if
    /// failed work may have left garbage in them, or came before it: it then fails the stream too.
    ///
    /// ```
    /// # hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// let device = hip::Device::new(0)?;
    /// let stream = device.stream()?;
    /// let (scores, best) = (device.alloc_pinned::<u8>(3)?, device.alloc_pinned::<usize>(1)?);
    /// stream.copy(&stream.upload(&[4, 9, 2])?, &scores)?;
    /// stream.run_on_host_with((scores.clone(), best.clone()), |(scores, best)| {
    ///     best[0] = (0..scores.len()).max_by_key(|&index| scores[index]).unwrap_or(0);
    /// })?;
    /// assert_eq!(*best.read()?, [1]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// # Errors
    /// If two of the buffers overlap, or a guard of one is open.
    #[track_caller]
    pub fn run_on_host_with<D: HostData>(
        &self,
        mut data: D,
        mut closure: impl FnMut(D::Slices<'_>) + Send + 'static,
    ) -> Result<()> {
        let call = Call::here("Stream::run_on_host_with");
        let mut parts = Vec::new();
        data.add_parts(&mut parts);
        let mut ranges: Vec<_> =
            parts.iter().map(|part| &part.bytes).filter(|bytes| !bytes.is_empty()).collect();
        ranges.sort_by_key(|bytes| bytes.start);
        if ranges.windows(2).any(|pair| pair[0].end > pair[1].start) {
            return Err(call.bad_argument("two of the closure's buffers overlap"));
        }
        let memories: Arc<[_]> = parts.into_iter().map(|part| part.memory).collect();
        let checked = Arc::clone(&memories);
        let closure = HostClosure::new(call, move || {
            // The closure counts as a write itself, so this covers the work before it too.
            checked.iter().try_for_each(|memory| memory.check_writes())?;
            // SAFETY: the parts are apart. Each run has claimed them as a closure, which keeps out
            // guards and orders all other work that uses them.
            closure(unsafe { data.lend() });
            Ok(())
        });
        self.submit(call, |work| {
            memories.iter().try_for_each(|memory| work.use_guarded(memory, GuardedUse::Closure))?;
            closure.enqueue(work)
        })
    }
}

impl Stream {
    /// Like [`run_on_host`](Self::run_on_host), for a closure that can run only once, and so
    /// cannot be captured.
    #[track_caller]
    #[doc(alias("hipStreamAddCallback", "cudaStreamAddCallback"))]
    pub fn run_once_on_host(&self, closure: impl FnOnce() + Send + 'static) -> Result<()> {
        let call = Call::here("Stream::run_once_on_host");
        let mut closure = Some(closure);
        let closure = HostClosure::new(call, move || {
            closure.take().into_iter().for_each(|closure| closure());
            Ok(())
        });
        self.submit(call, |work| work.require_eager().and_then(|()| closure.enqueue(work)))
    }
}

impl HostClosure {
    fn new(call: Call, closure: impl FnMut() -> Result<()> + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            closure: Mutex::new(Box::new(closure)),
            sequence: Sequence::new(),
            location: call.location,
        })
    }

    fn enqueue(self: &Arc<Self>, work: &mut Submission<'_>) -> Result<()> {
        work.follow(&self.sequence)?;
        work.retain(Arc::clone(self) as _);
        let data = Arc::as_ptr(self).cast_mut().cast();
        // SAFETY: the stream, or the graph, now keeps `data` alive until the callback has returned.
        unsafe { work.launch_host_function(Self::run, data) }
    }

    /// # Safety
    /// `data` points to a live `HostClosure`.
    unsafe extern "C" fn run(data: *mut c_void) {
        // SAFETY: `enqueue` passed it, and had it kept.
        let this = unsafe { &*data.cast::<Self>() };
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            process::inside(Callback::HostClosure, || lock(&this.closure)())
        }));
        if let Ok(Err(error)) = outcome {
            this.sequence.fail(error);
        } else if let Err(payload) = outcome {
            let text = payload
                .downcast_ref::<String>()
                .map(String::as_str)
                .or_else(|| payload.downcast_ref::<&str>().copied());
            let reason = format!(
                "the host closure enqueued at {} panicked: {}",
                this.location,
                text.unwrap_or("no message")
            );
            this.sequence.fail(Error::aborted(reason));
            // Its destructor could panic in turn, and unwind into the driver.
            helper::clean_up(move || drop(payload));
        }
    }
}
