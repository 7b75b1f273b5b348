//! Checked access to memory, for work that runs on a stream.

use std::marker::PhantomData;
use std::sync::Arc;
use std::{fmt, panic};

use bytemuck::{Pod, Zeroable};

use super::allocation::{self, Allocation, Kind};
use super::history::Mode;
use crate::base::clock::Order;
use crate::base::context;
use crate::base::sync::lock;
use crate::base::violation::ViolationKind;

/// The device address of a `T`: the type of a kernel's pointer parameter.
#[repr(transparent)]
pub struct Ptr<T>(usize, PhantomData<fn() -> T>);

impl<T> Ptr<T> {
    /// The address as a number.
    pub fn address(self) -> usize {
        self.0
    }

    /// The address `count` elements further on.
    #[must_use]
    pub fn offset(self, count: usize) -> Self {
        Self::from(self.0.wrapping_add(count.wrapping_mul(size_of::<T>())))
    }

    /// The same address with another element type.
    pub fn cast<U>(self) -> Ptr<U> {
        Ptr::from(self.0)
    }
}

impl<T> From<usize> for Ptr<T> {
    fn from(address: usize) -> Self {
        Self(address, PhantomData)
    }
}

impl<T> From<*mut T> for Ptr<T> {
    fn from(pointer: *mut T) -> Self {
        Self::from(pointer as usize)
    }
}

impl<T> From<*const T> for Ptr<T> {
    fn from(pointer: *const T) -> Self {
        Self::from(pointer as usize)
    }
}

impl<T> Clone for Ptr<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Ptr<T> {}

impl<T> fmt::Debug for Ptr<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x}", self.0)
    }
}

// SAFETY: a transparent wrapper of `usize`, for which zero is valid.
unsafe impl<T> Zeroable for Ptr<T> {}
// SAFETY: a transparent wrapper of `usize`: no padding, and every bit pattern is valid.
unsafe impl<T: 'static> Pod for Ptr<T> {}

/// The memory that a piece of work may touch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    /// The memory of its device and of enabled peers. Work from safe code gets no more, since
    /// pinned memory may be behind a Rust reference.
    Device,
    /// Pinned memory as well.
    Kernel,
    /// Every allocation.
    Copy,
}

/// Bytes inside an allocation that was live when they were looked up.
pub(crate) struct Region {
    allocation: Arc<Allocation>,
    offset: usize,
    len: usize,
}

impl Region {
    /// Records a violation and returns `None` if work on `device` must not touch these bytes.
    pub(crate) fn find(address: usize, len: usize, device: usize, scope: Scope) -> Option<Self> {
        let refuse = |kind: ViolationKind, problem: &str| {
            kind.report(format!("{len} bytes at {address:#x} {problem}"));
            None
        };
        let Some(allocation) = allocation::find(address) else {
            return refuse(ViolationKind::OutOfBounds, "are not device or pinned memory");
        };
        let (offset, size, owner) =
            (address - allocation.address(), allocation.size, allocation.device);
        let pinned = allocation.kind.is_shared_with_host();
        if !allocation.is_live() {
            refuse(ViolationKind::UseAfterFree, "have been freed")
        } else if offset.saturating_add(len) > size {
            refuse(ViolationKind::OutOfBounds, &format!("start at byte {offset} of only {size}"))
        } else if pinned && scope == Scope::Device {
            refuse(ViolationKind::OutOfBounds, "are pinned memory, not device memory")
        } else if allocation.kind == Kind::Virtual {
            let has_access = lock(&allocation.pages).covering(offset..offset + len).map(|pages| {
                pages.iter().all(|(_, page)| {
                    page.users.contains(&if scope == Scope::Copy { owner } else { device })
                })
            });
            match has_access {
                None => refuse(ViolationKind::UseAfterFree, "are reserved, but not all mapped"),
                Some(false) => {
                    refuse(ViolationKind::WrongDevice, "are mapped without access for this work")
                }
                Some(true) => Some(Self { allocation, offset, len }),
            }
        } else if !pinned && scope != Scope::Copy && !allocation::has_access(device, owner) {
            let problem = format!("are on device {owner}, to which device {device} has no access");
            refuse(ViolationKind::WrongDevice, &problem)
        } else {
            Some(Self { allocation, offset, len })
        }
    }

