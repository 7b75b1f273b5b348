//! Tests of the `hip` crate.

mod capture;
mod capture_rules;
mod counts;
mod devices;
mod dlpack;
mod early_receives;
mod external;
mod faults;
mod foreign;
mod graph_faults;
mod graph_pool_order;
mod graph_pools;
mod graphs;
mod idle_memory;
mod kernels;
mod memory;
mod pinned;
mod portability;
mod process;
mod random_graphs;
mod real_failures;
mod saved_source;
mod scenarios;
mod streams;
mod traces;
mod transfers;

use rccl::hip::{self, Capturing, GraphExec, Stream};

use crate::harness::{Group, Outcome};

pub fn groups() -> Vec<Group> {
    let parts = [
        transfers::groups(),
        scenarios::groups(),
        capture::groups(),
        capture_rules::groups(),
        counts::groups(),
        devices::groups(),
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
        kernels::groups(),
        memory::groups(),
        pinned::groups(),
        portability::groups(),
        process::groups(),
        random_graphs::groups(),
        real_failures::groups(),
        saved_source::groups(),
        streams::groups(),
        traces::groups(),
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
