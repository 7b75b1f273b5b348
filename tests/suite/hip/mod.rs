//! Tests of the `hip` crate.

mod capture;
mod capture_rules;
mod cooperative;
mod counts;
mod devices;
mod dialect;
mod dlpack;
mod early_receives;
mod external;
mod faults;
mod foreign;
mod graph_faults;
mod graph_pool_order;
mod graph_pools;
mod graphs;
mod host_memory;
mod idle_memory;
mod ipc_events;
mod kernel_names;
mod kernels;
mod lacking;
mod managed;
mod memory;
mod peer_rectangles;
mod pinned;
mod placements;
mod portability;
mod process;
mod random_graphs;
mod real_failures;
mod saved_source;
mod scenarios;
mod streams;
mod traces;
mod transfers;
mod virtual_memory;

pub use cooperative::is_recordable as records_cooperative_launches;
pub use dlpack::produce as produce_tensor;
use rccl::hip::{self, Capturing, GraphExec, Stream};
pub use virtual_memory::has_virtual_memory;

use crate::harness::{Group, Outcome};

pub fn groups() -> Vec<Group> {
    let parts = [
        transfers::groups(),
        scenarios::groups(),
        capture::groups(),
        capture_rules::groups(),
        counts::groups(),
        devices::groups(),
        dialect::groups(),
        dlpack::groups(),
        early_receives::groups(),
        external::groups(),
        faults::groups(),
        foreign::groups(),
        graph_faults::groups(),
        graph_pool_order::groups(),
        graph_pools::groups(),
        graphs::groups(),
        idle_memory::groups(),
        kernel_names::groups(),
        kernels::groups(),
        memory::groups(),
        pinned::groups(),
        placements::groups(),
        portability::groups(),
        process::groups(),
        random_graphs::groups(),
        real_failures::groups(),
        saved_source::groups(),
        streams::groups(),
        traces::groups(),
        cooperative::groups(),
        host_memory::groups(),
        ipc_events::groups(),
        lacking::groups(),
        managed::groups(),
        peer_rectangles::groups(),
        virtual_memory::groups(),
    ];
    parts.into_iter().flatten().collect()
}

/// Captures and instantiates. The graph itself is dropped, which its executable must survive.
fn instantiate(
    stream: &Stream,
    record: impl for<'c> FnOnce(&Stream<Capturing<'c>>) -> hip::Result<()>,
) -> Outcome<GraphExec> {
    Ok(stream.clone().capture(record)?.0.instantiate()?)
}

fn is_hip_5(machine: &crate::harness::Machine) -> bool {
    machine.backend() == rccl::hip::Backend::Amd && machine.runtime.version().major < 6
}

/// Fills of host memory, and copies within it, that wait their turn in the stream.
pub const HOST_FILLS: crate::harness::Need =
    crate::harness::Need::That("HIP 7 to fill host memory", |_| !is_before_hip_7());

pub fn is_before_hip_7() -> bool {
    crate::support::backend() == rccl::hip::Backend::Amd
        && rccl::hip::Runtime::get().unwrap().version().major < 7
}

/// A view for `own` of host memory that another device allocated, if copies can have one.
pub fn foreign_host_memory(own: &hip::Device, len: usize) -> hip::Result<Option<hip::Buffer<u32>>> {
    let other = hip::Device::all()?.into_iter().find(|other| other != own && !is_before_hip_7());
    other.map(|other| Ok(other.alloc_pinned(len)?.device_view(own))).transpose()
}
