//! Tests of the `rccl` crate.

mod advice;
mod agreement;
mod arguments;
mod backlog;
mod collectives;
mod derived;
mod external;
mod field;
mod fp8;
mod graphs;
mod lifecycle;
mod memory;
mod monitor;
mod ordering;
mod peers;
mod profile;
mod recorder;
mod reference;
mod registration;
mod releases;
mod scenarios;
mod side_by_side;
mod stalls;
mod teardown;
mod transports;
pub mod world;

use crate::harness::Group;

pub fn groups() -> Vec<Group> {
    // The slowest on a shared GPU come first.
    let parts = [
        scenarios::groups(),
        collectives::groups(),
        transports::groups(),
        monitor::groups(),
        peers::groups(),
        stalls::groups(),
        external::groups(),
        teardown::groups(),
        backlog::groups(),
        releases::groups(),
        derived::groups(),
        lifecycle::groups(),
        memory::groups(),
        side_by_side::groups(),
        ordering::groups(),
        graphs::groups(),
        agreement::groups(),
        registration::groups(),
        profile::groups(),
        recorder::groups(),
        arguments::groups(),
        field::groups(),
        advice::groups(),
        fp8::groups(),
    ];
    parts.into_iter().flatten().collect()
}
