//! Takes the place of `primitives.rs` under loom.

pub(super) use crate::models::stand_ins::{Instant, thread};
pub(crate) use crate::models::stand_ins::{Mutex, MutexGuard, lock, try_lock};
pub(crate) use loom::sync::atomic::AtomicBool;

pub(crate) fn detach(job: impl FnOnce() + Send + 'static) -> hip::Result<()> {
    crate::models::stand_ins::spawn(job);
    Ok(())
}
