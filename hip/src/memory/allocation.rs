//! The memory behind a buffer and its views, and who has used it.

use std::mem::{self, ManuallyDrop};
use std::ops::Deref;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, OnceLock};

use super::arena::{Block, BlockId};
use super::footprint::GraphAllocation;
use super::guarded::GuardedMemory;
use super::heap::{Heap, Record};
use super::virtual_range::PageHold;
use crate::base::sync::lock;
use crate::base::{Result, process};
use crate::track::{Access, AtomicTicket, Marker, Ticket, Timeline, Usage};
use crate::worker::helper::OnDrop;

pub(crate) struct Allocation {
    source: Source,
    /// The last ticket of the home stream that may have written here.
    home_write: AtomicTicket,
    /// Created at the first use on a stream other than the home stream. Most allocations never have
    /// one, and dropping it by hand saves those a call.
    other_users: ManuallyDrop<OnceLock<Arc<Mutex<OtherUsers>>>>,
}

pub(crate) enum Source {
    Empty,
    Pooled(Pooled),
    Captured(Box<GraphAllocation>),
    /// Memory that the host also uses. It tracks its own uses, so `note_use` does not apply.
    Guarded(Arc<GuardedMemory>),
    Virtual(#[expect(dead_code, reason = "held for its destructor")] PageHold),
    /// Somebody else's memory, which lives as long as this owner.
    Foreign(#[expect(dead_code, reason = "held for its destructor")] OnDrop),
}

/// A block of its home stream's heap. Dropping it frees the block for later work on that stream.
pub(crate) struct Pooled {
    /// The home stream, and its last ticket that may use the block under an earlier owner.
    start: Marker,
    heap: &'static Heap,
    /// Gone while the heap keeps this allocation as a record to reuse.
    block: Option<BlockId>,
    /// The last home ticket that may use it.
    last_use: AtomicTicket,
}

#[derive(Default)]
struct OtherUsers {
    streams: Usage,
    /// The launches of the graphs that write here.
    graphs: Vec<Arc<Mutex<Usage>>>,
}

impl Allocation {
    #[inline(always)]
    pub(crate) fn new(source: Source) -> Arc<Self> {
        Arc::new(Self {
            source,
            home_write: AtomicTicket::new(Ticket::ZERO),
            other_users: ManuallyDrop::default(),
        })
    }

    #[inline(always)]
    pub(crate) fn pooled(
        home: &Arc<Timeline>,
        heap: &'static Heap,
        block: Block,
        record: Option<Record>,
    ) -> Arc<Self> {
        let ticket = block.last_use.ticket();
        if let Some(mut record) = record.and_then(|record| record.downcast::<Self>().ok())
            && let Some(Self { source: Source::Pooled(pooled), home_write, .. }) =
                Arc::get_mut(&mut record)
            && pooled.start.is_on(home)
        {
            (pooled.start.ticket, pooled.block) = (ticket, Some(block.id));
            (pooled.last_use, *home_write) =
                (AtomicTicket::new(ticket), AtomicTicket::new(Ticket::ZERO));
            return record;
        }
        let (start, last_use) = (Marker::new(home, ticket), AtomicTicket::new(ticket));
        Self::new(Source::Pooled(Pooled { start, heap, block: Some(block.id), last_use }))
    }

    pub(crate) fn foreign(owner: impl Send + 'static) -> Arc<Self> {
        Self::new(Source::Foreign(OnDrop::dropping(owner)))
    }

    pub(crate) fn of_pages(pages: PageHold) -> Arc<Self> {
        Self::new(Source::Virtual(pages))
    }

    /// Like [`of_pages`](Self::of_pages), for pages that overlap these. The two share their uses, so
    /// that each knows of the other's failed writes.
    pub(crate) fn resized(&self, pages: PageHold) -> Arc<Self> {
        let resized = Self::of_pages(pages);
        resized.other_users.get_or_init(|| Arc::clone(self.other_users()));
        resized
    }

    #[inline]
    pub(crate) fn is_home_stream(&self, timeline: &Arc<Timeline>) -> bool {
        matches!(&self.source, Source::Pooled(pooled) if pooled.start.is_on(timeline))
    }

    pub(crate) fn is_virtual(&self) -> bool {
        matches!(self.source, Source::Virtual(_))
    }

    pub(crate) fn guarded(&self) -> Option<&Arc<GuardedMemory>> {
        match &self.source {
            Source::Guarded(memory) => Some(memory),
            _ => None,
        }
    }

    pub(crate) fn graph_allocation(&self) -> Option<&GraphAllocation> {
        match &self.source {
            Source::Captured(captured) => Some(captured),
            _ => None,
        }
    }

    /// What another stream must wait for before it uses the memory, if that is not done yet.
    pub(crate) fn unfinished_earlier_use(&self) -> Option<&Marker> {
        match &self.source {
            Source::Pooled(Pooled { start, .. }) if !start.has_ended() => Some(start),
            _ => None,
        }
    }

    /// Call before a use on `user`. If this is the buffer's first use and `user` is not its home,
    /// the heap learns that its stream allocates for others, and defers more frees.
    pub(crate) fn note_first_user(&self, user: &Timeline) {
        if let Source::Pooled(Pooled { start, heap, block: Some(block), last_use }) = &self.source
            && let Marker { timeline: home, ticket: allocated_at } = start
            && !self.has_other_users()
            && home.id != user.id
            && last_use.load(Ordering::Relaxed) == *allocated_at
            // Deferring does not help a stream that has waited for all of the home's work anyway.
            && !user.has_waited_for(home, home.submitted())
        {
            heap.note_use_by_other(*block, home.id);
        }
    }

    #[inline]
    pub(crate) fn note_use(&self, timeline: &Arc<Timeline>, ticket: Ticket, access: Access) {
        match &self.source {
            Source::Pooled(pooled) if pooled.start.is_on(timeline) => {
                pooled.last_use.store(ticket, Ordering::Relaxed);
                if access == Access::Write {
                    self.home_write.store(ticket, Ordering::Relaxed);
                }
            }
            _ => self.note_other_use(timeline, ticket, access),
        }
    }

    #[inline(never)]
    fn note_other_use(&self, timeline: &Arc<Timeline>, ticket: Ticket, access: Access) {
        lock(self.other_users()).streams.note(timeline, ticket, access);
    }

    #[inline]
    pub(crate) fn has_other_users(&self) -> bool {
        self.other_users.get().is_some()
    }

    pub(crate) fn is_used_by(&self, timeline: &Arc<Timeline>) -> bool {
        lock(self.other_users()).streams.knows(timeline)
    }

    pub(crate) fn note_writing_graph(&self, launches: &Arc<Mutex<Usage>>) {
        let graphs = &mut lock(self.other_users()).graphs;
        if graphs.len() == graphs.capacity() {
            // Forget dropped graphs, unless their failed work wrote here. Only a live graph's
            // `GraphResources` holds a weak reference.
            graphs.retain(|old| Arc::weak_count(old) > 0 || lock(old).check_writes().is_err());
            let kept = graphs.len();
            graphs.reserve(kept);
        }
        graphs.push(Arc::clone(launches));
    }

    /// Fails if failed work may have written here.
    #[cold]
    pub(crate) fn check_writes(&self) -> Result<()> {
        let at_home = match &self.source {
            Source::Pooled(pooled) => {
                pooled.start.timeline.check(self.home_write.load(Ordering::Relaxed))
            }
            Source::Guarded(memory) => memory.check_writes(),
            _ => Ok(()),
        };
        let away = || {
            let Some(other_users) = self.other_users.get().map(|other_users| lock(other_users))
            else {
                return Ok(());
            };
            other_users.streams.check_writes()?;
            other_users.graphs.iter().try_for_each(|launches| lock(launches).check_writes())
        };
        at_home.and_then(|()| away()).map_err(|error| {
            error.with_note("that work may have left garbage in this buffer; allocate a new one")
        })
    }

    fn other_users(&self) -> &Arc<Mutex<OtherUsers>> {
        self.other_users.get_or_init(Arc::default)
    }
}

impl Allocation {
    /// Keeps the memory until other streams are done with it. Leaks it after `fork` or during exit.
    #[cold]
    #[inline(never)]
    fn hand_over_source(&mut self) {
        let source = mem::replace(&mut self.source, Source::Empty);
        match self.other_users.take() {
            Some(other_users) if process::is_running() => lock(&other_users).streams.keep(source),
            other_users => mem::forget((source, other_users)),
        }
    }
}

impl Drop for Allocation {
    #[inline]
    fn drop(&mut self) {
        if self.has_other_users() || !process::is_running() {
            self.hand_over_source();
        }
    }
}

impl Pooled {
    /// Takes the block out. The result frees it, and offers the heap a record.
    #[inline(always)]
    fn take_block(&mut self) -> Option<impl FnOnce(Option<Record>) + use<>> {
        let (block, heap) = (self.block.take()?, self.heap);
        let (home, ticket) = (&self.start.timeline, self.last_use.get());
        let (last_use, is_deferred) = ((home.id, ticket.into()), home.is_behind_collective(ticket));
        Some(move |record| heap.free(block, last_use, is_deferred, record))
    }
}

impl Drop for Pooled {
    fn drop(&mut self) {
        self.take_block().into_iter().for_each(|free| free(None));
    }
}

/// A buffer's reference to its allocation. The last one gives the heap a record to reuse.
#[derive(Clone)]
pub(crate) struct AllocationRef(ManuallyDrop<Arc<Allocation>>);

impl From<Arc<Allocation>> for AllocationRef {
    #[inline]
    fn from(allocation: Arc<Allocation>) -> Self {
        Self(ManuallyDrop::new(allocation))
    }
}

impl Deref for AllocationRef {
    type Target = Arc<Allocation>;

    #[inline]
    fn deref(&self) -> &Arc<Allocation> {
        &self.0
    }
}

impl Drop for AllocationRef {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let allocation = unsafe { ManuallyDrop::take(&mut self.0) };
        if Arc::strong_count(&allocation) == 1 {
            recycle(allocation);
        }
    }
}

fn recycle(mut allocation: Arc<Allocation>) {
    if let Some(only) = Arc::get_mut(&mut allocation)
        && !only.has_other_users()
        && process::is_running()
        && let Source::Pooled(pooled) = &mut only.source
        && let Some(free) = pooled.take_block()
    {
        free(Some(allocation));
    }
}
