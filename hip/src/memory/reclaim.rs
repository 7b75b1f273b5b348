//! Giving cached memory back to the driver.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::pool::Pool;
use super::work_wait::{Progress, WorkWait};
use crate::base::Result;
use crate::base::sync::{Deadline, poll_until};
use crate::track::{Timeline, timelines_of, try_while_no_collective_runs};
use crate::worker::helper;

/// How long a trim waits for work that holds memory.
const TIME_TO_TRIM: Duration = Duration::from_secs(5);
/// How long an allocation waits for frees that it can do without.
const TIME_TO_FREE: Duration = Duration::from_secs(1);

/// Frees every segment that nothing uses, and returns their size.
pub(crate) fn trim(pool: &Pool) -> Result<usize> {
    let mut wait = WorkWait::new(pool.context);
    poll_until(Deadline::after(TIME_TO_TRIM), || wait.poll() == Progress::Done);
    pool.collect();
    pool.forget_peak();
    free_spare(pool)
}

/// Frees the unused segments, if the device is idle now or within `time`.
pub(super) fn shrink_if_idle(pool: &'static Pool, time: Duration) {
    let timelines = timelines_of(pool.context);
    // Take a ticket on each stream, to cover foreign work too. If that fails, the stream is busy.
    let count_foreign_work = |timeline: &Arc<Timeline>| {
        let Some(mut guard) =
            timeline.try_lock_enqueue().filter(|_| !timeline.has_unfinished_collective())
        else {
            return false;
        };
        if !timeline.is_closed() && !timeline.is_capturing() {
            guard.next_ticket();
        }
        true
    };
    timelines.iter().filter(|one| one.has_unfinished_collective()).for_each(|one| one.refresh());
    if !timelines.iter().all(count_foreign_work) {
        return;
    }
    let mut wait = WorkWait::new(pool.context);
    if !poll_until(Deadline::after(time), || wait.poll() == Progress::Done) {
        return;
    }
    pool.collect();
    // The driver also waits for streams that we do not know, whose work may be waiting for the caller.
    let (sender, freed) = mpsc::channel();
    let started = helper::start(move || {
        if let Err(error) = free_spare(pool) {
            log::warn!("leaking cached memory: {error}");
        }
        sender.send(()).unwrap_or(());
    });
    if started.is_ok() {
        freed.recv_timeout(TIME_TO_FREE).unwrap_or(());
    }
}

/// Returns the bytes freed, which are none while a collective is unfinished.
pub(super) fn free_spare(pool: &Pool) -> Result<usize> {
    if !pool.has_spare() {
        return Ok(0);
    }
    try_while_no_collective_runs(pool.context, || pool.free_spare()).unwrap_or(Ok(0))
}

/// Gives the cache back if the driver has less than `bytes` free. It waits for work as an allocation
/// does, but only while `waits_for` holds. It fails if it gives up on a collective.
pub(crate) fn make_room(
    pool: &Pool,
    bytes: usize,
    waits_for: impl Fn(Progress) -> bool,
) -> Result<()> {
    if pool.is_empty() || pool.free_in_driver()? >= bytes {
        return Ok(());
    }
    await_room(pool, bytes, waits_for)
}

/// Like [`make_room`], once the driver is known to be short. Dropped memory from outside the pool may
/// be on its way back, so it waits even if the pool is empty.
pub(super) fn await_room(
    pool: &Pool,
    bytes: usize,
    waits_for: impl Fn(Progress) -> bool,
) -> Result<()> {
    let mut wait = WorkWait::new(pool.context);
    loop {
        let progress = wait.poll();
        let is_releasing = wait.expects_releases();
        pool.collect();
        let is_last = progress == Progress::Done || !waits_for(progress);
        if is_last {
            free_spare(pool)?;
        }
        let (free, (unused, _)) = (pool.free_in_driver()?, pool.reclaimable());
        let may_help = is_releasing || (unused > 0 && !is_last);
        if free >= bytes || !may_help || !waits_for(progress) {
            return Ok(());
        }
        if !wait.pause() {
            if progress == Progress::Collective {
                return Err(wait.explain(pool.out_of_memory(bytes)));
            }
            return free_spare(pool).map(drop);
        }
    }
}
