//! Verdicts on reports that would be hard to get from real ranks.

use super::*;
use crate::monitor::{Cause, Verdict};

fn verdict(reports: &[Report]) -> Verdict {
    Verdict::compare(&reports[0], reports).unwrap()
}

#[test]
fn a_job_with_no_unfinished_call_has_no_verdict() {
    let done =
        |rank| with_call(idle(1, rank, 2), OperationKind::AllReduce, None, OperationState::Done);
    assert_eq!(Verdict::compare(&done(0), &[done(0), done(1)]), None);
}

#[test]
fn an_even_split_is_a_tie_and_an_uneven_one_has_a_minority() {
    let call = |rank, kind| with_call(idle(1, rank, 4), kind, None, OperationState::Unfinished);
    let (sum, gather) = (OperationKind::AllReduce, OperationKind::AllGather);
    let tie = verdict(&[call(0, sum), call(1, gather), call(2, gather), call(3, sum)]);
    assert_eq!(
        (tie.cause, tie.is_tie, tie.ranks()),
        (Cause::DifferentCall, true, vec![0, 1, 2, 3])
    );
    assert!(tie.to_string().contains("it is a tie") && !tie.to_string().contains("majority"));
    let odd = verdict(&[call(0, gather), call(1, sum), call(2, sum), call(3, sum)]);
    assert_eq!((odd.is_tie, odd.ranks(), odd.call.unwrap().kind), (false, vec![0], sum));
}

#[test]
fn a_finished_call_that_differed_explains_a_later_hang() {
    let after = |rank, kind| waiting(with_call(idle(1, rank, 3), kind, None, OperationState::Done));
    let (sum, gather) = (OperationKind::AllReduce, OperationKind::AllGather);
    let odd = verdict(&[after(0, sum), after(1, gather), after(2, sum)]);
    assert_eq!((odd.cause, odd.ranks()), (Cause::DifferentCall, vec![1]));
    assert_eq!(
        odd.suspects[0].call.as_ref().map(|call| (call.sequence, call.kind)),
        Some((1, gather))
    );
    assert!(odd.to_string().contains("which was its #1 and finished"), "{odd}");
    assert_eq!(verdict(&[0, 1, 2].map(|rank| after(rank, gather))).cause, Cause::AllAgree);
}

#[test]
fn ranks_that_still_have_an_old_call_do_not_pass_for_the_majority() {
    let after = |rank, kind| waiting(with_call(idle(1, rank, 5), kind, None, OperationState::Done));
    let (sum, gather) = (OperationKind::AllReduce, OperationKind::AllGather);
    let mut reports = [0, 1, 2, 3, 4].map(|rank| after(rank, if rank < 3 { sum } else { gather }));
    assert_eq!(verdict(&reports).ranks(), [3, 4]);
    reports[..2].iter_mut().for_each(|report| _ = report.calls.remove(0));
    assert_eq!(verdict(&reports).cause, Cause::AllAgree);
}

#[test]
fn a_rank_that_waits_elsewhere_is_not_blamed_for_the_one_that_it_waits_for() {
    // Process 1 is rank 1 of the first group and rank 0 of the second, where process 2 is absent.
    let of_process =
        |report, process| Report { identity: Some(identity(process, process)), ..report };
    let reports = [
        waiting(idle(1, 0, 2)),
        idle(1, 1, 2),
        of_process(waiting(idle(2, 0, 2)), 1),
        of_process(idle(2, 1, 2), 2),
    ];
    let verdict = verdict(&reports);
    assert_eq!((verdict.cause, verdict.ranks()), (Cause::Absent, vec![1]));
    let lines: Vec<_> = verdict.to_string().lines().map(str::to_owned).collect();
    assert!(
        lines[0].starts_with("rank 0 (rank 1 of the job; node, pid 1) waits in all_reduce"),
        "{lines:?}"
    );
    assert!(
        lines[1].starts_with(
            "rank 1 (rank 2 of the job; node, pid 2) of communicator group 2 is alive"
        )
    );
}

