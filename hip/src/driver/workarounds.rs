//! Every workaround for a fault or a change in the vendors' runtimes.
//!
//! Comparisons of HIP's version belong in this file, not at the calls that they affect. A
//! workaround that only some releases need is a field of [`Workarounds`], and the field's comment
//! names the code that acts on it. A release counts as faulty unless its source shows otherwise. The
//! emulator reproduces some of these faults, and `docs/emulator.md` lists them.
//!
//! These workarounds cost little, so they apply on every back end and have no field:
//!
//! | fault | workaround | where |
//! | --- | --- | --- |
//! | On HIP 6.2 to 7.2, querying an event of a capturing stream invalidates the capture. | A stream is drained before it captures, so its events are known to have fired. | `submit::capture` |
//! | A query or an allocation invalidates another library's capture in global mode. | Our calls relax their thread's capture mode. | `Context::enter` |
//! | Before HIP 6.1, such a capture also forbids `hipStreamQuery` on a relaxed thread. | We query an event instead. | `track::timeline::fences` |
//! | HIP keeps stale nodes in reused events, and can crash on events between forks. | Each wait in a capture has a new event, and goes through the origin stream. | `submit::capture::edges` |
//! | HIP does not report an invalidated fork, and never ends a capture with an unjoined one. | Each fork is checked and joined first. | `submit::capture::end` |
//! | The streams of a broken capture still point at one another. | Failed streams are destroyed one at a time. | `submit::stream_state` |
//! | Synchronous copies and fills, the null stream and `hipDeviceSynchronize` invalidate every capture. | We never use them. | `stream` |
//! | `hipMemcpyPeerAsync` runs at once on a capturing stream. | Peer copies use `hipMemcpyAsync`. | `stream::transfer::copy` |
//! | HIP's 2D copies cannot be relied on between devices without peer access. | We then copy row by row. | `stream::transfer::copy` |
//! | HIP 7 runs a graph's 2D copy as it instantiates, if host memory was passed as a device's. | For a view of host memory, the driver finds the direction. | `stream::transfer::copy` |
//! | Destroying an imported event on HIP waits until it fires, which is never if its exporter has died. | One that does not fire is leaked. | `stream::ipc_event` |
//! | The time from an event to itself is read from a stream that may be gone. | We return zero without asking. | `stream::event` |
//! | From HIP 7, an unread error stays, and another library takes it for its own. | We clear it. | `Driver::error` |
//! | HIP 5 miscounts the edges of a node that is destroyed with them. | The edges are removed first. | `driver::graph` |
//! | Instantiating a graph or looking up a kernel crashes with another device current. | Their device is made current. | `driver::graph`, `kernel::function` |
//! | Destroying an executable can block for long. | At most 12 threads on each device do so. | `graph::workarounds::destroy_limit` |
//! | HIP follows an event's pointer to a stream that its owner may be capturing, or have destroyed. | Work for an external stream runs on one of ours. | `external` |
//! | HIP 6.2 dereferences `hipStreamLegacy`. | We pass null, which names the same stream. | `external` |
//! | HIP trusts the offsets in a code image, and reads past a truncated one. | Images are checked first. | `kernel::code_object` |

use std::ops::Range;
use std::sync::{Mutex, MutexGuard};

use super::{Driver, GraphSchedule};
use crate::base::sync::lock;
use crate::base::{Backend, Version};

/// HIP 5.7 takes no lock, and 6.3 does. We assume that the releases between take none.
const HIP_LOCKS_KERNELS_SINCE: Version = Version::new(6, 3, 0);
/// HIP 6.0 does not merge them, and the last 6.1 does.
const HIP_MERGES_DEPENDENCIES_SINCE: Version = Version::new(6, 2, 0);
/// Earlier releases hold the stream until a launch's reference is given back, or take no reference.
const HIP_RELEASES_LAUNCHES_LATE_SINCE: Version = Version::new(6, 4, 0);
/// HIP 6.4 launches a chain in a loop. The older of the two schedulers of HIP 7.2 recurses.
const HIP_RECURSES_ON_CHAINS_SINCE: Version = Version::new(7, 0, 0);
/// The schedulers of HIP 6 identify a node by its address, and HIP 7.14 numbers nodes safely.
const HIP_SKIPS_REPEATED_NUMBERS: Range<Version> = Version::new(7, 0, 0)..Version::new(7, 14, 0);
/// HIP 6.4 records only the launches of kernels that were linked in. We assume the same up to 7.1.
const HIP_CAPTURES_COOPERATIVE_LAUNCHES_SINCE: Version = Version::new(7, 2, 0);
/// The mend is #5456 of ROCm/rocm-systems. We assume that HIP 7.14 has it, as it has later ones.
const HIP_FREES_HOST_MEMORY_ONCE_SINCE: Version = Version::new(7, 14, 0);
/// HIP 6.4 unmaps first. We assume the same up to 7.1.
const HIP_FORGETS_IMPORTS_FIRST_SINCE: Version = Version::new(7, 2, 0);

