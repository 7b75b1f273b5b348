//! The lock that every call on a C communicator holds.
//!
//! The library allows one call at a time, and an abort frees the communicator. So teardown takes the
//! lock like any other call, and leaves it empty.

use hip::{Error, Result};

use super::raw::RawComm;
use crate::sync::{ModelledSpinGuard, ModelledSpinMutex};

/// Holds the C communicator until teardown takes it out.
pub(crate) struct CommLock(ModelledSpinMutex<Option<RawComm>>);

/// The sole right to call the library with a communicator.
pub(crate) struct CommGuard<'a>(ModelledSpinGuard<'a, Option<RawComm>>);

impl CommLock {
    pub(super) fn new(raw: RawComm) -> Self {
        Self(ModelledSpinMutex::new(Some(raw)))
    }

    #[inline]
    pub(super) fn try_lock(&self) -> Option<CommGuard<'_>> {
        self.0.try_lock().map(CommGuard)
    }

    /// Only for helper threads, since a stuck call can hold the lock for ever. Other threads use
    /// `CommState::lock`, which has a deadline.
    pub(crate) fn lock(&self) -> CommGuard<'_> {
        CommGuard(self.0.lock())
    }
}

impl CommGuard<'_> {
    /// The C communicator, unless it has been ended.
    #[inline]
    pub(crate) fn comm(&self) -> Result<&RawComm> {
        self.0.as_ref().ok_or_else(closed)
    }

    /// Takes the C communicator out, and releases the lock.
    pub(super) fn take(mut self) -> Option<RawComm> {
        self.0.take()
    }
}

pub(crate) fn closed() -> Error {
    Error::invalid_state("the communicator has been closed")
}