#[test]
fn a_cycle_through_a_large_job_is_found_and_told_briefly() {
    const SIZE: usize = 20_000;
    let receiving = |rank| {
        with_call(
            idle(1, rank, SIZE),
            OperationKind::Recv,
            Some((rank + 1) % SIZE),
            OperationState::Unfinished,
        )
    };
    let verdict = verdict(&(0..SIZE).map(receiving).collect::<Vec<_>>());
    assert_eq!((verdict.cause, verdict.ranks()), (Cause::Cycle, (0..SIZE).collect()));
    assert_eq!(verdict.to_string().lines().count(), 10);
}

#[test]
fn a_missing_report_counts_only_if_nothing_else_explains_the_hang() {
    let verdict_with = |second| verdict(&[waiting(idle(1, 0, 3)), second]);
    let (absent, silent) = (verdict_with(idle(1, 2, 3)), verdict_with(waiting(idle(1, 2, 3))));
    assert_eq!((absent.cause, absent.ranks()), (Cause::Absent, vec![2]));
    assert_eq!((silent.cause, silent.ranks()), (Cause::Silent, vec![1]));
}

#[test]
fn records_of_format_1_are_read_and_compared() {
    let record = |rank, states: &[&str]| {
        let entry = |(index, state)| {
            format!(
                r#"{{"sequence":{},"kind":"all_reduce","count":4,"type":"f32","op":"sum","peer":null,"file":"src/main.rs","line":9,"state":"{state}"}}"#,
                index + 70
            )
        };
        let entries = states.iter().enumerate().map(entry).collect::<Vec<_>>().join(",");
        Report::from_json(&format!(
            r#"{{"format":1,"rank":{rank},"size":3,"device":0,"entries":[{entries}]}}"#
        ))
        .unwrap()
    };
    let reports =
        [record(0, &["done", "unfinished"]), record(1, &["done"]), record(2, &["done", "failed"])];
    assert_eq!(reports[0].calls[1].to_string(), "all_reduce (sum) of 4 f32 at src/main.rs:9");
    let verdict = verdict(&reports);
    assert_eq!((verdict.cause, verdict.ranks()), (Cause::Absent, vec![1]));
    assert_eq!(verdict.call.unwrap().sequence, 71);
}

/// The report of a rank that waits in one group of these calls, as it is sent to the others.
fn in_a_group(
    report: Report,
    calls: impl Iterator<Item = (OperationKind, Option<usize>)>,
) -> Report {
    let add = |report, (kind, peer)| with_call(report, kind, peer, OperationState::Unfinished);
    let mut report = calls.fold(report, add);
    report.calls.iter_mut().skip(1).for_each(|call| call.is_grouped = true);
    report.trim(2);
    report
}

#[test]
fn a_rank_is_named_even_if_the_calls_that_need_it_are_trimmed() {
    const SIZE: usize = 16;
    let exchanging = |rank| {
        let both = |peer| [OperationKind::Send, OperationKind::Recv].map(|kind| (kind, Some(peer)));
        in_a_group(idle(1, rank, SIZE), (0..SIZE).flat_map(both))
    };
    let mut reports: Vec<_> = (0..SIZE).map(exchanging).collect();
    assert_eq!(verdict(&reports).cause, Cause::AllAgree);
    reports[SIZE - 1] = idle(1, SIZE - 1, SIZE);
    let absent = verdict(&reports);
    assert_eq!((absent.cause, absent.ranks()), (Cause::Absent, vec![SIZE - 1]));
    let silent = verdict(&reports[..SIZE - 1]);
    assert_eq!((silent.cause, silent.ranks()), (Cause::Silent, vec![SIZE - 1]));
}

#[test]
fn a_trimmed_call_does_not_wait_for_its_own_group() {
    let sums = |rank, count| {
        in_a_group(idle(1, rank, 2), std::iter::repeat_n((OperationKind::AllReduce, None), count))
    };
    assert_eq!(verdict(&[sums(0, 9), sums(1, 9)]).cause, Cause::AllAgree);
    assert_eq!(verdict(&[sums(0, 9), sums(1, 8)]).cause, Cause::AllAgree);
}
