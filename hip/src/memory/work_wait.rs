//! Waiting for the work that keeps memory from being reused or freed.
//!
//! A collective has its own deadline, so we wait for it however slow its peers are. Any other wait
//! has a limit. So does a wait for a collective whose peer may be driven by this very thread.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use crate::base::sync::Backoff;
use crate::base::{Error, process};
use crate::driver::Context;
use crate::track::{Marker, Ticket, timelines_of, unfinished_collective, when_no_collective_runs};
use crate::worker::ReleaseWatch;

const LIMIT: Duration = Duration::from_secs(10);
/// How long background threads get to release what finished work has held.
const TIME_TO_RELEASE: Duration = Duration::from_secs(2);
const PACE: Backoff = Backoff::sleeping(Duration::from_micros(50), Duration::from_millis(20));

/// The thread that enqueued each device's last collective. Devices whose ordinals differ by a
/// multiple of 64 share an entry.
static DRIVING_THREADS: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

fn driving_thread(context: &Context) -> &'static AtomicUsize {
    &DRIVING_THREADS[context.ordinal % DRIVING_THREADS.len()]
}

/// How many frees by other libraries wait for each device, in the same arrangement.
static PENDING_FREES: [AtomicUsize; 64] = [const { AtomicUsize::new(0) }; 64];

fn pending_frees(context: &Context) -> &'static AtomicUsize {
    &PENDING_FREES[context.ordinal % PENDING_FREES.len()]
}

/// Has `free` give back memory that the pool does not know, once no collective is unfinished. Until
/// then, allocations on a full device wait for it.
pub(crate) fn free_later(context: &'static Context, free: impl FnOnce() + Send + 'static) {
    pending_frees(context).fetch_add(1, Ordering::SeqCst);
    let pending = PendingFree(pending_frees(context));
    when_no_collective_runs(context, move || {
        free();
        drop(pending);
    });
}

struct PendingFree(&'static AtomicUsize);

impl Drop for PendingFree {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Call for each collective that is enqueued.
#[inline]
pub(crate) fn note_collective(context: &Context) {
    let (last, this) = (driving_thread(context), process::thread_token());
    if last.load(Ordering::Relaxed) != this {
        last.store(this, Ordering::Relaxed);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The work from before the wait is done, and no collective is unfinished.
    Done,
    Running,
    Collective,
}

pub(super) struct WorkWait {
    context: &'static Context,
    goals: Vec<Marker>,
    began: Instant,
    /// When the goals were first seen to be done.
    done_at: Option<Instant>,
    /// When the limit starts to count. It moves forward while we wait for a collective that can end
    /// without this thread.
    limit_start: Instant,
    releases: ReleaseWatch,
}

impl WorkWait {
    pub(super) fn new(context: &'static Context) -> Self {
        let (goals, now) =
            (timelines_of(context).into_iter().map(Marker::end_of).collect(), Instant::now());
        Self {
            context,
            goals,
            began: now,
            done_at: None,
            limit_start: now,
            releases: ReleaseWatch::default(),
        }
    }

    /// Asks the driver how far the work has got, and releases what is due.
    pub(super) fn poll(&mut self) -> Progress {
        let mut are_done = true;
        for Marker { timeline, ticket } in &self.goals {
            timeline.refresh();
            are_done &= timeline.is_done(*ticket);
            timeline.release_due();
        }
        if are_done && self.done_at.is_none() {
            (self.done_at, self.releases) = (Some(Instant::now()), ReleaseWatch::default());
        }
        let mut with_collectives = timelines_of(self.context);
        with_collectives.retain(|timeline| {
            if timeline.has_unfinished_collective() && are_done {
                timeline.refresh();
            }
            timeline.has_unfinished_collective()
        });
        if with_collectives.iter().any(|timeline| timeline.check(Ticket::MAX).is_ok())
            && !self.drives_a_peer()
        {
            self.limit_start = Instant::now();
        }
        match () {
            () if !with_collectives.is_empty() => Progress::Collective,
            () if are_done => Progress::Done,
            () => Progress::Running,
        }
    }

    /// Whether something that was dropped, and may hold memory, has yet to be released.
    pub(super) fn expects_releases(&mut self) -> bool {
        let may_be_releasing = self.done_at.unwrap_or(self.began).elapsed() < TIME_TO_RELEASE;
        self.goals.iter().any(|goal| goal.timeline.keeps_values_until(goal.ticket))
            || (may_be_releasing && !self.releases.are_done())
            || pending_frees(self.context).load(Ordering::SeqCst) > 0
    }

    /// Sleeps for a moment, or returns false if it is time to give up.
    pub(super) fn pause(&self) -> bool {
        let goes_on = self.limit_start.elapsed() < LIMIT && process::is_running();
        if goes_on {
            thread::sleep(PACE.sleep_time(self.began.elapsed()));
        }
        goes_on
    }

    /// Adds a note that says what the wait was for.
    pub(super) fn explain(&self, error: Error) -> Error {
        let waited = self.began.elapsed().as_secs();
        error.with_note(match unfinished_collective(self.context) {
            Some(collective) if self.drives_a_peer() => format!(
                "cached memory cannot be freed while {collective}; gave up after {waited} s, as \
                 this thread also drives another device, and the collective may be waiting for it"
            ),
            Some(collective) => format!("cached memory cannot be freed while {collective}"),
            None => format!("unfinished work has held dropped memory for {waited} s"),
        })
    }

    fn drives_a_peer(&self) -> bool {
        let own = driving_thread(self.context);
        let mut others = DRIVING_THREADS.iter().filter(|other| !std::ptr::eq(*other, own));
        others.any(|other| other.load(Ordering::Relaxed) == process::thread_token())
    }
}
