//! The shape of a 2D copy.

use crate::base::{Call, Result};

/// The shape of a [`Stream::copy_2d`](crate::Stream::copy_2d), in elements. Slice the buffers to set where it starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[must_use]
pub struct Copy2d {
    /// The number of rows.
    pub rows: usize,
    /// The elements to copy from each row.
    pub width: usize,
    /// From the start of one row of the source to the start of the next.
    pub source_pitch: usize,
    /// From the start of one row of the destination to the start of the next.
    pub destination_pitch: usize,
}

impl Copy2d {
    /// `rows` rows of `width` elements, with no gaps on either side.
    pub fn new(rows: usize, width: usize) -> Self {
        Self { rows, width, source_pitch: width, destination_pitch: width }
    }

    /// Sets [`source_pitch`](Self#structfield.source_pitch).
    pub fn source_pitch(self, source_pitch: usize) -> Self {
        Self { source_pitch, ..self }
    }

    /// Sets [`destination_pitch`](Self#structfield.destination_pitch).
    pub fn destination_pitch(self, destination_pitch: usize) -> Self {
        Self { destination_pitch, ..self }
    }

    /// The elements from the first that is copied to the last, on one side.
    pub(super) fn extent(&self, call: Call, side: &str, pitch: usize, len: usize) -> Result<usize> {
        let Self { rows, width, .. } = *self;
        if pitch < width {
            return Err(call.bad_argument(format!(
                "the {side} pitch, {pitch}, is less than the width, {width}"
            )));
        }
        let extent = if rows == 0 || width == 0 {
            0
        } else {
            (rows as u128 - 1) * pitch as u128 + width as u128
        };
        usize::try_from(extent).ok().filter(|&extent| extent <= len).ok_or_else(|| {
            call.bad_argument(format!("{rows} rows of {width} at a pitch of {pitch} need {extent} elements, but the {side} has {len}"))
        })
    }
}
