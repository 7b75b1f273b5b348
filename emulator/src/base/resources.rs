//! Counts of what is alive.

/// What has been created through the C functions and not yet released.
///
/// Compare two of them to find a leak; `Resources::default()` is all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resources {
    /// Allocations of device memory, on all devices.
    pub allocations: usize,
    /// Their size in bytes.
    pub allocated_bytes: usize,
    /// Allocations of pinned host memory.
    pub pinned_allocations: usize,
    /// Their size in bytes.
    pub pinned_bytes: usize,
    /// Open IPC handles.
    pub ipc_mappings: usize,
    /// Streams, apart from the null streams.
    pub streams: usize,
    /// Captures that have begun and not ended.
    pub captures: usize,
    /// Events.
    pub events: usize,
    /// Graphs.
    pub graphs: usize,
    /// Executable graphs.
    pub graph_execs: usize,
    /// Loaded modules.
    pub modules: usize,
    /// hiprtc programs.
    pub programs: usize,
    /// Communicators, one for each rank.
    pub communicators: usize,
    /// Buffers and windows registered with a communicator.
    pub registrations: usize,
    /// Pre-multiplied sum operators.
    pub reduce_ops: usize,
    /// Allocations of managed memory.
    pub managed_allocations: usize,
    /// Ranges of host memory that are registered.
    pub host_registrations: usize,
    /// Reserved ranges of virtual addresses.
    pub virtual_ranges: usize,
    /// Handles of physical memory for such ranges.
    pub physical_pages: usize,
}
