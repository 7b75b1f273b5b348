//! A shrink with `NCCL_SHRINK_ABORT` keeps the abort flag raised only until RCCL's own stream is
//! idle. That stream waits for the communicator's running work only after a group on two streams.

use std::ffi::c_int;

use hip::ext::{self, Sequence, ffi};
use hip::{Device, DevicePtr, Result, Stream};
use rccl_sys::{ncclComm_t, ncclDataType_t};

use crate::library::api::Api;

/// Such a group: a send to this rank itself and its receive, behind the communicator's running work.
pub(crate) struct SelfExchange {
    streams: [Stream; 2],
    bytes: DevicePtr<u8>,
}

impl SelfExchange {
    /// Prepares the exchange, to run after the work of `sequence`.
    #[track_caller]
    pub(crate) fn new(device: &Device, sequence: &Sequence) -> Result<Self> {
        let streams = [device.stream()?, device.stream()?];
        let bytes = streams[0].alloc(2)?.device_ptr(&streams[0])?;
        ext::submit(&streams[0], "abort_and_shrink", |work| work.follow(sequence))?;
        Ok(Self { streams, bytes })
    }

    /// # Safety
    /// The caller holds the lock of `comm`, which is on the exchange's device and has this `rank`.
    pub(crate) unsafe fn enqueue(
        &self,
        api: &Api<'_>,
        comm: ncclComm_t,
        rank: c_int,
    ) -> Result<()> {
        let [from, to] = [0, 1].map(|at| self.bytes.as_ptr().wrapping_add(at).cast());
        let [first, second] = self.streams.each_ref().map(|stream| stream.as_raw().cast());
        let byte = ncclDataType_t::ncclUint8;
        // SAFETY: the caller vouches for `comm`, and the group is ended on every path. Both streams
        // wait for the exchange, and the bytes are lent to the first, so they are not reused before that.
        unsafe {
            ffi!(api, ncclGroupStart())?;
            let sent = ffi!(api, ncclSend(from, 1, byte, rank, comm, first));
            let received = ffi!(api, ncclRecv(to, 1, byte, rank, comm, second));
            sent.and(received).and(ffi!(api, ncclGroupEnd()))
        }
    }
}
