//! Noticing the launches of a graph that other code owns.
//!
//! The graph has one host node before our first work, which counts the launches exactly. Host nodes
//! are slow, so each later piece of work only ends with a fill of one pinned word.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};

use crate::base::process::{self, Callback};
use crate::base::sync::lock;
use crate::base::{Call, Result};
use crate::device::Device;
use crate::driver::ffi;
use crate::memory::HostBlock;
use crate::stream::Stream;
use crate::submit::{GraphResources, StreamState};
use crate::track::{Access, Timeline};

/// How far the graph's launches have got.
pub(super) struct Progress {
    begun: AtomicU64,
    /// How many pieces of work were recorded.
    pieces: AtomicU32,
    /// The device writes here how many pieces of the latest launch are done.
    word: HostBlock,
    is_graph_gone: AtomicBool,
}

impl Progress {
    pub(super) fn new(device: &Device) -> Result<Arc<Self>> {
        let word = device.inner.host.allocate(size_of::<AtomicU32>())?;
        Ok(Arc::new(Self { begun: 0.into(), pieces: 0.into(), word, is_graph_gone: false.into() }))
    }

    fn pieces_done(&self) -> &AtomicU32 {
        // SAFETY: the block is aligned and large enough, and the host uses it in no other way.
        unsafe { AtomicU32::from_ptr(self.word.start().cast()) }
    }

    pub(super) fn has_pieces(&self) -> bool {
        self.pieces.load(SeqCst) != 0
    }

    /// Records the end of a piece of work on `stream`, which is in the graph's capture.
    pub(super) fn end_piece(&self, stream: &Stream, call: Call) -> Result<()> {
        stream.submit(call, |work| {
            let (word, count) = (self.word.start().cast(), self.pieces.load(SeqCst) + 1);
            // SAFETY: the word is pinned, and the graph's user object keeps it.
            unsafe {
                ffi!(work.context(), hipMemsetD32Async(word, count.cast_signed(), 1, work.raw()))
            }?;
            self.pieces.store(count, SeqCst);
            Ok(())
        })
    }

    /// Called by the graph's host node.
    pub(super) fn begin_launch(&self) {
        self.pieces_done().store(0, SeqCst);
        self.begun.fetch_add(1, SeqCst);
    }

    pub(super) fn note_graph_gone(&self) {
        self.is_graph_gone.store(true, SeqCst);
    }

    /// Launches are numbered from 1, and run one after another.
    fn has_ended(&self, launch: u64) -> bool {
        self.begun.load(SeqCst) > launch
            || self.pieces_done().load(SeqCst) == self.pieces.load(SeqCst)
            || self.is_graph_gone.load(SeqCst)
    }
}

/// Enters each launch in an observed timeline, as `Stream::launch_graph` does in a stream's.
pub(super) struct Launches {
    resources: GraphResources,
    observer: Stream,
    entered: u64,
}

impl Launches {
    pub(super) fn new(resources: GraphResources) -> Self {
        Self { observer: new_observer(&resources.device), resources, entered: 0 }
    }

    /// Enters those that have begun since the last call. It can block as a collective does.
    pub(super) fn catch_up(&mut self, progress: &Arc<Progress>, call: Call) {
        while self.entered < progress.begun.load(SeqCst) {
            self.entered += 1;
            self.observer.inner.timeline.refresh();
            if self.observer.inner.timeline.check_open().is_err() {
                self.observer = new_observer(&self.resources.device);
            }
            if let Err(error) = self.enter(progress, call) {
                log::error!(
                    "a graph that was captured at {} ran after a failure: {error}",
                    call.location
                );
            }
        }
    }

    fn enter(&self, progress: &Arc<Progress>, call: Call) -> Result<()> {
        let (resources, progress, launch) = (&self.resources, Arc::clone(progress), self.entered);
        self.observer.submit(call, |work| {
            work.guard.finish_when(move || progress.has_ended(launch));
            lock(&resources.launches).note(work.timeline(), work.ticket, Access::Write);
            // The launch runs whatever has failed, so the other sequences still need their deadlines.
            let mut followed = Ok(());
            for sequence in &resources.sequences {
                followed = followed.and(work.follow(sequence));
            }
            for hook in resources.hooks.values() {
                process::inside(Callback::Submission, || hook.replayed(work));
            }
            followed
        })
    }
}

fn new_observer(device: &Device) -> Stream {
    Stream::from_inner(StreamState::new(device, Timeline::observed(device.inner.context), None))
}
