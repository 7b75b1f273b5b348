//! Sends from a rank to itself. Each is paired with its receive, and the pair becomes a copy.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use hip::{Error, Result};

use super::call::PlannedCall;
use crate::flight::OperationKind;

/// Pairs each communicator's sends to itself with its receives from itself, in order.
pub(super) fn pair(calls: &mut [PlannedCall<'_>]) -> Result<()> {
    if !calls.iter().any(is_unpaired) {
        return Ok(());
    }
    let is_half =
        |call: &PlannedCall<'_>, kind| call.plan.operation.kind == kind && is_unpaired(call);
    let mut receives: HashMap<_, VecDeque<_>> = HashMap::new();
    for (index, call) in calls.iter().enumerate() {
        if is_half(call, OperationKind::Recv) {
            receives.entry(Arc::as_ptr(call.owner)).or_default().push_back(index);
        }
    }
    for send in 0..calls.len() {
        if !is_half(&calls[send], OperationKind::Send) {
            continue;
        }
        let own = receives.get_mut(&Arc::as_ptr(calls[send].owner));
        let recv = own.and_then(VecDeque::pop_front).ok_or_else(|| unpaired(&calls[send]))?;
        let planner = calls[send].planner(OperationKind::Send);
        let ends = calls[send]
            .plan
            .source
            .as_deref()
            .cloned()
            .zip(calls[recv].plan.destination.as_deref().cloned());
        calls[recv].plan.local_copy =
            ends.map(|(from, to)| planner.copy_to_self(from, to)).transpose()?.flatten();
        calls[send].plan.steps.clear();
        calls[recv].plan.steps.clear();
    }
    calls.iter().try_for_each(refuse_unpaired)
}

#[inline]
pub(super) fn refuse_unpaired(call: &PlannedCall<'_>) -> Result<()> {
    if is_unpaired(call) { Err(unpaired(call)) } else { Ok(()) }
}

/// Pairing removes the steps of both calls.
#[inline]
fn is_unpaired(call: &PlannedCall<'_>) -> bool {
    call.is_to_self() && !call.plan.steps.is_empty()
}

#[cold]
fn unpaired(call: &PlannedCall<'_>) -> Error {
    let operation = call.plan.operation;
    Error::invalid_argument(format!(
        "{operation} at {}: the peer is this rank itself, so the send and its receive must be in \
         the same Group",
        operation.location
    ))
}
