//! Copies and fills.

use std::ffi::{c_int, c_void};

use bytemuck::Pod;
use hip_sys::hipMemcpyKind as Direction;

use crate::base::violation::ViolationKind::{Capture, OutOfBounds, UseAfterFree};
use crate::ffi::Handle;
use crate::hip::device;
use crate::hip::error::{E, INVALID, Outcome, require};
use crate::hip::object::Work;
use crate::hip::state::{Restriction, blocking, state};
use crate::memory::{self, Memory, Mode, Ptr, Region, Scope};

/// One end of a copy.
#[derive(Clone, Copy)]
struct Side {
    address: usize,
    pitch: usize,
    /// Ordinary host memory, of which the runtime knows only the address.
    pageable: bool,
}

#[derive(Clone, Copy)]
struct Transfer {
    to: Side,
    from: Side,
    width: usize,
    height: usize,
}

impl Transfer {
    /// Each end is an address and a pitch. Returns `None` if there is nothing to copy.
    fn new(
        [to, from]: [(usize, usize); 2],
        (width, height): (usize, usize),
        direction: Direction,
    ) -> Outcome<Option<Self>> {
        let (to_device, from_device) = match direction {
            Direction::hipMemcpyHostToHost | Direction::hipMemcpyDefault => (false, false),
            Direction::hipMemcpyHostToDevice => (true, false),
            Direction::hipMemcpyDeviceToHost => (false, true),
            Direction::hipMemcpyDeviceToDevice => (true, true),
            _ => return Err(E::hipErrorInvalidMemcpyDirection),
        };
        if width == 0 || height == 0 {
            return Ok(None);
        }
        let side = |(address, pitch): (usize, usize), on_device: bool| {
            require(address != 0, INVALID)?;
            require(pitch >= width, E::hipErrorInvalidPitchValue)?;
            let extent = pitch.saturating_mul(height - 1).saturating_add(width);
            let pageable = !on_device && memory::find(address).is_none();
            if !pageable {
                Region::find(address, extent, 0, Scope::Copy).ok_or(INVALID)?;
            } else if !memory::is_mapped(address, extent) {
                let detail = format!("{extent} bytes at {address:#x} are not host memory");
                return OutOfBounds.refuse(INVALID, detail);
            }
            Ok(Side { address, pitch, pageable })
        };
        Ok(Some(Self { to: side(to, to_device)?, from: side(from, from_device)?, width, height }))
    }

    fn linear(
        to: *mut c_void,
        from: *const c_void,
        len: usize,
        direction: Direction,
    ) -> Outcome<Option<Self>> {
        Self::new([(to as usize, len), (from as usize, len)], (len, 1), direction)
    }

    /// If one side is host memory, HIP copies on the device that allocated the other side. When that
    /// is not the stream's `own`, it uses that device's null stream.
    fn other_device(&self, own: usize) -> Option<usize> {
        let (from, to) = (memory::find(self.from.address)?, memory::find(self.to.address)?);
        let mut sides = [(&from, &to), (&to, &from)].into_iter();
        let found =
            sides.find(|(side, other)| side.device != own && other.kind.is_shared_with_host());
        found.map(|(side, _)| side.device)
    }

    /// HIP waits for a copy of pageable memory, and for one within a device's host memory.
    fn blocks(&self) -> bool {
        let host_memory_of = |side: Side| {
            memory::find(side.address)
                .filter(|it| it.kind.is_shared_with_host())
                .map(|it| it.device)
        };
        self.to.pageable
            || self.from.pageable
            || host_memory_of(self.from)
                .is_some_and(|device| host_memory_of(self.to) == Some(device))
    }

    /// # Safety
    /// Pageable memory stays valid for the copy until the work has last run.
    unsafe fn work(self) -> Work {
        Work::new(Scope::Copy, move |memory| {
            // SAFETY: promised by the caller.
            (0..self.height).try_for_each(|row| unsafe { self.copy_row(memory, row) });
        })
    }

    /// # Safety
    /// As for [`Self::work`].
    unsafe fn copy_row(&self, memory: &Memory, row: usize) -> Option<()> {
        let locate = |side: Side, mode| {
            let address = side.address + row * side.pitch;
            if !side.pageable {
                let region = memory.access(Ptr::<u8>::from(address), self.width, mode)?;
                Some((region.as_ptr(), Some(region)))
            } else if memory::is_mapped(address, self.width) {
                Some((address as *mut u8, None))
            } else {
                UseAfterFree.report(format!("the host memory at {address:#x} is gone"));
                None
            }
        };
        let (from, _source) = locate(self.from, Mode::Read)?;
        let (to, _target) = locate(self.to, Mode::Write)?;
        // SAFETY: each side is a region that is held, or pageable memory that the caller keeps.
        unsafe { to.copy_from(from, self.width) };
        Some(())
    }