    /// The pointer is valid for the region's length while the region lives, even if the memory is
    /// freed meanwhile. For registered memory, that rests on the promise of whoever registered it.
    pub(crate) fn as_ptr(&self) -> *mut u8 {
        (self.allocation.storage() + self.offset) as *mut u8
    }
}

/// Device memory, as a kernel or foreign work sees it.
///
/// Each access is checked. One that is out of bounds, misaligned, to freed memory or to another
/// device's is recorded as a [`Violation`](crate::Violation) and ends the closure, by unwinding.
/// A race with another stream is recorded and goes ahead. Every access has a fixed cost, so move
/// whole slices.
#[derive(Debug)]
pub struct Memory {
    pub(crate) device: usize,
    pub(crate) scope: Scope,
    pub(crate) order: Order,
}

/// The panic payload that ends a closure whose violation is already recorded.
struct Faulted;

impl Memory {
    /// The device that the work runs on.
    pub fn device(&self) -> usize {
        self.device
    }

    /// Reads `len` elements.
    pub fn read<T: Pod>(&self, from: Ptr<T>, len: usize) -> Vec<T> {
        self.try_read(from, len).unwrap_or_else(|| Self::fault())
    }

    /// Writes all of `values`.
    pub fn write<T: Pod>(&self, to: Ptr<T>, values: &[T]) {
        self.try_write(to, values).unwrap_or_else(|| Self::fault());
    }

    /// Reads `len` elements, lets `change` edit them, and writes them back.
    pub fn update<T: Pod>(&self, at: Ptr<T>, len: usize, change: impl FnOnce(&mut [T])) {
        let mut values = self.read(at, len);
        change(&mut values);
        self.write(at, &values);
    }

    pub(crate) fn try_read<T: Pod>(&self, from: Ptr<T>, len: usize) -> Option<Vec<T>> {
        if len == 0 {
            return Some(Vec::new());
        }
        let region = self.access(from, len, Mode::Read)?;
        let mut values = Vec::<T>::with_capacity(len);
        // SAFETY: the region holds `len` elements, the vector has room for them, and any bytes
        // make a `Pod`.
        unsafe {
            region.as_ptr().copy_to_nonoverlapping(values.as_mut_ptr().cast(), region.len);
            values.set_len(len);
        }
        Some(values)
    }

    pub(crate) fn try_write<T: Pod>(&self, to: Ptr<T>, values: &[T]) -> Option<()> {
        if !values.is_empty() {
            let region = self.access(to, values.len(), Mode::Write)?;
            // SAFETY: the region is as long as `values`.
            unsafe { region.as_ptr().copy_from(values.as_ptr().cast(), region.len) };
        }
        Some(())
    }

    /// Checks an access of `len` elements and enters it in the allocation's history.
    pub(crate) fn access<T>(&self, at: Ptr<T>, len: usize, mode: Mode) -> Option<Region> {
        if !at.0.is_multiple_of(align_of::<T>()) {
            let alignment = align_of::<T>();
            ViolationKind::OutOfBounds.report(format!("{at:?} is not aligned to {alignment}"));
            return None;
        }
        let len = len.saturating_mul(size_of::<T>());
        let region = Region::find(at.0, len, self.device, self.scope)?;
        let bytes = region.offset..region.offset + len;
        let race =
            lock(&region.allocation.history).access(bytes, mode, context::function(), &self.order);
        if let Some(other) = race {
            ViolationKind::Race.report(format!(
                "{mode:?} of {len} bytes at {at:?} is not ordered after a {:?} by {} on another stream",
                other.mode, other.function
            ));
        }
        Some(region)
    }

    pub(crate) fn fault() -> ! {
        panic::resume_unwind(Box::new(Faulted))
    }

    /// Runs a user's closure, and records a violation if it panics.
    pub(crate) fn catch_panic(name: &str, closure: impl FnOnce()) {
        let Err(payload) = panic::catch_unwind(panic::AssertUnwindSafe(closure)) else { return };
        if !payload.is::<Faulted>() {
            let text = payload.downcast_ref::<String>().map(String::as_str);
            let message = text.or_else(|| payload.downcast_ref().copied()).unwrap_or("no message");
            ViolationKind::Panic.report(format!("{name} panicked: {message}"));
        }
    }
}
