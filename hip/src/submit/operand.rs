//! The one type through which work names the memory that it uses.

use std::sync::Arc;

use crate::device::Device;
use crate::memory::Allocation;

/// Memory of any kind that work can use. Copies, kernels and libraries declare it to a submission,
/// which keeps it alive and orders its uses. Only the [`Allocation`] knows which kind it is.
#[derive(Clone, Copy)]
#[allow(missing_debug_implementations, reason = "it is public only for sealed traits")]
pub struct Operand<'a> {
    pub(crate) allocation: &'a Arc<Allocation>,
    /// The device that holds the memory. `None` for host memory, which every device can reach.
    pub(crate) device: Option<&'a Device>,
}

impl Operand<'_> {
    /// The device that allocated it, which for a view of host memory may not be `device`.
    pub(crate) fn home(&self) -> Option<usize> {
        self.allocation.guarded().map(|memory| memory.home).or(self.device.map(Device::ordinal))
    }
}

/// Which devices' memory a piece of work may use.
#[derive(Clone, Copy)]
pub(crate) enum Reach {
    OwnDevice,
    /// The own device, for an address that is lent to foreign code.
    Lent,
    /// For a kernel.
    EnabledPeers,
    AnyDevice,
}
