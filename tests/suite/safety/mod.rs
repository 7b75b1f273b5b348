//! Ways in which safe code could reach garbage, freed memory or a hang, and the guards against them.

mod callbacks;
mod failures;
mod host_frees;
mod lifetimes;
mod stalls;

use crate::harness::Group;

pub fn groups() -> Vec<Group> {
    [
        callbacks::groups(),
        failures::groups(),
        host_frees::groups(),
        lifetimes::groups(),
        stalls::groups(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
