//! Stopping the library's threads at exit, before the runtime that they use is taken apart.

use std::sync::{Arc, Mutex, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

use hip::{Error, Result};

use crate::rank::Rank;
use crate::sync::{lock, retry};

/// How long exit waits for work that is still running.
const WORK_PATIENCE: Duration = Duration::from_secs(1);
/// A finished send may still be on its way out through the library's network thread.
const FLUSH_TIME: Duration = Duration::from_millis(50);
const ABORT_PATIENCE: Duration = Duration::from_secs(2);

static RANKS: Mutex<Vec<Weak<Rank>>> = Mutex::new(Vec::new());

/// Exit handlers run in reverse, and ours must run before the library's. That adds more as it starts
/// up, so ours is added again after each of these.
#[derive(Clone, Copy)]
pub(crate) enum Milestone {
    Creating,
    CreationGivenUp,
    Created,
    FirstCall,
}

pub(crate) fn get_ahead_of_library(milestone: Milestone) {
    static INSTALLED: [Once; 4] = [const { Once::new() }; 4];
    INSTALLED[milestone as usize].call_once(|| {
        // SAFETY: the handler is a plain function.
        if unsafe { libc::atexit(at_exit) } != 0 {
            log::warn!("cannot install the exit handler that aborts communicators");
        }
    });
}

pub(crate) fn abort_at_exit(rank: &Arc<Rank>) {
    get_ahead_of_library(Milestone::Created);
    let mut ranks = lock(&RANKS);
    ranks.retain(|rank| rank.strong_count() > 0);
    ranks.push(Arc::downgrade(rank));
}

extern "C" fn at_exit() {
    if hip::ext::is_running() {
        abort_all();
        hip::ext::stop_for_exit();
    }
}

fn abort_all() {
    let ranks: Vec<_> = lock(&RANKS).iter().filter_map(Weak::upgrade).collect();
    let within = |start: Instant, patience: Duration| {
        move |_| -> Result<()> {
            if start.elapsed() < patience { Ok(()) } else { Err(Error::timeout("exit", patience)) }
        }
    };

    let start = Instant::now();
    let live = || ranks.iter().filter(|rank| !rank.is_ending());
    live().for_each(|rank| drop(rank.await_work(within(start, WORK_PATIENCE))));
    if live().any(|rank| rank.size > 1) {
        thread::sleep(FLUSH_TIME);
    }
    live().for_each(|rank| {
        drop(rank.fail(Error::aborted("the communicator was aborted, as the process is exiting")))
    });
    let have_ended = || ranks.iter().all(|rank| rank.ended.get().is_some()).then_some(());
    // No log here: the logger's thread-local state may be gone.
    drop(retry(have_ended, within(Instant::now(), ABORT_PATIENCE)));
}
