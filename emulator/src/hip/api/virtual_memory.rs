//! Reserved addresses, and the physical memory that is mapped into them.
//!
//! The contents belong to the address here. So physical memory is mapped whole and at one place, and
//! loses its contents when it is unmapped.

use std::collections::BTreeSet;
use std::ffi::c_ulonglong;
use std::ops::Range;
use std::slice;
use std::sync::Arc;

use hip_sys::{
    hipMemAccessDesc, hipMemAccessFlags, hipMemAllocationGranularity_flags, hipMemAllocationProp,
    hipMemAllocationType, hipMemLocation, hipMemLocationType,
};

use super::allocate::containing;
use crate::base::fault::{self, Effect};
use crate::base::sync::lock;
use crate::base::violation::ViolationKind::{DoubleFree, OutOfBounds, UseAfterFree};
use crate::ffi::{Handle, Out};
use crate::hip::device;
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::object::PhysicalPage;
use crate::hip::state::state;
use crate::memory::{self, Allocation, GRANULE, Kind, MappedPage, Mapping};

/// The most addresses in one range. The process has only so many.
const LARGEST_RANGE: usize = 1 << 42;

fn device_at(location: hipMemLocation) -> Outcome<usize> {
    require(location.type_ == hipMemLocationType::hipMemLocationTypeDevice, INVALID)?;
    device::check(location.id)
}

/// # Safety
/// `properties` is null or readable.
unsafe fn device_of(properties: *const hipMemAllocationProp) -> Outcome<usize> {
    // SAFETY: promised by the caller.
    let properties = unsafe { properties.as_ref() }.ok_or(INVALID)?;
    require(properties.type_ == hipMemAllocationType::hipMemAllocationTypePinned, INVALID)?;
    device_at(properties.location)
}

fn check_size(size: usize) -> Outcome {
    require(size > 0 && size.is_multiple_of(GRANULE), INVALID)
}

/// The reservation, and the bytes of it that are meant.
fn find(start: Handle, size: usize) -> Outcome<(Arc<Allocation>, Range<usize>)> {
    let range = containing(start)?;
    let offset = start.0 - range.address();
    check_size(size)?;
    require(range.kind == Kind::Virtual && offset.is_multiple_of(GRANULE), INVALID)?;
    if size > range.size - offset {
        return OutOfBounds
            .refuse(INVALID, format!("{size} bytes at {:#x} are not all reserved", start.0));
    }
    Ok((range, offset..offset + size))
}

/// # Safety
/// `properties` is null or readable.
pub(super) unsafe fn granularity(
    out: Out<usize>,
    properties: *const hipMemAllocationProp,
    _which: hipMemAllocationGranularity_flags,
) -> Outcome {
    // SAFETY: promised by the caller.
    unsafe { device_of(properties) }?;
    store(out, GRANULE)
}

/// The range is aligned only to the host's pages, whatever is asked.
pub(super) fn reserve(
    out: Out<Handle>,
    size: usize,
    alignment: usize,
    _hint: Handle,
    flags: c_ulonglong,
) -> Outcome {
    let (out, device) = (out.required(INVALID)?, device::current()?);
    check_size(size)?;
    require(flags == 0 && (alignment == 0 || alignment.is_power_of_two()), INVALID)?;
    require(size <= LARGEST_RANGE, E::hipErrorOutOfMemory)?;
    let mapping = Mapping::new(size).map_err(|_| E::hipErrorOutOfMemory)?;
    out.set(Handle(memory::register(Kind::Virtual, device, size, mapping)));
    Ok(())
}

pub(super) fn free_addresses(start: Handle, size: usize) -> Outcome {
    let (range, bytes) = find(start, size)?;
    require(bytes == (0..range.size), INVALID)?;
    if !lock(&range.pages).0.is_empty() {
        return UseAfterFree
            .refuse(INVALID, format!("the range at {:#x} is still mapped", start.0));
    }
    range.free();
    Ok(())
}

/// # Safety
/// `properties` is null or readable.
pub(super) unsafe fn create(
    out: Out<Handle>,
    size: usize,
    properties: *const hipMemAllocationProp,
    flags: c_ulonglong,
) -> Outcome {
    // SAFETY: promised by the caller.
    let (out, device) = (out.required(INVALID)?, unsafe { device_of(properties) }?);
    check_size(size).and(require(flags == 0, INVALID))?;
    require(fault::trigger(Effect::OutOfMemory, "", None).is_none(), E::hipErrorOutOfMemory)?;
    let page = PhysicalPage::new(device, size).ok_or(E::hipErrorOutOfMemory)?;
    out.set(state().physical_pages.add(Arc::new(page)));
    Ok(())
}

pub(super) fn release(page: Handle) -> Outcome {
    state().physical_pages.remove(page).map(drop)
}

pub(super) fn map(
    start: Handle,
    size: usize,
    offset: usize,
    page: Handle,
    flags: c_ulonglong,
) -> Outcome {
    let (range, bytes) = find(start, size)?;
    let memory = state().physical_pages.get(page)?.clone();
    require(offset == 0 && flags == 0 && size == memory.size, INVALID)?;
    require(
        Arc::strong_count(&memory) == 2 && memory.device == range.device,
        E::hipErrorNotSupported,
    )?;
    let mut pages = lock(&range.pages);
    if !pages.is_free(bytes.clone()) {
        return OutOfBounds.refuse(INVALID, format!("{:#x} is mapped already", start.0));
    }
    pages.0.insert(bytes.start, MappedPage { end: bytes.end, users: BTreeSet::new(), memory });
    Ok(())
}

/// The starts of the mapped pages that make up exactly these bytes.
fn whole_pages(range: &Allocation, bytes: &Range<usize>) -> Option<Vec<usize>> {
    let table = lock(&range.pages);
    let pages = table.covering(bytes.clone())?;
    let is_exact = pages.first()?.0 == bytes.start && pages.last()?.1.end == bytes.end;
    is_exact.then(|| pages.iter().map(|&(start, _)| start).collect())
}

/// It does not wait for the work that uses the pages, and neither need the real libraries.
pub(super) fn unmap(start: Handle, size: usize) -> Outcome {
    let (range, bytes) = find(start, size)?;
    let Some(starts) = whole_pages(&range, &bytes) else {
        return DoubleFree
            .refuse(INVALID, format!("{size} bytes at {:#x} are not whole mapped pages", start.0));
    };
    let _pages: Vec<_> = starts.iter().map(|start| lock(&range.pages).0.remove(start)).collect();
    range.unmap(bytes);
    Ok(())
}

/// # Safety
/// `grants` is null, or has `count` elements.
pub(super) unsafe fn set_access(
    start: Handle,
    size: usize,
    grants: *const hipMemAccessDesc,
    count: usize,
) -> Outcome {
    let (range, bytes) = find(start, size)?;
    require(!grants.is_null() && count > 0, INVALID)?;
    let starts = whole_pages(&range, &bytes).ok_or(INVALID)?;
    // SAFETY: promised by the caller.
    for grant in unsafe { slice::from_raw_parts(grants, count) } {
        let user = device_at(grant.location)?;
        require(
            grant.flags == hipMemAccessFlags::hipMemAccessFlagsProtReadWrite,
            E::hipErrorNotSupported,
        )?;
        let mut table = lock(&range.pages);
        for start in &starts {
            table.0.entry(*start).and_modify(|page| page.users.extend([user]));
        }
    }
    Ok(())
}
