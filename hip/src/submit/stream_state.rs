//! What the clones of a [`Stream`](crate::Stream) share, and how it is torn down.

use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::task::Poll;
use std::{fmt, mem};

use crate::base::sync::lock;
use crate::base::{Error, Result, process};
use crate::device::Device;
use crate::driver::ffi;
use crate::memory::{Heap, Owner, Pool, Staging};
use crate::track::device_wide::CaptureProtection;
use crate::track::{EnqueueGuard, Ticket, Timeline};
use crate::worker::{helper, poller};

pub(crate) struct StreamState {
    pub(crate) device: Device,
    pub(crate) timeline: Arc<Timeline>,
    pub(crate) memory: Arc<StreamMemory>,
    /// Set once the driver has destroyed the stream, or has failed to.
    pub(crate) destroyed: Arc<OnceLock<Result<()>>>,
    teardown: Mutex<Option<Teardown>>,
    raw: Weak<RawStream>,
}

/// Released when the stream's last handle is gone and its work is done.
pub(crate) struct StreamMemory {
    pool: &'static Pool,
    pub(crate) heap: &'static Heap,
    pub(crate) staging: Staging,
}

struct Teardown {
    timeline: Arc<Timeline>,
    memory: Arc<StreamMemory>,
    destroyed: Arc<OnceLock<Result<()>>>,
    raw: Arc<RawStream>,
    /// That of the broken capture which the stream was left in. It is not part of `raw`, because a
    /// communicator can keep that, and its own end waits for every capture.
    protection: Option<Arc<CaptureProtection>>,
}

/// The driver's stream. Whoever drops the last reference destroys it.
struct RawStream {
    timeline: Arc<Timeline>,
    /// The owner of an adopted stream. We drop this instead of destroying the stream.
    owner: Mutex<Option<Box<dyn Send>>>,
}

/// Keeps a stream's raw handle valid, even once the stream is closed. From
/// [`Submission::keep_stream`](crate::ext::Submission::keep_stream).
pub struct KeptStream(Option<Arc<RawStream>>);

impl KeptStream {
    /// Whether the stream is part of a capture now.
    pub fn is_capturing(&self) -> bool {
        self.0.as_ref().is_some_and(|raw| raw.timeline.is_capturing())
    }
}

impl Drop for KeptStream {
    fn drop(&mut self) {
        if let Some(raw) = self.0.take().and_then(Arc::into_inner) {
            helper::clean_up(move || warn_of_leak(&raw.destroy()));
        }
    }
}

impl fmt::Debug for KeptStream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeptStream").finish_non_exhaustive()
    }
}

impl StreamState {
    pub(crate) fn new(
        device: &Device,
        timeline: Arc<Timeline>,
        owner: Option<Box<dyn Send>>,
    ) -> Arc<Self> {
        let pool = &device.inner.pool;
        let memory = Arc::new(StreamMemory {
            pool,
            heap: pool.claim_heap(timeline.id, Owner::Stream(Arc::clone(&timeline))),
            staging: Staging::default(),
        });
        let destroyed = Arc::default();
        let raw = Arc::new(RawStream { timeline: Arc::clone(&timeline), owner: Mutex::new(owner) });
        let teardown = Teardown {
            timeline: Arc::clone(&timeline),
            memory: Arc::clone(&memory),
            destroyed: Arc::clone(&destroyed),
            raw,
            protection: None,
        };
        Arc::new(Self {
            device: device.clone(),
            timeline,
            memory,
            destroyed,
            raw: Arc::downgrade(&teardown.raw),
            teardown: Mutex::new(Some(teardown)),
        })
    }

    pub(crate) fn keep_raw_stream(&self) -> KeptStream {
        KeptStream(self.raw.upgrade())
    }

    /// Closes the stream, and has it destroyed once its work is done. Returns at once.
    pub(crate) fn retire(&self) {
        let Some(teardown) = lock(&self.teardown).take() else { return };
        self.timeline.note_retired();
        let timeline = Arc::clone(&self.timeline);
        let mut teardown = Some(helper::OnDrop::new(move || teardown.run()));
        poller::add(move || {
            let Some(mut guard) = timeline.try_lock_enqueue() else { return Poll::Pending };
            close(&mut guard);
            drop(guard);
            timeline.keep_until(timeline.submitted(), teardown.take());
            Poll::Ready(())
        });
    }

    /// Fails and closes a stream that the driver left in a broken capture. Only destroying it ends
    /// that capture, so `protection` lasts until then, or until only a [`KeptStream`] is left.
    pub(crate) fn poison(
        &self,
        guard: &EnqueueGuard<'_>,
        error: &Error,
        protection: Option<Arc<CaptureProtection>>,
    ) {
        if let Some(teardown) = &mut *lock(&self.teardown) {
            teardown.protection = protection;
        }
        self.timeline.fail(error);
        guard.close();
        self.retire();
    }

    /// Closes a stream that an abandoned call may still use. Neither it nor its memory is ever
    /// freed.
    pub(crate) fn leak(&self, guard: &EnqueueGuard<'_>) {
        guard.close();
        mem::forget(lock(&self.teardown).take());
        self.destroyed.get_or_init(|| {
            Err(Error::aborted("the stream was leaked, as an abandoned call may still use it"))
        });
    }
}

/// Refuses later work, and takes a last ticket to cover any foreign work.
pub(crate) fn close(guard: &mut EnqueueGuard<'_>) {
    if !guard.timeline.is_closed() {
        guard.next_ticket();
        guard.close();
    }
}

impl Teardown {
    fn run(self) {
        let Self { timeline, memory, destroyed, raw, protection } = self;
        drop(memory);
        timeline.unlist();
        let outcome = Arc::into_inner(raw).map_or(Ok(()), RawStream::destroy);
        drop(protection);
        warn_of_leak(destroyed.get_or_init(|| outcome));
    }
}

impl RawStream {
    /// The stream is closed and done.
    fn destroy(self) -> Result<()> {
        let is_ours = !self.timeline.is_adopted && !self.timeline.is_observed();
        let outcome = if is_ours { destroy(&self.timeline) } else { Ok(()) };
        drop(self.owner);
        outcome
    }
}

fn warn_of_leak(destroyed: &Result<()>) {
    if let Err(error) = destroyed {
        log::warn!("leaking a stream: {error}");
    }
}

fn destroy(timeline: &Timeline) -> Result<()> {
    // The streams of a broken capture still point at one another inside HIP.
    static ONE_FAILED_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = timeline.check(Ticket::MAX).is_err().then(|| lock(&ONE_FAILED_AT_A_TIME));
    timeline.await_last_query();
    let _current = timeline.context.enter()?;
    // SAFETY: the stream is ours, closed and done, so nothing will call the driver about it again.
    unsafe { ffi!(timeline.context, hipStreamDestroy(timeline.raw())) }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        if process::is_running() {
            self.retire();
        } else {
            mem::forget(self.teardown.get_mut().map(Option::take));
        }
    }
}

impl Drop for StreamMemory {
    fn drop(&mut self) {
        if process::is_running() {
            self.pool.release_heap(self.heap);
        }
    }
}
