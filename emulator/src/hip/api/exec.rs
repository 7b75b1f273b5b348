//! Instantiating, launching and updating graphs.
//!
//! A launch runs the nodes one at a time, but only the edges of the capture count as ordering. So a
//! missing edge shows as a race, even after the graph was rewritten as a chain.

use std::collections::HashMap;
use std::ffi::c_ulonglong;
use std::mem;
use std::sync::{Arc, Weak};

use hip_sys::hipGraphExecUpdateResult as Update;

use crate::base::clock::Clock;
use crate::base::violation::ViolationKind::{Capture, Race, UseAfterFree};
use crate::ffi::{Handle, Out};
use crate::hip::error::{E, INVALID, Outcome};
use crate::hip::object::quirks::{self, GraphLink};
use crate::hip::object::{Exec, Plan};
use crate::hip::state::{blocking, state};

pub(super) fn instantiate(out: Out<Handle>, graph: Handle, _flags: c_ulonglong) -> Outcome {
    let out = out.required(INVALID)?;
    let mut state = state();
    let graph = state.graphs.get(graph)?;
    let plan = Arc::new(Plan::of(graph, None)?);
    quirks::check_stack(plan.longest_path);
    let exec = Exec {
        _user_objects: plan.needs.iter().filter_map(Weak::upgrade).collect(),
        plan,
        links: [graph.link.clone(), GraphLink::default()],
        launches: Clock::default(),
        host_functions_at_launch: None,
    };
    out.set(state.execs.add(exec));
    Ok(())
}

pub(super) fn upload(exec: Handle, stream: Handle) -> Outcome {
    let mut state = state();
    state.execs.get(exec)?;
    state.stream(stream).map(drop)
}

pub(super) fn launch(handle: Handle, stream: Handle) -> Outcome {
    blocking::wait_to_launch(stream);
    let plan = Arc::clone(&state().execs.get(handle)?.plan);
    quirks::stage_arguments(plan.steps.iter().filter_map(|(_, node)| node.work.kernel.as_ref()));
    quirks::check_stack_for_launch(plan.longest_path);
    plan.branch_fault.into_iter().for_each(|fault| Race.report(fault));
    if plan.needs.iter().any(|object| object.strong_count() == 0) {
        UseAfterFree.report(
            "the graph that it was updated from was destroyed, along with its user objects",
        );
    }
    let mut state = state();
    let stream = state.stream_for_work(stream)?;
    if stream.capture.is_some() {
        Capture.report("a graph launched on a capturing stream runs at once, unrecorded");
    }
    let (mut clocks, mut end) = (HashMap::new(), Clock::default());
    for (index, node) in &plan.steps {
        let mut clock = stream.clock.clone();
        node.after.iter().filter_map(|node| clocks.get(node)).for_each(|other| clock.join(other));
        stream.run_branch(&node.work, node.device, node.branch, &mut clock);
        end.join(&clock);
        clocks.insert(index, clock);
    }
    stream.clock.join(&end);
    let exec = state.execs.get(handle)?;
    exec.links.iter().for_each(GraphLink::check);
    exec.launches.join(&end);
    exec.host_functions_at_launch = Some(quirks::host_functions_started());
    Ok(())
}

pub(super) fn update(
    exec: Handle,
    graph: Handle,
    node: Out<Handle>,
    result: Out<Update>,
) -> Outcome {
    let result = result.required(INVALID)?;
    node.set(Handle::NULL);
    let mut state = state();
    let old = Arc::clone(&state.execs.get(exec)?.plan);
    let graph = state.graphs.get(graph)?;
    let (plan, link) = (Plan::of(graph, Some(&old))?, graph.link.clone());
    let exec = state.execs.get(exec)?;
    if let Some(problem) = exec.plan.differs_from(&plan) {
        result.set(problem);
        return Err(E::hipErrorGraphExecUpdateFailure);
    }
    exec.links[1] = link;
    let _dropped_without_the_lock = mem::replace(&mut exec.plan, Arc::new(plan));
    drop(state);
    result.set(Update::hipGraphExecUpdateSuccess);
    Ok(())
}

pub(super) fn destroy(exec: Handle) -> Outcome {
    let exec = state().execs.remove(exec)?;
    if !exec.launches.is_observed() {
        UseAfterFree.report("nothing waited for the last launch; HIP up to 6.1 frees it at once");
    }
    exec.links.iter().for_each(GraphLink::check);
    exec.host_functions_at_launch.into_iter().for_each(quirks::check_launch_is_released);
    Ok(())
}
