//! Takes the place of `primitives.rs` under loom.

pub(super) use crate::models::stand_ins::{Instant, thread};
pub(crate) use crate::models::stand_ins::{Mutex, MutexGuard, lock, try_lock};
pub(crate) use loom::sync::atomic::AtomicBool;

pub(crate) fn detach(job: impl FnOnce() + Send + 'static) -> hip::Result<()> {
    // Loom reorders only threads that touch one of its objects, and `hip`'s are not among those.
    let order = std::sync::Arc::new(AtomicBool::new(false));
    let meet = move || order.swap(true, std::sync::atomic::Ordering::Relaxed);
    let meet_in_job = meet.clone();
    crate::models::stand_ins::spawn(move || {
        meet_in_job();
        job();
    });
    meet();
    Ok(())
}