    /// # Safety
    /// As for [`Self::work`].
    unsafe fn enqueue(transfer: Option<Self>, stream: Handle) -> Outcome {
        blocking::wait_to_launch(stream);
        let mut state = state();
        let capturing = state.stream(stream)?.capture.is_some();
        let Some(transfer) = transfer else { return Ok(()) };
        // SAFETY: promised by the caller.
        let work = unsafe { transfer.work() };
        match transfer.other_device(state.stream(stream)?.device).filter(|_| !capturing) {
            None => state.submit(stream, &work)?,
            Some(device) => {
                let (before, null) =
                    (state.stream_for_work(stream)?.end(), state.null_stream(device));
                let null = state.stream(null)?;
                null.wait_for(&before);
                null.run(&work);
                let after = null.end();
                state.stream(stream)?.wait_for(&after);
            }
        }
        if !capturing && transfer.blocks() {
            let end = state.stream(stream)?.end();
            drop(state);
            end.synchronize();
        }
        Ok(())
    }
}

/// # Safety
/// Pageable memory is valid for the copy: now, or on every replay if the copy is captured.
pub(super) unsafe fn copy_async(
    to: *mut c_void,
    from: *const c_void,
    len: usize,
    direction: Direction,
    stream: Handle,
) -> Outcome {
    // SAFETY: promised by the caller.
    unsafe { Transfer::enqueue(Transfer::linear(to, from, len, direction)?, stream) }
}

/// # Safety
/// As for [`copy_async`].
#[expect(clippy::too_many_arguments, reason = "the C signature")]
pub(super) unsafe fn copy_2d_async(
    to: *mut c_void,
    to_pitch: usize,
    from: *const c_void,
    from_pitch: usize,
    width: usize,
    height: usize,
    direction: Direction,
    stream: Handle,
) -> Outcome {
    let ends = [(to as usize, to_pitch), (from as usize, from_pitch)];
    // SAFETY: promised by the caller.
    unsafe { Transfer::enqueue(Transfer::new(ends, (width, height), direction)?, stream) }
}

/// # Safety
/// Pageable memory is valid for the copy.
pub(super) unsafe fn copy(
    to: *mut c_void,
    from: *const c_void,
    len: usize,
    direction: Direction,
) -> Outcome {
    state().restrict(Restriction::SynchronousCopy)?;
    // SAFETY: promised by the caller.
    unsafe { copy_async(to, from, len, direction, Handle::NULL) }?;
    // A copy within the device returns before it has run.
    if direction != Direction::hipMemcpyDeviceToDevice {
        let end = state().stream(Handle::NULL)?.end();
        end.synchronize();
    }
    Ok(())
}

pub(super) fn copy_peer_async(
    to: *mut c_void,
    to_device: c_int,
    from: *const c_void,
    from_device: c_int,
    len: usize,
    stream: Handle,
) -> Outcome {
    device::check(to_device).and(device::check(from_device))?;
    let transfer = Transfer::linear(to, from, len, Direction::hipMemcpyDeviceToDevice)?;
    let mut state = state();
    let stream = state.stream_for_work(stream)?;
    if stream.capture.is_some() {
        Capture.report("a peer copy on a capturing stream runs at once, unrecorded");
    }
    // SAFETY: a copy between devices has no pageable side.
    transfer.inspect(|transfer| stream.run(&unsafe { transfer.work() }));
    Ok(())
}

pub(super) fn fill_async<T: Pod + Send + Sync>(
    to: Handle,
    value: T,
    len: usize,
    stream: Handle,
) -> Outcome {
    blocking::wait_to_launch(stream);
    let mut state = state();
    let device = state.stream(stream)?.device;
    if len == 0 {
        return Ok(());
    }
    require(to != Handle::NULL && to.0.is_multiple_of(size_of::<T>()), INVALID)?;
    let bytes = len.saturating_mul(size_of::<T>());
    Region::find(to.0, bytes, device, Scope::Kernel).ok_or(INVALID)?;
    let fill = move |memory: &Memory| {
        if let Some(region) = memory.access(Ptr::<T>::from(to.0), len, Mode::Write) {
            let start = region.as_ptr();
            // Doubling the filled part leaves the work to memcpy, even in a debug build.
            let mut filled = size_of::<T>();
            // SAFETY: the region is aligned and holds `len` elements, at least one.
            unsafe { start.cast::<T>().write(value) };
            while filled < bytes {
                let step = filled.min(bytes - filled).min(1 << 20);
                // SAFETY: `filled + step` is at most `bytes`, the length of the region.
                unsafe { start.add(filled).copy_from(start, step) };
                filled += step;
            }
        }
    };
    state.submit(stream, &Work::new(Scope::Kernel, fill))
}

pub(super) fn fill(to: Handle, value: c_int, len: usize) -> Outcome {
    state().restrict(Restriction::SynchronousCopy)?;
    fill_async(to, value as u8, len, Handle::NULL)
}
