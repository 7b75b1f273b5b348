//! The objects behind HIP's handles: streams, events, captures, graphs and executable graphs.
//!
//! These are plain data, with methods that concern one object. They refer to each other by handle,
//! and [`state`](mod@super::state) owns and locks them. [`quirks`] has what only some releases of HIP do.

mod capture;
mod event;
mod exec;
mod graph;
mod page;
pub(super) mod quirks;
mod shared_event;
mod stream;
mod work;

pub(super) use capture::{Capture, Frontier, GLOBAL, Membership, RELAXED};
pub(crate) use event::RecordedEvent;
pub(super) use event::{Event, EventPoint};
pub(super) use exec::{Exec, Plan};
pub(super) use graph::{Graph, Node, locate, node_handle};
pub(super) use page::PhysicalPage;
pub(super) use shared_event::SharedEvent;
pub(super) use stream::{NON_BLOCKING, Stream, StreamPoint};
pub(crate) use work::{HOST_FUNCTION, Work};