/// On HIP 5.7 an executable holds none of its graph's user objects, and on 6.3 it does.
pub(crate) const HIP_KEEPS_USER_OBJECTS_SINCE: Version = Version::new(6, 3, 0);

/// The workarounds that one device needs, and the locks that they use.
pub(crate) struct Workarounds {
    /// HIP stages a launch's arguments in the kernel object, which all launches share. Old releases
    /// take no lock for that in graphs, so one thread's launch can run with another's arguments.
    /// See [`lock_kernels`](Self::lock_kernels).
    locks_kernels: bool,
    /// CUDA takes no lock for a graph, and an executable stays linked to the graph that it came from.
    /// See [`lock_graphs`](Self::lock_graphs), and `graph::owned`.
    pub(crate) locks_graphs: bool,
    /// Old HIP lists a node once for each wait that leads to it, and then refuses the stream's next
    /// node for naming a dependency twice. `submit::capture::edges` removes the repeats.
    pub(crate) merges_dependencies: bool,
    /// HIP keeps the redundant edges of a fork and a join, and can crash on a join into a fork. We
    /// cannot rewrite another library's graph, so `external::capture` sets the edges by itself.
    pub(crate) sets_foreign_edges: bool,
    /// HIP loses edges and crashes on graphs with branches. `graph::workarounds::chain` rewrites them.
    pub(crate) chains_graphs: bool,
    /// HIP can give two nodes one number, and then skips one. `graph::workarounds::numbers` finds
    /// such graphs.
    pub(crate) checks_node_numbers: bool,
    /// HIP recurses once for each node when it instantiates. `driver::stack` provides the room.
    pub(crate) instantiates_on_a_large_stack: bool,
    /// HIP 7 can also recurse when it launches.
    pub(crate) launches_on_a_large_stack: bool,
    /// An update on HIP keeps the old edges. `graph::workarounds::shape` tells when they differ.
    pub(crate) compares_edges: bool,
    /// HIP treats 1D and 2D copies as one kind of node, and 6.3 crashes once an update has turned one
    /// into the other. HIP 7 loses a copy, or crashes, once an update has moved one side to another
    /// device. `graph::owned` rebuilds such graphs instead.
    pub(crate) rebuilds_special_copies: bool,
    /// Old HIP runs a cooperative launch at once on a capturing stream. `submit::cooperative`
    /// refuses it.
    pub(crate) refuses_cooperative_captures: bool,
    /// HIP fixes whether a node is cooperative when it makes the node, and an update copies only
    /// parameters. `graph::owned` rebuilds such graphs instead.
    pub(crate) rebuilds_cooperative_launches: bool,
    /// A prefetch on HIP blocks until its stream has run it. `stream::prefetch` waits for the
    /// earlier work first, without the stream's lock and in a way that notices a failure.
    pub(crate) waits_before_prefetches: bool,
    /// Before HIP 7, another process's event seems to have fired before its work is done.
    pub(crate) refuses_imported_events: bool,
    /// Before HIP 7, fills or 2D copies that cross a page of virtual memory are refused.
    pub(crate) refuses_virtual_memory: bool,
    /// Before HIP 7, the CPU fills host memory and copies within it. The call then blocks until the
    /// stream is empty, and a graph of such calls has given wrong data. `submit::memory_use` refuses.
    pub(crate) refuses_host_fills: bool,
    /// If one side of a copy is host memory and another device allocated the other side, HIP runs the
    /// copy on that device's null stream, which then waits for ours. That can deadlock two ranks, and in
    /// a graph HIP 7 can crash on it. `stream::transfer::bounce` avoids such copies, or refuses them.
    pub(crate) bounces_foreign_host_copies: bool,
    /// HIP refuses a 2D copy across pages of virtual memory, or crashes on it in a graph. A graph's 2D
    /// copy with neither side on its own device can run out of order. `stream::transfer::copy` copies
    /// both row by row.
    pub(crate) copies_rows_singly: bool,
    /// HIP frees the address of pinned or managed memory once for each device, and so frees whatever
    /// another thread has allocated there meanwhile. `memory::address_reuse` prevents that.
    pub(crate) repeats_host_frees: bool,
    /// Old HIP unmaps imported memory before it removes the address from its table, and so can remove
    /// a new allocation instead. `buffer::ipc` holds allocations back.
    pub(crate) forgets_imports_late: bool,
    /// HIP has the same race with reserved addresses, and then crashes. `memory::virtual_range` holds
    /// allocations back.
    pub(crate) forgets_reservations_late: bool,
    /// An update on HIP leaves an executable with the user objects of its first graph, and gives it
    /// none of the new graph's. RCCL keeps its plans in them, so `graph::owned` keeps the new
    /// graph. HIP also copies them without a lock, so `graph::owned` has one.
    pub(crate) tracks_user_objects: bool,
    /// HIP's callback thread can deadlock if it destroys an executable.
    /// `graph::workarounds::callbacks` waits until that thread has released it.
    pub(crate) awaits_callbacks: bool,
    /// Old HIP releases a graph's user objects while its executables still need them, so
    /// `external::capture` refuses.
    pub(crate) loses_user_objects: bool,
    /// hiprtc 7 dropped declarations that hiprtc 6 gave every program. `kernel::compile::prelude`
    /// supplies them.
    pub(crate) retries_with_prelude: bool,
    /// Whether the unversioned `hipGetDeviceProperties` has a layout that we know. It does on HIP 5.
    pub(super) has_old_properties: bool,
    /// The flag that `hipIpcOpenMemHandle` requires, "enable peers lazily". It is 0 in HIP 5, and 1 since.
    pub(crate) ipc_open_flags: u32,
    kernels: Mutex<()>,
    graphs: Mutex<()>,
}

