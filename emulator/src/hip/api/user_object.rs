//! User objects, through which a graph and its executables keep a library's data alive.

use std::ffi::{c_uint, c_void};
use std::sync::Arc;

use hip_sys::hipHostFn_t;

use crate::ffi::{Handle, Out};
use crate::hip::error::{INVALID, Outcome, require};
use crate::hip::state::state;

/// `hipUserObjectNoDestructorSync`, the only choice for an object, and `hipGraphUserObjectMove`.
const FLAG: c_uint = 1;

struct Destructor(unsafe extern "C" fn(*mut c_void), usize);

impl Drop for Destructor {
    fn drop(&mut self) {
        // SAFETY: promised by the caller of `create`.
        unsafe { self.0(self.1 as *mut c_void) }
    }
}

/// # Safety
/// `destroy` may be called once with `data`, on any thread. It makes no HIP call.
pub(super) unsafe fn create(
    out: Out<Handle>,
    data: *mut c_void,
    destroy: hipHostFn_t,
    count: c_uint,
    flags: c_uint,
) -> Outcome {
    let out = out.required(INVALID)?;
    require(count > 0 && flags == FLAG, INVALID)?;
    let object = Arc::new(Destructor(destroy.ok_or(INVALID)?, data as usize));
    out.set(state().user_objects.add((object, count)));
    Ok(())
}

/// The handle goes with the caller's last reference, even if a graph still has one.
pub(super) fn release(object: Handle, count: c_uint) -> Outcome {
    let mut state = state();
    let (_, held) = state.user_objects.get(object)?;
    *held = held.checked_sub(count).ok_or(INVALID)?;
    let _dropped_without_the_lock = (*held == 0).then(|| state.user_objects.remove(object));
    drop(state);
    Ok(())
}

pub(super) fn retain(graph: Handle, object: Handle, count: c_uint, flags: c_uint) -> Outcome {
    require(count > 0 && flags <= FLAG, INVALID)?;
    let mut state = state();
    let value = Arc::clone(&state.user_objects.get(object)?.0);
    state.graph(graph)?.user_objects.push(value);
    drop(state);
    if flags == FLAG { release(object, count) } else { Ok(()) }
}
