//! The object behind a user's handle, or why it is gone.

use std::sync::Arc;
use std::task::Poll;

use crate::base::sync::FairSpinMutex;
use crate::base::{Result, process};
use crate::submit::GraphResources;
use crate::track::{Revocable, Sequence};

/// A graph or an executable.
pub(super) trait HasResources: Send + 'static {
    fn resources(&self) -> &Arc<GraphResources>;
}

/// Holds a graph or an executable until one of its communicators fails, and then that error. A
/// failed communicator cannot be freed while a graph refers to it.
pub(super) struct Slot<T>(pub(super) FairSpinMutex<Result<T>>);

impl<T: HasResources> Slot<T> {
    pub(super) fn new(object: T) -> Arc<Self> {
        let resources = Arc::clone(object.resources());
        let slot = Arc::new(Self(FairSpinMutex::new(Ok(object))));
        resources.sequences.iter().for_each(|sequence| slot.revoke_when_failed(sequence));
        slot
    }

    pub(super) fn revoke_when_failed(self: &Arc<Self>, sequence: &Sequence) {
        sequence.revoke_on_failure(Arc::downgrade(self) as _);
    }

    #[inline]
    pub(super) fn with<R>(&self, act: impl FnOnce(&T) -> Result<R>) -> Result<R> {
        process::ensure_usable()?;
        let slot = self.0.lock();
        let object = slot.as_ref().map_err(|error| error.as_restated().clone())?;
        object.resources().check()?;
        act(object)
    }
}

impl<T: HasResources> Revocable for Slot<T> {
    fn revoke(&self) -> Poll<()> {
        let Some(mut slot) = self.0.try_lock() else { return Poll::Pending };
        // An update may have moved an executable on to healthy work.
        if let Some(error) = slot.as_ref().ok().and_then(|object| object.resources().check().err())
        {
            *slot = Err(error);
        }
        Poll::Ready(())
    }
}
