//! The C communicator, and the calls that query and end it.

use std::ffi::c_int;
use std::sync::Arc;
use std::thread;

use hip::ext::ffi;
use hip::{Device, Error, Result};
use rccl_sys::{ncclComm_t, ncclResult_t};

use super::local_ranks::{Ending, LocalRanks, Membership};
use crate::library::Library;
use crate::library::workarounds::close_stray_group;
use crate::sync::Deadline;

/// A C communicator. This crate ends it, unless it is borrowed.
pub(crate) struct RawComm {
    library: &'static Library,
    device: Device,
    /// Null once it has been ended.
    pointer: ncclComm_t,
    /// If it is borrowed, the user's value that keeps it alive.
    lender: Option<Box<dyn Send>>,
    /// `None` once it has been handed over to be ended.
    membership: Option<Membership>,
    pub(crate) local: Arc<LocalRanks>,
    earliest_end: Deadline,
}

// SAFETY: any thread may use a communicator, one at a time, which `&mut` or the `CommLock` ensures.
unsafe impl Send for RawComm {}

impl RawComm {
    /// # Safety
    /// `pointer` is a live, blocking communicator on `device` that no other code is using. Without
    /// a `lender`, nothing else will end it; with one, it lives until that is dropped.
    pub(crate) unsafe fn new(
        library: &'static Library,
        device: &Device,
        pointer: ncclComm_t,
        lender: Option<Box<dyn Send>>,
        membership: Membership,
    ) -> Self {
        membership.note_created();
        let local = Arc::clone(&membership.0);
        Self {
            library,
            device: device.clone(),
            pointer,
            lender,
            membership: Some(membership),
            local,
            earliest_end: Deadline::after(library.workarounds(1).shortest_life),
        }
    }

    #[inline]
    pub(crate) fn pointer(&self) -> ncclComm_t {
        self.pointer
    }

    pub(crate) fn is_borrowed(&self) -> bool {
        self.lender.is_some()
    }

    /// Its rank and size, as the library has them.
    pub(crate) fn identity(&self) -> Result<(usize, usize)> {
        let device = Some(self.device.ordinal());
        let api = self.library.api(device);
        let (mut rank, mut size, mut ordinal): (c_int, c_int, c_int) = (0, 0, 0);
        // SAFETY: the communicator is live, and the outputs are live locals.
        unsafe {
            ffi!(api, ncclCommUserRank(self.pointer, &raw mut rank))?;
            ffi!(api, ncclCommCount(self.pointer, &raw mut size))?;
            ffi!(api, ncclCommCuDevice(self.pointer, &raw mut ordinal))?;
        }
        match (usize::try_from(rank), usize::try_from(size)) {
            (Ok(rank), Ok(size)) if rank < size && usize::try_from(ordinal).ok() == device => {
                Ok((rank, size))
            }
            _ => Err(Error::invalid_argument(format!(
                "the communicator is rank {rank} of {size} on device {ordinal}, not on device {}",
                self.device.ordinal()
            ))),
        }
    }

    /// Returns any error that the library has met in the background, such as a lost connection.
    pub(crate) fn background_error(&self) -> Result<()> {
        let Some(query) = self.library.raw_functions().ncclCommGetAsyncError else { return Ok(()) };
        let (mut status, device) = (ncclResult_t::ncclSuccess, Some(self.device.ordinal()));
        // SAFETY: the communicator is live, and the output is a live local.
        let queried = unsafe { query(self.pointer, &raw mut status) };
        self.library.check("ncclCommGetAsyncError", queried, device)?;
        if status == rccl_sys::compat::ncclInProgress {
            Ok(())
        } else {
            self.library.check("a collective in the background", status, device)
        }
    }

    /// Aborts it now. Blocks until every graph that captured it is destroyed.
    pub(crate) fn abort(mut self) -> Result<()> {
        self.membership.iter().for_each(Membership::note_aborted);
        self.take_ending()(Ending::Abort)
    }

    /// Ends it together with the other local ranks, and passes the outcome to `report`.
    pub(crate) fn end_with_local_ranks(
        mut self,
        ending: Ending,
        report: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        self.defer(ending, report);
    }

    fn defer(&mut self, ending: Ending, report: impl FnOnce(Result<()>) + Send + 'static) {
        if let Some(membership) = self.membership.take() {
            let end = self.take_ending();
            membership.defer(ending, move |ending| report(end(ending)));
        }
    }

    /// Moves the pointer into a closure that ends the communicator.
    fn take_ending(&mut self) -> impl FnOnce(Ending) -> Result<()> + Send + use<> {
        let address = std::mem::take(&mut self.pointer).expose_provenance();
        let (library, device, earliest) = (self.library, self.device.clone(), self.earliest_end);
        move |ending| {
            thread::sleep(earliest.remaining());
            // An error here is ignored: the communicator must end, and the library sets the device too.
            let _current = hip::ext::make_current(&device);
            let pointer = std::ptr::with_exposed_provenance_mut(address);
            let api = library.api(Some(device.ordinal()));
            // SAFETY: the communicator is live and ours, and no call can be inside it.
            hip::ext::while_library_frees(&device, || unsafe {
                match ending {
                    Ending::Abort => ffi!(api, ncclCommAbort(pointer)),
                    Ending::Destroy => {
                        ffi!(api, ncclCommDestroy(pointer)).inspect_err(|_| close_stray_group(&api))
                    }
                }
            })
        }
    }
}

/// Aborts a communicator that never got a `CommState`, as when its creation timed out.
impl Drop for RawComm {
    fn drop(&mut self) {
        if !self.pointer.is_null() && !self.is_borrowed() && hip::ext::is_running() {
            self.defer(Ending::Abort, drop);
        }
    }
}
