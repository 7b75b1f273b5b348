//! The opt-in check that all ranks make the same call, before any of them enqueues it.
//!
//! Each rank describes its call in text. A collective's descriptions are gathered by all ranks; a
//! send's goes to its receiver. A description is a format byte and UTF-8, padded with zeros.

use std::collections::BTreeMap;

use hip::{Error, PinnedBuffer, Result};

use super::call::PlannedCall;
use super::enqueue;
use super::plan::Plan;
use crate::flight::{Operation, OperationKind, Pattern};
use crate::library::Primitive;

const FORMAT: u8 = 1;
const DESCRIPTION_SIZE: usize = 512;
/// A type's name is cut to this many characters, of up to 4 bytes each, so that the numbers always fit.
const LONGEST_NAME: usize = 96;

/// Blocks until the peers of `calls` have made their calls, and fails if those differ.
#[track_caller]
pub(super) fn check(calls: &[PlannedCall<'_>], is_group: bool) -> Result<()> {
    let calls: Vec<_> =
        calls.iter().filter(|call| call.state().checks_agreement() && !call.is_to_self()).collect();
    let descriptions = exchange(&calls, |call| {
        let operation = &call.plan.operation;
        let must_match_grouping = is_group
            && call.state().workarounds.grouping_selects_kernels
            && !operation.kind.is_point_to_point();
        encode(&(describe(operation) + if must_match_grouping { " in a group" } else { "" }))
    })?;
    calls
        .iter()
        .zip(descriptions)
        .try_for_each(|(call, received)| compare_descriptions(call, &received))?;

    // The counts of uneven calls take a second round. Only now is every rank known to join it.
    let uneven: Vec<_> = calls
        .into_iter()
        .filter(|call| call.plan.operation.kind.pattern() == Pattern::Uneven)
        .collect();
    let traffic = exchange(&uneven, |call| {
        traffic_of(call).iter().flat_map(|bytes| bytes.to_le_bytes()).collect()
    })?;
    uneven.iter().zip(traffic).try_for_each(|(call, received)| compare_traffic(call, &received))
}

fn describe(operation: &Operation) -> String {
    let element = operation.dtype().map_or_else(
        || format!("{}-byte {:.LONGEST_NAME$}", operation.element_size, operation.element),
        |dtype| dtype.to_string(),
    );
    match operation.kind.pattern() {
        Pattern::PointToPoint => format!("{} {element}", operation.count),
        Pattern::Uneven => format!("{} of {element}", operation.kind),
        Pattern::Even => operation.describe(&element),
    }
}

fn encode(description: &str) -> Vec<u8> {
    let mut bytes = [&[FORMAT], description.as_bytes()].concat();
    bytes.resize(DESCRIPTION_SIZE, 0);
    bytes
}

fn decode(bytes: &[u8]) -> String {
    let text = bytes.strip_prefix(&[FORMAT]).and_then(|text| str::from_utf8(text).ok());
    let text = text.map(|text| text.trim_end_matches('\0'));
    text.filter(|text| !text.is_empty() && !text.contains(char::is_control))
        .unwrap_or("something unreadable (is HIP_RS_CHECK_AGREEMENT the same on every rank?)")
        .to_owned()
}

/// The bytes that this rank sends to each peer, then those that it receives from each.
fn traffic_of(call: &PlannedCall<'_>) -> Vec<u64> {
    let size = call.state().size;
    let mut traffic = vec![0; 2 * size];
    for step in &call.plan.steps {
        traffic[usize::from(step.primitive == Primitive::Recv) * size
            + step.peer.unsigned_abs() as usize] = step.count as u64;
    }
    traffic
}

/// Sends each call's message the way that its data would go, and returns what arrives for each.
#[track_caller]
fn exchange(
    calls: &[&PlannedCall<'_>],
    message: impl Fn(&PlannedCall<'_>) -> Vec<u8>,
) -> Result<Vec<Vec<u8>>> {
    // The user's streams may be capturing, and this must run now.
    let streams =
        calls.iter().map(|call| call.state().side_stream()).collect::<Result<Vec<_>>>()?;
    let mut probes = Vec::new();
    for (call, stream) in calls.iter().zip(&streams) {
        let (owner, operation) = (call.owner, call.plan.operation);
        let planner = call.planner(OperationKind::AgreementCheck);
        let own = stream.upload(&message(call))?;
        let mut plan = match (operation.kind, operation.peer) {
            (OperationKind::Send, Some(peer)) => planner.send(&own, peer),
            (OperationKind::Recv, Some(peer)) => planner.recv(&own, peer),
            _ => planner
                .all_gather(&own, &stream.alloc(own.len() * call.state().size)?)
                .map(Plan::into_owned),
        }?
        .into_owned();
        plan.operation = Operation { is_check: true, ..operation };
        probes.push(PlannedCall { owner, stream, plan });
    }
    enqueue::group::enqueue(&probes)?;
    probes.iter().map(fetch).collect()
}

/// Reads what a probe has received. A download would be refused during a capture, so this copies to
/// pinned memory and waits for the communicator's own work instead.
fn fetch(probe: &PlannedCall<'_>) -> Result<Vec<u8>> {
    let Some(received) = probe.plan.destination.as_deref() else { return Ok(Vec::new()) };
    let state = probe.state();
    let host: PinnedBuffer<u8> = state.device.alloc_pinned(received.len())?;
    probe.stream.copy(received, &host)?;
    hip::ext::submit(probe.stream, "the agreement check", |work| work.follow(&state.sequence))?;
    state.await_work(|waited| state.check_waited(waited))?;
    Ok(host.read()?.to_vec())
}

fn compare_descriptions(call: &PlannedCall<'_>, received: &[u8]) -> Result<()> {
    let operation = call.plan.operation;
    let calls: Vec<String> = received.chunks(DESCRIPTION_SIZE).map(decode).collect();
    match (operation.kind, operation.peer, calls.first()) {
        (OperationKind::Send, ..) => Ok(()),
        (OperationKind::Recv, Some(peer), Some(sent))
            if *sent != decode(&encode(&describe(&operation))) =>
        {
            // The sender does not know, and goes on to send what nobody will receive.
            let message = format!(
                "rank {peer} sends {sent}, but rank {} calls {operation} at {}",
                call.state().rank,
                operation.location
            );
            Err(call.state().fail(Error::mismatch(vec![peer], message)))
        }
        _ => minority(&calls).map_or(Ok(()), |(ranks, sides)| {
            Err(Error::mismatch(
                ranks,
                format!("ranks disagree about the call at {}: {sides}", operation.location),
            ))
        }),
    }
}

/// If the calls differ, the ranks that are outside the majority, and a text of who called what. In a
/// tie, the majority is the side that has the lowest rank.
fn minority(calls: &[String]) -> Option<(Vec<usize>, String)> {
    let mut sides: BTreeMap<&str, Vec<usize>> = BTreeMap::new();
    calls.iter().enumerate().for_each(|(rank, call)| sides.entry(call).or_default().push(rank));
    let mut sides: Vec<_> = sides.into_iter().collect();
    sides.sort_by_key(|(_, ranks)| (ranks.len(), std::cmp::Reverse(ranks[0])));
    let (_, minorities) = sides.split_last().filter(|(_, minorities)| !minorities.is_empty())?;
    let mut odd: Vec<usize> =
        minorities.iter().flat_map(|(_, ranks)| ranks.iter().copied()).collect();
    odd.sort_unstable();
    let side = |(call, ranks): &(&str, Vec<usize>)| match &ranks[..] {
        [rank] => format!("rank {rank} calls {call}"),
        ranks => format!("ranks {ranks:?} call {call}"),
    };
    Some((odd, sides.iter().map(side).collect::<Vec<_>>().join("; ")))
}

fn compare_traffic(call: &PlannedCall<'_>, received: &[u8]) -> Result<()> {
    let size = call.state().size;
    let table: Vec<u64> = received.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    for (sender, receiver) in
        (0..size).flat_map(|sender| (0..size).map(move |receiver| (sender, receiver)))
    {
        let (sent, expected) =
            (table[sender * 2 * size + receiver], table[receiver * 2 * size + size + sender]);
        if sent != expected {
            let Operation { kind, location, .. } = call.plan.operation;
            let message = format!(
                "ranks disagree about the {kind} at {location}: rank {sender} sends {sent} bytes to rank {receiver}, which expects {expected}"
            );
            return Err(Error::mismatch(vec![sender.min(receiver), sender.max(receiver)], message));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_not_taken_for_a_description() {
        assert_eq!(decode(&encode("all_reduce of 4 u32")), "all_reduce of 4 u32");
        for data in [
            [1, 0, 0, 0, 1, 0, 0, 0],
            [1, 0, 0, 0, 0, 0, 0, 0],
            [1, 255, 7, 7, 7, 7, 7, 7],
            [65; 8],
        ] {
            assert!(decode(&data).contains("HIP_RS_CHECK_AGREEMENT"), "{data:?}");
        }
    }

    #[test]
    fn the_minority_is_named() {
        let calls = |texts: &[&str]| {
            minority(&texts.iter().map(|&text| text.to_owned()).collect::<Vec<_>>())
        };
        assert_eq!(calls(&["a", "a"]), None);
        assert_eq!(
            calls(&["b", "a", "a"]),
            Some((vec![0], "rank 0 calls b; ranks [1, 2] call a".to_owned()))
        );
        assert_eq!(calls(&["b", "a"]).unwrap().0, [1]);
    }
}