impl Workarounds {
    pub(crate) fn needed_by(driver: &Driver) -> Self {
        let (is_hip, version) = (driver.backend != Backend::Nvidia, driver.version);
        let is_amd = driver.backend == Backend::Amd;
        // The emulator has these features whichever release it reports.
        let is_amd_before_7 = is_amd && version.major < 7;
        Self {
            locks_kernels: is_hip && version < HIP_LOCKS_KERNELS_SINCE,
            locks_graphs: driver.backend != Backend::Amd,
            merges_dependencies: is_hip && version < HIP_MERGES_DEPENDENCIES_SINCE,
            sets_foreign_edges: is_hip,
            chains_graphs: driver.graph_schedule == GraphSchedule::Chain,
            checks_node_numbers: is_hip && HIP_SKIPS_REPEATED_NUMBERS.contains(&version),
            instantiates_on_a_large_stack: is_hip,
            launches_on_a_large_stack: is_hip && version >= HIP_RECURSES_ON_CHAINS_SINCE,
            compares_edges: is_hip,
            rebuilds_special_copies: is_hip,
            refuses_cooperative_captures: is_hip
                && version < HIP_CAPTURES_COOPERATIVE_LAUNCHES_SINCE,
            rebuilds_cooperative_launches: is_hip,
            waits_before_prefetches: is_hip,
            refuses_imported_events: is_amd_before_7,
            refuses_virtual_memory: is_amd_before_7,
            refuses_host_fills: is_amd_before_7,
            bounces_foreign_host_copies: is_hip,
            copies_rows_singly: is_amd,
            repeats_host_frees: is_amd
                && driver.device_count > 1
                && version < HIP_FREES_HOST_MEMORY_ONCE_SINCE,
            forgets_imports_late: is_amd && version < HIP_FORGETS_IMPORTS_FIRST_SINCE,
            forgets_reservations_late: is_amd,
            tracks_user_objects: is_hip,
            awaits_callbacks: is_hip && version >= HIP_RELEASES_LAUNCHES_LATE_SINCE,
            loses_user_objects: is_hip && version < HIP_KEEPS_USER_OBJECTS_SINCE,
            retries_with_prelude: is_hip && version.major >= 7,
            has_old_properties: version.major == 5,
            ipc_open_flags: u32::from(version.major > 5),
            kernels: Mutex::default(),
            graphs: Mutex::default(),
        }
    }

    /// The exit handler of HIP 6 frees the exiting thread's state, which has been freed already unless
    /// that thread loaded HIP or never called it. `base::process::exit` skips that handler.
    pub(crate) fn exits_only_on_loading_thread(driver: &Driver) -> bool {
        driver.backend == Backend::Amd && driver.version.major == 6
    }

    /// A graph with repeated node numbers becomes a chain whatever the schedule.
    pub(crate) fn may_chain_graphs(&self) -> bool {
        self.chains_graphs || self.checks_node_numbers
    }

    /// Hold this across any call that hands the driver a kernel's arguments.
    #[inline]
    pub(crate) fn lock_kernels(&self) -> Option<MutexGuard<'_, ()>> {
        self.locks_kernels.then(|| lock(&self.kernels))
    }

    /// Hold this across any call that reads or destroys a graph, or makes, updates or destroys an
    /// executable. Take it before [`lock_kernels`](Self::lock_kernels).
    pub(crate) fn lock_graphs(&self) -> Option<MutexGuard<'_, ()>> {
        self.locks_graphs.then(|| lock(&self.graphs))
    }
}
