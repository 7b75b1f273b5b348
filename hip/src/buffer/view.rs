//! Checked size arithmetic for buffers and their views.

use std::fmt;
use std::ops::{Bound, Range, RangeBounds};

use crate::base::{Call, Error, Result};

/// The size of `len` elements, if it is one that memory can have.
#[inline]
pub(crate) fn byte_size(call: Call, len: usize, element_size: usize) -> Result<usize> {
    match len.checked_mul(element_size) {
        Some(bytes) if element_size > 0 && isize::try_from(bytes).is_ok() => Ok(bytes),
        _ if element_size == 0 => Err(call.bad_argument("the element type has no size")),
        _ => Err(call.bad_argument(format_args!(
            "the size of {len} elements of {element_size} bytes overflows"
        ))),
    }
}

/// Fails if `T` needs more alignment than this `kind` of memory has.
pub(super) fn check_alignment<T>(call: Call, kind: &str, alignment: usize) -> Result<()> {
    let needed = align_of::<T>();
    if needed > alignment {
        return Err(call
            .bad_argument(format!("{kind} memory is aligned to {alignment} bytes, not {needed}")));
    }
    Ok(())
}

#[inline]
pub(crate) fn resolve_range(
    call: &str,
    range: impl RangeBounds<usize>,
    len: usize,
) -> Result<Range<usize>> {
    // Wide enough that an inclusive bound cannot overflow.
    let start = match range.start_bound() {
        Bound::Included(&start) => start as u128,
        Bound::Excluded(&before) => before as u128 + 1,
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last as u128 + 1,
        Bound::Excluded(&end) => end as u128,
        Bound::Unbounded => len as u128,
    };
    if start > end || end > len as u128 {
        return Err(Error::invalid_argument(format!(
            "{call}: the range {start}..{end} does not fit in {len} elements"
        )));
    }
    Ok(start as usize..end as usize)
}

/// How many elements of another type these bytes make.
pub(super) fn recount(
    address: usize,
    bytes: usize,
    size: usize,
    alignment: usize,
    name: &dyn fmt::Display,
) -> Result<usize> {
    let problem = if size == 0 {
        "it has no size".to_owned()
    } else if !bytes.is_multiple_of(size) {
        format!("{bytes} bytes are not a multiple of its size, {size}")
    } else if !address.is_multiple_of(alignment) {
        format!("the address {address:#x} is not a multiple of its alignment, {alignment}")
    } else {
        return Ok(bytes / size);
    };
    Err(Error::invalid_argument(format!("cannot view the buffer as {name}: {problem}")))
}
