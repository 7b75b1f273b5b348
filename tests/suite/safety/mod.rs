//! Ways in which safe code could reach garbage, freed memory or a hang, and the guards against them.

mod address_reuse;
mod callbacks;
mod failures;
mod lifetimes;
mod stalls;

use crate::harness::Group;

pub fn groups() -> Vec<Group> {
    [
        callbacks::groups(),
        failures::groups(),
        address_reuse::groups(),
        lifetimes::groups(),
        stalls::groups(),
    ]
    .into_iter()
    .flatten()
    .collect()
}
