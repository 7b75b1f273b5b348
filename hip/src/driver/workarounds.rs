//! Faults of the vendors' runtimes, and which releases have them.

use std::ops::Range;

use crate::backend::Backend;
use crate::version::Version;

/// HIP 5.7 does not, and 6.3 does. The releases between are taken to be like the older.
const GUARDS_KERNELS_SINCE: Version = Version::new(6, 3, 0);
/// Seen on 6.4. The end is a cautious one: the release that mended it is not known.
const CRASHES_ON_BRANCHES: Range<Version> = Version::new(6, 4, 0)..Version::new(7, 2, 0);
/// Earlier releases hold the stream until a launch's reference is given back, or take none.
const RELEASES_LAUNCHES_LATE_SINCE: Version = Version::new(6, 4, 0);

pub(crate) struct Workarounds {
    /// See `Context::guard_kernels`.
    pub(super) guards_kernels: bool,
    /// See `Context::guard_graphs`.
    pub(crate) guards_graphs: bool,
    /// Whether the edges of graphs are ours to tidy during a capture, and to compare at an update.
    pub(crate) checks_graphs: bool,
    /// See `graph::detour`.
    pub(crate) detours_branches: bool,
    /// See `graph::callbacks`.
    pub(crate) awaits_callbacks: bool,
}

impl Workarounds {
    pub(super) fn needed_by(backend: Backend, version: Version) -> Self {
        // The emulator takes those of the release that it claims to be, so that tests reach them.
        let is_hip = backend != Backend::Nvidia;
        Self {
            guards_kernels: is_hip && version < GUARDS_KERNELS_SINCE,
            guards_graphs: backend == Backend::Nvidia,
            checks_graphs: backend == Backend::Amd,
            detours_branches: is_hip && CRASHES_ON_BRANCHES.contains(&version),
            awaits_callbacks: backend == Backend::Amd && version >= RELEASES_LAUNCHES_LATE_SINCE,
        }
    }
}
