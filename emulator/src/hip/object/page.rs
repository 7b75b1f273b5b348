//! Physical memory for a reserved range.

use crate::memory;

/// It counts as used on its device while it exists.
pub(crate) struct PhysicalPage {
    pub(crate) device: usize,
    pub(crate) size: usize,
}

impl PhysicalPage {
    /// `None` if the device has no room.
    pub(crate) fn new(device: usize, size: usize) -> Option<Self> {
        memory::charge(device, size).then(|| Self { device, size })
    }
}

impl Drop for PhysicalPage {
    fn drop(&mut self) {
        memory::refund(self.device, self.size);
    }
}
