//! The one path by which work reaches a stream, whether it runs or is captured.
//!
//! [`submit`] makes a [`Submission`] in these steps:
//!
//! 1. It waits if too much work is queued behind a collective.
//! 2. It makes the stream's device current, and takes the stream's enqueue lock.
//! 3. It takes a ticket or, if the stream is capturing, finds the [`Capture`].
//! 4. The caller declares each [`Operand`] and sequence that the work uses, and calls the driver.
//! 5. Dropping the submission publishes the ticket.
//!
//! [`StreamState`] is what the clones of a stream share. [`capture`] holds the open captures.
//!
//! # Invariants
//!
//! - Memory is declared before the driver call that uses it. It then outlives the work, or the
//!   graph.
//! - Capture rules are checked here at run time, before the driver is called. The types check most
//!   of them at compile time too, but cannot see the clones of an eager stream.
//! - A stream is destroyed on a helper thread, after it is closed and its work is done.
//!
//! # Locks
//!
//! These are taken after a stream's enqueue lock, and before the locks of `memory`:
//!
//! | lock | guards | held across driver calls |
//! | --- | --- | --- |
//! | `Capture::state` | what the capture has recorded; taken before a timeline's `fences` | yes |
//! | `rules::OPEN` | the list of open captures | no |
//! | `Capture::members` | the capture's streams; taken after `state` or `OPEN` | no |
//!
//! `ONE_FAILED_AT_A_TIME` is held by a helper while it destroys a failed stream.
//!
//! # One cycle
//!
//! A submission refers to its capture, the capture stores [`Replay`] callbacks, and a callback
//! takes a submission. The three types therefore share this layer.

pub(crate) mod capture;
mod cooperative;
mod memory_use;
mod operand;
pub(crate) mod stream_state;
mod submission;

pub use capture::CaptureMode;
pub(crate) use capture::{Capture, CapturedCollective, CapturedEvent, GraphResources};
pub(crate) use operand::{Operand, Reach};
pub use stream_state::KeptStream;
pub(crate) use stream_state::StreamState;
pub use submission::{Replay, Submission};
pub(crate) use submission::{make_room, submit};
