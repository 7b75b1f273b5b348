//! Creating, recording, timing and waiting for events.

use std::ffi::c_uint;
use std::sync::Arc;

use hip_sys::hipIpcEventHandle_t;

use crate::base::violation::ViolationKind::{Capture, WrongDevice};
use crate::ffi::{Handle, Out};
use crate::hip::device;
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::object::{Event, EventPoint, RecordedEvent, SharedEvent, StreamPoint};
use crate::hip::state::{Restriction, blocking, state};
use crate::memory::FileLocation;

const DISABLE_TIMING: c_uint = 0x2;
const INTERPROCESS: c_uint = 0x4;
/// Starts an IPC handle, and carries the version of its format.
const IPC_MAGIC: u64 = u64::from_le_bytes(*b"hipevt01");
/// Blocking sync, no timing, interprocess, and the three choices of memory fence.
const KNOWN_FLAGS: c_uint = 0x7 | 0xE000_0000;

pub(super) fn create(out: Out<Handle>, flags: c_uint) -> Outcome {
    let out = out.required(INVALID)?;
    require(flags & !KNOWN_FLAGS == 0, INVALID)?;
    let (device, timed) = (device::current()?, flags & DISABLE_TIMING == 0);
    let is_shared = flags & INTERPROCESS != 0;
    require(!(is_shared && timed), INVALID)?;
    let shared = is_shared.then(|| SharedEvent::new().map(Arc::new));
    let shared = shared.transpose().map_err(|_| E::hipErrorOutOfMemory)?;
    out.set(state().events.add(Event { device, timed, record: None, shared }));
    Ok(())
}

/// As on HIP, destroying an event between processes waits for it and for the device.
pub(super) fn destroy(event: Handle) -> Outcome {
    let event = state().events.remove(event)?;
    if let Some(shared) = event.shared {
        shared.wait(shared.latest());
        blocking::wait_before_free(event.device);
    }
    Ok(())
}

pub(super) fn ipc_export(out: Out<hipIpcEventHandle_t>, event: Handle) -> Outcome {
    let shared = state().events.get(event)?.shared.clone().ok_or(INVALID)?;
    let FileLocation { process, descriptor, offset } = shared.location();
    let words = [IPC_MAGIC, process.into(), descriptor as u64, offset, 0, 0, 0, 0];
    store(out, hipIpcEventHandle_t { reserved: bytemuck::cast(words) })
}

pub(super) fn ipc_open(out: Out<Handle>, handle: hipIpcEventHandle_t) -> Outcome {
    let (out, device) = (out.required(INVALID)?, device::current()?);
    let [magic, process, descriptor, offset, ..]: [u64; 8] = bytemuck::cast(handle.reserved);
    require(magic == IPC_MAGIC, INVALID)?;
    let location = FileLocation { process: process as u32, descriptor: descriptor as i32, offset };
    require(location.process != std::process::id(), E::hipErrorInvalidContext)?;
    let shared = Some(Arc::new(SharedEvent::open(location).map_err(|_| INVALID)?));
    out.set(state().events.add(Event { device, timed: false, record: None, shared }));
    Ok(())
}

/// The latest record of an event that only other processes have recorded.
fn foreign_record(event: Handle) -> Outcome<Option<(Arc<SharedEvent>, u64)>> {
    let mut state = state();
    let event = state.events.get(event)?;
    let shared = event.shared.as_ref().filter(|_| event.record.is_none());
    Ok(shared.map(|shared| (shared.clone(), shared.latest())))
}

pub(super) fn record(event: Handle, stream: Handle) -> Outcome {
    let mut state = state();
    let &mut Event { device, timed, .. } = state.events.get(event)?;
    let other = state.stream(stream)?.device;
    if other != device {
        let detail = format!("an event of device {device} on a stream of device {other}");
        return WrongDevice.refuse(E::hipErrorInvalidHandle, detail);
    }
    let record = state.record_event(stream, timed)?;
    let is_eager = matches!(record.point, EventPoint::Eager(_));
    let event = state.events.get(event)?;
    event.record = Some(record);
    if let Some(shared) = event.shared.clone().filter(|_| is_eager) {
        let number = shared.record();
        state.stream(stream)?.queue.push(move || shared.fire(number));
    }
    Ok(())
}

pub(super) fn stream_wait(stream: Handle, event: Handle, flags: c_uint) -> Outcome {
    require(flags == 0, INVALID)?;
    let foreign = foreign_record(event)?;
    let mut state = state();
    if let Some((shared, number)) = foreign {
        if state.stream(stream)?.capture.is_some() {
            let why = "a capturing stream waited for another process";
            return state.invalidate(stream, E::hipErrorStreamCaptureIsolation, why);
        }
        return state.stream(stream).map(|stream| stream.queue.push(move || shared.wait(number)));
    }
    match state.events.get(event)?.record.clone() {
        Some(record) => state.wait_for_event(stream, &record),
        None => state.stream(stream).map(drop),
    }
}

/// What the host would wait for; `None` if the event was never recorded.
fn point_for_host(event: Handle) -> Outcome<Option<StreamPoint>> {
    let mut state = state();
    let Some(record) = state.events.get(event)?.record.clone() else { return Ok(None) };
    let captured = E::hipErrorCapturedEvent;
    if state.is_capturing_now(record.stream) {
        return state.invalidate(record.stream, captured, "the event's stream is capturing");
    }
    match record.point {
        EventPoint::Captured(_) => Capture.refuse(captured, "the event was recorded in a capture"),
        EventPoint::Eager(point) => state.restrict(Restriction::HostWait).map(|()| Some(point)),
    }
}

pub(super) fn query(event: Handle) -> Outcome {
    if let Some((shared, number)) = foreign_record(event)? {
        state().restrict(Restriction::HostWait)?;
        return require(shared.has_fired(number), E::hipErrorNotReady);
    }
    point_for_host(event)?.map_or(Ok(()), |point| point.query())
}

pub(super) fn synchronize(event: Handle) -> Outcome {
    if let Some((shared, number)) = foreign_record(event)? {
        state().restrict(Restriction::HostWait)?;
        shared.wait(number);
    }
    point_for_host(event)?.inspect(StreamPoint::synchronize);
    Ok(())
}

pub(super) fn elapsed_time(out: Out<f32>, start: Handle, stop: Handle) -> Outcome {
    let mut state = state();
    let same_device = state.events.get(start)?.device == state.events.get(stop)?.device;
    require(same_device, E::hipErrorInvalidHandle)?;
    let mut time_of = |event| match &state.events.get(event)?.record {
        Some(RecordedEvent { point: EventPoint::Eager(point), time: Some(time), .. }) => {
            point.query().and_then(|()| time.get().copied().ok_or(E::hipErrorNotReady))
        }
        _ => Err(E::hipErrorInvalidHandle),
    };
    let (start, stop) = (time_of(start)?, time_of(stop)?);
    // One of the two differences saturates to zero.
    store(out, ((stop - start).as_secs_f32() - (start - stop).as_secs_f32()) * 1000.0)
}
