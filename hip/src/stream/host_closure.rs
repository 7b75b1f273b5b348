//! Running Rust code at a point in a stream.

use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::{Arc, Mutex};

use super::Stream;
use crate::base::process::{self, Callback};
use crate::base::sync::lock;
use crate::base::{Call, Error, Result, State};
use crate::submit::Submission;
use crate::track::Sequence;
use crate::worker::helper;

struct HostClosure {
    closure: Mutex<Box<dyn FnMut() + Send>>,
    /// A panic fails this sequence, and so reaches whatever waits for the stream.
    sequence: Sequence,
    location: &'static Location<'static>,
}

impl<S: State> Stream<S> {
    /// Runs `closure` on a driver thread after the work so far; later work waits for it. A graph
    /// that captures it runs it at each launch.
    ///
    /// It runs even if earlier work failed. Calls that it makes to this crate return an error,
    /// though it may drop handles. If it panics, the stream fails permanently.
    #[track_caller]
    #[doc(alias("hipLaunchHostFunc", "cudaLaunchHostFunc", "cuLaunchHostFunc"))]
    pub fn run_on_host(&self, closure: impl FnMut() + Send + 'static) -> Result<()> {
        let call = Call::here("Stream::run_on_host");
        let closure = HostClosure::new(call, Box::new(closure));
        self.submit(call, |work| closure.enqueue(work))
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
        let closure = HostClosure::new(
            call,
            Box::new(move || closure.take().into_iter().for_each(|closure| closure())),
        );
        self.submit(call, |work| work.require_eager().and_then(|()| closure.enqueue(work)))
    }
}

impl HostClosure {
    fn new(call: Call, closure: Box<dyn FnMut() + Send>) -> Arc<Self> {
        Arc::new(Self {
            closure: Mutex::new(closure),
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
        if let Err(payload) = outcome {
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
