//! Creating, destroying and waiting for streams, and host functions.

use std::ffi::{c_int, c_uint, c_void};

use hip_sys::hipHostFn_t;

use crate::base::clock;
use crate::ffi::{Handle, Out};
use crate::hip::device::{self, PRIORITIES};
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::object::{NON_BLOCKING, Stream, StreamPoint, Work, quirks};
use crate::hip::state::{self, Restriction, state};
use crate::memory::{Memory, Scope};

pub(super) fn synchronize_device() -> Outcome {
    let device = device::current()?;
    state().restrict(Restriction::DeviceWait)?;
    let ends = state().ends(|stream| stream.device == device);
    ends.iter().for_each(StreamPoint::synchronize);
    Ok(())
}

pub(super) fn create_with_priority(out: Out<Handle>, flags: c_uint, priority: c_int) -> Outcome {
    let out = out.required(INVALID)?;
    require(flags <= NON_BLOCKING, INVALID)?;
    let stream = Stream::new(device::current()?, flags, priority.clamp(PRIORITIES.0, PRIORITIES.1));
    out.set(state().streams.add(stream));
    Ok(())
}

pub(super) fn create(out: Out<Handle>, flags: c_uint) -> Outcome {
    create_with_priority(out, flags, 0)
}

pub(super) fn destroy(handle: Handle) -> Outcome {
    let mut state = state();
    require(state.resolve(handle)? == handle, E::hipErrorInvalidHandle)?;
    let _abandoned = state.abandon_capture_of(handle);
    let end = state.streams.live.get(&handle).map(Stream::end);
    drop(state);
    // The stream stays listed while it drains, since freeing memory must still wait for it.
    end.inspect(StreamPoint::synchronize);
    let stream = state::state().streams.remove(handle)?;
    stream.end().synchronize();
    clock::close_timelines(&stream.timelines);
    Ok(())
}

fn end_for_host(stream: Handle) -> Outcome<StreamPoint> {
    let mut state = state();
    if state.stream(stream)?.capture.is_some() {
        let status = E::hipErrorStreamCaptureUnsupported;
        return state.invalidate(stream, status, "the stream is capturing");
    }
    state.restrict(Restriction::HostWait)?;
    Ok(state.stream_for_work(stream)?.end())
}

pub(super) fn query(stream: Handle) -> Outcome {
    end_for_host(stream)?.query()
}

pub(super) fn synchronize(stream: Handle) -> Outcome {
    end_for_host(stream).map(|end| end.synchronize())
}

pub(super) fn priority(stream: Handle, out: Out<c_int>) -> Outcome {
    store(out, state().stream(stream)?.priority)
}

pub(super) fn flags(stream: Handle, out: Out<c_uint>) -> Outcome {
    store(out, state().stream(stream)?.flags)
}

/// # Safety
/// `function` may be called with `data` on any thread, whenever this work runs.
pub(super) unsafe fn launch_host_function(
    stream: Handle,
    function: hipHostFn_t,
    data: *mut c_void,
) -> Outcome {
    let (function, data) = (function.ok_or(INVALID)?, data as usize);
    let run = move |memory: &Memory| {
        // The function can tell any thread that the stream has come this far.
        memory.order.clock.observe();
        // SAFETY: promised by the caller.
        quirks::run_host_function(|| unsafe { function(data as *mut c_void) });
    };
    state::submit(stream, &Work::new(Scope::Device, run))
}
