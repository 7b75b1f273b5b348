//! Managed memory. No page ever moves here, so prefetches and advice are only remembered.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::Range;
use std::sync::Arc;

use hip_sys::compat::hipCpuDeviceId;
use hip_sys::{hipMemRangeAttribute as Attribute, hipMemoryAdvise as Advice};

use super::allocate::{allocate, containing};
use crate::base::machine::machine;
use crate::base::sync::lock;
use crate::base::violation::ViolationKind::Capture;
use crate::ffi::{Handle, Out};
use crate::hip::device;
use crate::hip::error::{INVALID, Outcome, require};
use crate::hip::object::Work;
use crate::hip::state::{blocking, state};
use crate::memory::{Allocation, Hint, Kind, Memory, Region, Scope};

/// `hipInvalidDeviceId`.
const NOWHERE: c_int = -2;

pub(super) fn malloc(out: Out<Handle>, size: usize, flags: c_uint) -> Outcome {
    let is_known = matches!(flags, hip_sys::hipMemAttachGlobal | hip_sys::hipMemAttachHost);
    require(size > 0 && is_known, INVALID)?;
    allocate(Kind::Managed, out, size)
}

/// The allocation, and the bytes of it that are meant.
fn find(start: Handle, len: usize) -> Outcome<(Arc<Allocation>, Range<usize>)> {
    let allocation = containing(start)?;
    let offset = start.0 - allocation.address();
    require(
        allocation.kind == Kind::Managed && (1..=allocation.size - offset).contains(&len),
        INVALID,
    )?;
    Ok((allocation, offset..offset + len))
}

fn check_location(location: c_int) -> Outcome<c_int> {
    if location == hipCpuDeviceId {
        Ok(location)
    } else {
        device::check(location).map(|_| location)
    }
}

pub(super) fn prefetch(start: Handle, len: usize, to: c_int, stream: Handle) -> Outcome {
    let ((allocation, bytes), to) = (find(start, len)?, check_location(to)?);
    blocking::wait_to_launch(stream);
    let mut state = state();
    let stream = state.stream_for_work(stream)?;
    if stream.capture.is_some() {
        Capture.report("a prefetch on a capturing stream runs at once, unrecorded");
    }
    stream.run(&Work::new(Scope::Copy, move |memory: &Memory| {
        // It races with nothing, but the memory must still be there.
        if Region::find(start.0, len, memory.device(), Scope::Copy).is_some() {
            lock(&allocation.advice).set(Hint::LastPrefetch, bytes.clone(), to);
        }
    }));
    // As on HIP.
    let end = stream.end();
    drop(state);
    end.position.wait();
    Ok(())
}

pub(super) fn advise(start: Handle, len: usize, advice: Advice, location: c_int) -> Outcome {
    let (allocation, bytes) = find(start, len)?;
    let (hint, value) = match advice {
        Advice::hipMemAdviseSetReadMostly => (Hint::ReadMostly, 1),
        Advice::hipMemAdviseUnsetReadMostly => (Hint::ReadMostly, 0),
        Advice::hipMemAdviseSetPreferredLocation => {
            (Hint::PreferredLocation, check_location(location)?)
        }
        Advice::hipMemAdviseUnsetPreferredLocation => (Hint::PreferredLocation, NOWHERE),
        Advice::hipMemAdviseSetAccessedBy => (Hint::AccessedBy(check_location(location)?), 1),
        Advice::hipMemAdviseUnsetAccessedBy => (Hint::AccessedBy(check_location(location)?), 0),
        _ => return Err(INVALID),
    };
    lock(&allocation.advice).set(hint, bytes, value);
    Ok(())
}

/// # Safety
/// `out` is null, or has room for `size` bytes.
pub(super) unsafe fn range_attribute(
    out: *mut c_void,
    size: usize,
    attribute: Attribute,
    start: Handle,
    len: usize,
) -> Outcome {
    let ((allocation, bytes), count) = (find(start, len)?, size / size_of::<c_int>());
    require(!out.is_null() && count > 0 && size.is_multiple_of(size_of::<c_int>()), INVALID)?;
    let get = |hint| lock(&allocation.advice).get(hint, &bytes);
    let values: Vec<c_int> = match attribute {
        Attribute::hipMemRangeAttributeReadMostly => vec![get(Hint::ReadMostly).unwrap_or(0)],
        Attribute::hipMemRangeAttributePreferredLocation => {
            get(Hint::PreferredLocation).into_iter().collect()
        }
        Attribute::hipMemRangeAttributeLastPrefetchLocation => {
            get(Hint::LastPrefetch).into_iter().collect()
        }
        Attribute::hipMemRangeAttributeAccessedBy => (hipCpuDeviceId..machine().devices as c_int)
            .filter(|&user| get(Hint::AccessedBy(user)) == Some(1))
            .collect(),
        _ => return Err(INVALID),
    };
    for index in 0..count {
        let value = values.get(index).copied().unwrap_or(NOWHERE);
        // SAFETY: the caller gave room for that many.
        unsafe { out.cast::<c_int>().add(index).write_unaligned(value) };
    }
    Ok(())
}
