//! The HIP runtime and hiprtc.
//!
//! | module | holds |
//! | --- | --- |
//! | [`error`] | status codes |
//! | [`device`] | the devices' limits, and each thread's current device |
//! | [`object`] | streams, events, captures and graphs, as plain data |
//! | [`mod@state`] | the table of those objects, its lock, and the rules between them |
//! | [`api`] | the C functions |
//!
//! Each of them imports only from those above it. Nothing here knows about RCCL, which puts its
//! [`Work`] on streams as any library would.

mod error;

pub(crate) mod device;

mod object;

mod state;

mod api;

#[cfg(feature = "rccl")]
pub(crate) use api::allocate;
pub(crate) use api::exports::{EXPORTS, lookup};
pub(crate) use error::describe;
pub(crate) use object::Work;
#[cfg(feature = "rccl")]
pub(crate) use object::{HOST_FUNCTION, RecordedEvent};
#[cfg(feature = "rccl")]
pub(crate) use state::blocking;
pub(crate) use state::{state, submit};

use crate::base::resources::Resources;

pub(crate) fn count(resources: &mut Resources) {
    resources.programs = api::rtc::live_programs();
    state::count(resources);
}
