//! Tests of the `hip` crate.

mod process;

use crate::harness::Group;

pub fn groups() -> Vec<Group> {
    [process::groups()].into_iter().flatten().collect()
}
