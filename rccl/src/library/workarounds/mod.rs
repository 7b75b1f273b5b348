//! The faults and limits of RCCL that this crate works around, and the releases that have them.
//!
//! Other code never tests a version to avoid a fault. It reads a field of [`Workarounds`], or calls
//! a function from here.
//!
//! | file | fault |
//! | --- | --- |
//! | this one | those that change how a communicator ends, or how much it can queue |
//! | `fp8` | some reductions of 8-bit floats give wrong results |
//! | `new_thread` | creation hangs if a thread has created a communicator before |
//! | `one_rank` | some calls hang or skip elements on a communicator of one rank |
//! | `previous_stream` | a call uses the stream of the call before it |
//! | `shrink` | a shrink does not abort all running work |
//! | `stray_group` | a failed call leaves its group open |
//!
//! Faults that only the user can avoid, by a setting or an update, are in `known_issues`.

mod fp8;
mod new_thread;
mod one_rank;
mod previous_stream;
mod shrink;
mod stray_group;

use std::ops::Range;
use std::time::Duration;

use hip::{Backend, DType, Version};
use rccl_sys::ncclDataType_t;

pub(super) use self::fp8::Fp8;
pub(crate) use self::new_thread::on_new_thread;
pub(crate) use self::one_rank::{can_call_composite, scaled_at_once};
pub(crate) use self::previous_stream::PreviousStream;
pub(crate) use self::shrink::SelfExchange;
pub(crate) use self::stray_group::close_stray_group;
use super::loaded::Library;
use super::queue_load::QueueLoad;

const JOINS_ITS_THREAD_SINCE: Version = Version::new(2, 16, 2);
/// The source of 2.30.4 has the fault. It was mended during 2.30, in a release that is not known.
const USES_PREVIOUS_STREAM: Range<Version> = Version::new(2, 30, 0)..Version::new(2, 31, 0);
const HAS_DIRECT_KERNELS_SINCE: Version = Version::new(2, 30, 4);
/// The direct kernels serve the GPUs of one machine, if there are this many.
const RANKS_OF_DIRECT_KERNELS: usize = 8;

/// The cause that a capture reports if [`Workarounds::ending_invalidates_captures`] hits it.
pub(crate) const CAPTURE_LOST: &str = "a communicator was aborted or destroyed meanwhile, and RCCL \
    then calls hipDeviceSynchronize, which invalidates every capture in the process; capture again";

/// An abort returns at once unless it is the last in the process. The library's own thread then
/// frees that rank's connections, within this time.
pub(crate) const LATE_FREES: Duration = Duration::from_secs(1);

/// What the loaded library needs on a communicator of some size. NCCL has none of the faults,
/// unless a field says so.
#[derive(Clone, Copy)]
pub(crate) struct Workarounds {
    /// Destroy and abort call `hipDeviceSynchronize`, which invalidates every capture in the process.
    /// So they wait for open captures.
    pub(crate) ending_invalidates_captures: bool,
    /// An aborted rank frees its connections, which the other local ranks may still use. So those
    /// are failed first.
    pub(crate) abort_frees_shared_connections: bool,
    /// A shrink raises the abort flag only until the library's own stream is idle, and that stream
    /// does not wait for calls that were made on a single stream. See [`SelfExchange`].
    pub(crate) shrink_misses_running_work: bool,
    /// When a call is on another stream than the call before it, the library records an event on
    /// the earlier stream. See [`PreviousStream`].
    pub(crate) uses_previous_stream: bool,
    /// A call outside a group may run *direct kernels*, which cannot talk to the kernels of the same
    /// call inside a group. So the agreement check compares grouping too.
    pub(crate) grouping_selects_kernels: bool,
    /// Over a network, a graph gives work to the library's proxy thread from host nodes, while an
    /// eager call does so at once. A call that overtakes an earlier launch in this way hangs or gives
    /// wrong data, so it waits for that launch. NCCL orders the two by itself.
    pub(crate) calls_overtake_graphs: bool,
    /// RCCL and NCCL leave the last step of a creation to their own thread, and old ones free the
    /// communicator without waiting for that thread. No call shows that it is done, so none is
    /// ended until it is this old.
    pub(crate) shortest_life: Duration,
    /// How much a communicator can queue before a call blocks. With all its channels in use,
    /// RCCL 2.21 holds 2,048 operations. NCCL 2.28 blocks at about 10,800.
    pub(crate) queue_capacity: QueueLoad,
}

impl Library {
    /// The emulator gets the workarounds of the release that it claims to be, so that tests reach them.
    pub(crate) fn workarounds(&self, ranks: usize) -> Workarounds {
        let is_rccl = self.runtime.backend() != Backend::Nvidia;
        let joins_its_thread = self.version >= JOINS_ITS_THREAD_SINCE;
        Workarounds {
            shortest_life: Duration::from_millis(if joins_its_thread { 0 } else { 100 }),
            queue_capacity: QueueLoad(if is_rccl { 2048 } else { 8192 }),
            calls_overtake_graphs: is_rccl && ranks > 1,
            ending_invalidates_captures: is_rccl,
            abort_frees_shared_connections: is_rccl,
            shrink_misses_running_work: is_rccl,
            uses_previous_stream: is_rccl && USES_PREVIOUS_STREAM.contains(&self.version),
            grouping_selects_kernels: is_rccl
                && self.version >= HAS_DIRECT_KERNELS_SINCE
                && ranks == RANKS_OF_DIRECT_KERNELS,
        }
    }
}

/// The library's code for `dtype`, if the direct kernels take that type.
///
/// A peer that is written in another language names the type of an all-gather, and so runs those
/// kernels. This rank must then name the type too, instead of passing bytes.
pub(crate) fn direct_kernel_type(dtype: DType) -> Option<ncclDataType_t> {
    match dtype {
        DType::F32 => Some(ncclDataType_t::ncclFloat32),
        DType::F16 => Some(ncclDataType_t::ncclFloat16),
        DType::BF16 => Some(ncclDataType_t::ncclBfloat16),
        _ => None,
    }
}
