//! What only some releases of RCCL do. Each answer follows the version that the emulator claims.

use amdhip_settings::variable;

use crate::base::machine::{machine, processor};

/// Whether a variable such as `NCCL_P2P_DISABLE` is a number other than 0, if it is a number.
fn switch(name: &str) -> Option<bool> {
    variable(name)?.parse().ok().map(|n: i64| n != 0)
}

pub(super) fn is_switched_on(name: &str) -> bool {
    switch(name) == Some(true)
}

/// Before 2.16.2, a communicator is freed without waiting for its service thread, which takes the
/// last step of the creation after that call has returned.
pub(super) fn frees_under_its_service_thread() -> bool {
    machine().rccl_version < (2, 16, 2)
}

/// From 2.22 (ROCm 6.4.1), the service thread of a communicator that ends calls
/// `hipDeviceSynchronize`, and then frees the rank's connections.
pub(super) fn synchronizes_at_end() -> bool {
    machine().rccl_version.1 >= 22
}

/// MSCCL is on for eight ranks in ROCm 7.0 to 7.2, and loads its algorithms once for each thread.
pub(super) fn loads_msccl(ranks: usize) -> bool {
    (26..=27).contains(&machine().rccl_version.1)
        && switch("RCCL_MSCCL_ENABLE") != Some(false)
        && (ranks == 8 || switch("RCCL_MSCCL_FORCE_ENABLE") == Some(true))
}

/// To order a launch after one on another stream, 2.30.4 records an event on that stream.
pub(super) fn records_on_previous_stream() -> bool {
    machine().rccl_version == (2, 30, 4)
}

/// Whether a float sum outside of a group has kernels of its own, which ignore the abort flag.
pub(super) fn has_direct_sums(ranks: usize) -> bool {
    ranks >= 8
        && machine().rccl_version >= (2, 30, 4)
        && matches!(processor(&machine().arch), "gfx942" | "gfx950")
        && switch("RCCL_DDA_ENABLE") != Some(false)
}

/// Registration is off unless it is asked for in the builds for ROCm 7.0 to 7.11.
pub(super) fn registers_memory() -> bool {
    let is_off = ((7, 0, 0)..(7, 12, 0)).contains(&machine().hip_version);
    switch("NCCL_LOCAL_REGISTER").unwrap_or(!is_off)
}
