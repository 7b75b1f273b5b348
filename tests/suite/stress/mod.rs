//! The crates under pressure: C calls that fail, and threads that get in each other's way.

mod everything;
mod failing_calls;
mod hardware_queues;
mod soak;

use crate::harness::Group;

pub fn groups() -> Vec<Group> {
    failing_calls::groups().into_iter().chain([hardware_queues::group(), soak::group()]).collect()
}
