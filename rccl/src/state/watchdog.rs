//! The thread that enforces deadlines. It sleeps while no communicator has unfinished work.
//!
//! It never calls the GPU driver, which a stuck GPU could block: it asks `hip`'s polling thread to
//! update a marker, and reads the result at its next tick.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use hip::{Error, Result, ext};

use super::comm_state::CommState;
use crate::flight::Serial;
use crate::sync::lock;

const TICK: Duration = Duration::from_millis(25);

struct Inbox {
    states: Vec<Arc<CommState>>,
    has_thread: bool,
}

static INBOX: Mutex<Inbox> = Mutex::new(Inbox { states: Vec::new(), has_thread: false });
static INBOX_CHANGED: Condvar = Condvar::new();

struct Watched {
    state: Arc<CommState>,
    /// The oldest unfinished operation at the last tick, and when it became the oldest.
    oldest: Option<Serial>,
    since: Instant,
    /// A timeout takes one more tick, because the markers are stale after the process was suspended.
    is_overdue: bool,
}

/// Starts the thread. Call before a communicator is handed out, so that `watch` cannot fail.
pub(crate) fn start() -> Result<()> {
    let mut inbox = lock(&INBOX);
    if !inbox.has_thread {
        let spawned = thread::Builder::new().name("rccl-watchdog".to_owned()).spawn(serve);
        spawned.map_err(|cause| Error::io("cannot start the watchdog thread", &cause))?;
        inbox.has_thread = true;
    }
    Ok(())
}

/// Call with the flight recorder locked, after adding an unfinished operation to it.
#[inline]
pub(crate) fn watch(state: &Arc<CommState>) {
    if !state.is_watched.load(Ordering::Relaxed) {
        state.is_watched.store(true, Ordering::Relaxed);
        lock(&INBOX).states.push(Arc::clone(state));
        INBOX_CHANGED.notify_one();
    }
}

fn serve() {
    let mut watched: Vec<Watched> = Vec::new();
    while ext::is_running() {
        let inbox = INBOX_CHANGED
            .wait_while(lock(&INBOX), |inbox| watched.is_empty() && inbox.states.is_empty());
        let added = std::mem::take(&mut inbox.unwrap_or_else(PoisonError::into_inner).states);
        watched.extend(added.into_iter().map(|state| Watched {
            state,
            oldest: None,
            since: Instant::now(),
            is_overdue: false,
        }));
        thread::sleep(TICK);
        watched.retain_mut(Watched::tick);
    }
    std::mem::forget(watched);
}

impl Watched {
    /// Returns whether there is more to watch.
    fn tick(&mut self) -> bool {
        let state = &self.state;
        if !ext::is_running() {
            return true;
        }
        let mut recorder = state.flight_recorder.lock();
        recorder.note_time();
        let Some((oldest, marker)) =
            recorder.oldest_unfinished().filter(|_| state.sequence.check().is_ok())
        else {
            state.is_watched.store(false, Ordering::Relaxed);
            return false;
        };
        drop(recorder);
        marker.update_in_background();
        if Some(oldest) != self.oldest {
            (self.oldest, self.since, self.is_overdue) = (Some(oldest), Instant::now(), false);
        } else if self.is_overdue {
            state.time_out();
        } else {
            state.notice_departures();
            self.is_overdue = self.since.elapsed() >= state.timeout();
        }
        state.notice_background_error();
        true
    }
}
