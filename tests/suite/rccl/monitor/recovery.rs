//! Survivors that go on.
//!
//! `SUITE_RECOVERY_JOBS` sets how many jobs lose random ranks, one after another.

use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{fs, thread};

use rccl::monitor::Cause;
use rccl::{Communicator, ErrorKind, ReduceOp, Verdict};

use super::{assert_verdict, sum, warm, while_paused};
use crate::harness::{Case, End, Group, Need, Outcome, place};
use crate::rccl::world::{DEADLINE, assert_works, in_time, job, on_threads, threads};
use crate::support::{MOMENT, assert_fails, eventually, setting, settle};

/// The ranks of a job that loses all but two of them.
const MANY: usize = 4;

pub fn groups() -> Vec<Group> {
    let size = setting("SUITE_RECOVERY_RANKS", MANY);
    let attrition = |seed| {
        let mut order: Vec<_> = (0..size).collect();
        fastrand::Rng::with_seed(seed).shuffle(&mut order);
        let victims = order.split_off(2);
        let ends = victims.clone().into_iter();
        let case =
            Case::named(format!("no_step_is_lost_{seed}"), move || lose_in_turn(&victims, seed));
        ends.fold(case, |case, rank| case.ending(rank, End::Killed))
    };
    let shrinks = Need::RcclVersion(2, 27);
    vec![
        job("monitor::recovery::random", size)
            .cases((0..setting("SUITE_RECOVERY_JOBS", 2)).map(attrition)),
        job("monitor::recovery", 4)
            .case(a_healthy_communicator_recovers_whole)
            .case(a_paused_rank_is_left_out_and_told)
            .case(
                Case::new(a_death_during_a_recovery_is_survived)
                    .ending(0, End::Killed)
                    .ending(2, End::Killed)
                    .leaking(),
            ),
        job("monitor::recovery", 3)
            .case(Case::new(abort_and_shrink_keeps_a_timeout_at_the_deadline).needs(shrinks))
            .case(Case::new(shrink_works_after_an_excluded_rank_has_aborted).needs(shrinks))
            .case(
                Case::named("abort_and_shrink_works_after_a_death", || shrink(true))
                    .needs(shrinks)
                    .ending(1, End::Killed),
            )
            .case(
                Case::named("shrink_works_after_a_death", || shrink(false))
                    .needs(shrinks)
                    .ending(1, End::Killed),
            ),
        job("monitor::recovery", 2)
            .case(half_of_a_job_does_not_go_on)
            .case(Case::new(the_last_rank_goes_on_alone).ending(0, End::Killed)),
        threads("monitor::recovery", 4).case(threads_go_on_without_one_that_has_returned),
    ]
}

fn assert_recovers(comm: &Communicator, survivors: &[usize]) -> Outcome<Communicator> {
    let next = comm.recover()?;
    assert_eq!((next.previous_ranks(), survivors[next.rank()]), (survivors, comm.rank()));
    assert_eq!(
        (next.name(), next.timeout(), next.device()),
        (comm.name(), comm.timeout(), comm.device())
    );
    assert_works(&next, &next.device().stream()?)?;
    Ok(next)
}

fn a_healthy_communicator_recovers_whole() -> Outcome {
    let (comm, stream) = warm()?;
    if comm.rank() != 3 {
        assert_verdict(sum(&comm, &stream, 1), Cause::Failed, &[3]);
    }
    let _next = assert_recovers(&comm, &[0, 1, 2, 3])?;
    assert_fails!(comm.recover(), Aborted, "already been chosen");
    place().barrier()
}

fn a_paused_rank_is_left_out_and_told() -> Outcome {
    let (comm, stream) = warm()?;
    let timeout = comm.timeout();
    while_paused(0, || {
        comm.set_timeout(DEADLINE)?;
        assert_verdict(sum(&comm, &stream, 1), Cause::Silent, &[0]);
        comm.set_timeout(timeout)?;
        assert_recovers(&comm, &[1, 2, 3]).map(drop)
    })?;
    if comm.rank() == 0 {
        assert_fails!(comm.recover(), Aborted, "rank 0 cannot recover");
    }
    place().barrier()
}

fn half_of_a_job_does_not_go_on() -> Outcome {
    let (comm, _) = warm()?;
    comm.set_timeout(DEADLINE)?;
    while_paused(1, || {
        assert_fails!(
            in_time(DEADLINE, || comm.recover()),
            Timeout,
            "the recovery",
            "too few ranks"
        );
        Ok(())
    })?;
    place().barrier()
}

fn the_last_rank_goes_on_alone() -> Outcome {
    let (comm, stream) = warm()?;
    if comm.rank() == 0 {
        place().die();
    }
    assert_verdict(sum(&comm, &stream, 1), Cause::Dead, &[0]);
    assert_recovers(&assert_recovers(&comm, &[1])?, &[0]).map(drop)
}

/// Rank 0 asks to recover, and dies when the library has only just begun on the new communicator.
fn a_death_during_a_recovery_is_survived() -> Outcome {
    let (mut comm, stream) = warm()?;
    if comm.rank() == 2 {
        place().die();
    }
    assert_verdict(sum(&comm, &stream, 1), Cause::Dead, &[2]);
    if comm.rank() == 0 {
        thread::sleep(DEADLINE / 2);
        thread::spawn(move || comm.recover());
        thread::sleep(Duration::from_millis(3));
        place().die();
    }
    let mut ranks = Vec::from_iter(0..comm.size());
    while ranks.len() > 2 {
        comm = comm.recover()?;
        ranks = comm.previous_ranks().iter().map(|&rank| ranks[rank]).collect();
    }
    assert_eq!(ranks, [1, 3]);
    assert_works(&comm, &comm.device().stream()?)
}

fn shrink(aborts: bool) -> Outcome {
    let (comm, _) = warm()?;
    if comm.rank() == 1 {
        place().die();
    }
    eventually("the death was noticed", || comm.health().is_err());
    let news = comm.health().unwrap_err();
    let child = if aborts { comm.abort_and_shrink(&[1]) } else { comm.shrink(&[1]) }?;
    if aborts && matches!(news.kind(), ErrorKind::Timeout { is_early: true, .. }) {
        let error = assert_fails!(comm.health(), Aborted);
        assert_eq!(error.attachment::<Verdict>().map(|verdict| verdict.cause), Some(Cause::Dead));
    }
    assert!(child.is_monitored() && child.size() == 2 && child.rank() == comm.rank() / 2);
    assert_works(&child, &child.device().stream()?)
}

fn abort_and_shrink_keeps_a_timeout_at_the_deadline() -> Outcome {
    let (comm, stream) = warm()?;
    let timeout = comm.timeout();
    // Only rank 0 has a short deadline, so no other rank's news comes before it.
    if comm.rank() == 0 {
        comm.set_timeout(DEADLINE)?;
        assert_verdict(sum(&comm, &stream, 1), Cause::Absent, &[1, 2]);
        comm.set_timeout(timeout)?;
    }
    place().barrier()?;
    if comm.rank() != 1 {
        let child = comm.abort_and_shrink(&[1])?;
        assert_works(&child, &child.device().stream()?)?;
    }
    if comm.rank() == 0 {
        let error = comm.health().unwrap_err();
        assert!(matches!(error.kind(), ErrorKind::Timeout { is_early: false, .. }), "{error}");
    }
    place().barrier()
}

fn shrink_works_after_an_excluded_rank_has_aborted() -> Outcome {
    let (comm, stream) = warm()?;
    if comm.rank() == 1 {
        comm.all_reduce_in_place(&stream, &stream.upload(&[1_u32])?, ReduceOp::Sum)?;
        comm.abort();
    } else {
        eventually("the abort was noticed", || comm.health().is_err());
        assert_works(&comm.shrink(&[1])?, &stream)?;
    }
    place().barrier()
}

fn threads_go_on_without_one_that_has_returned() -> Outcome {
    let are_warm = Barrier::new(4);
    on_threads(4, |comm, stream| {
        assert_works(&comm, &stream)?;
        are_warm.wait();
        if comm.rank() != 1 {
            assert_verdict(sum(&comm, &stream, 1), Cause::Left, &[1]);
            assert_recovers(&comm, &[0, 2, 3])?;
        }
        Ok(())
    })
}

fn die_after(delay: Duration) {
    thread::spawn(move || {
        thread::sleep(delay);
        place().die()
    });
}

/// Takes steps until one fails. Each step's result says which ranks of the job took it.
fn take_steps(
    comm: &Communicator,
    steps: &mut Vec<u32>,
    mut go_on: impl FnMut() -> bool,
) -> rccl::Result<()> {
    let stream = comm.device().stream()?;
    let taken = stream.upload(&[steps.len() as u32])?;
    comm.all_reduce_in_place(&stream, &taken, ReduceOp::Min)?;
    let common = stream.download(&taken)?[0] as usize;
    assert!(steps.len() <= common + 1, "this rank is {} steps ahead", steps.len() - common);
    steps.truncate(common);
    loop {
        steps.push(sum(comm, &stream, (1 << place().rank) + ((steps.len() as u32) << 12))?);
        if !go_on() {
            return Ok(());
        }
    }
}

/// The victims die one after another, each at a random moment, and the rest never know which is next.
fn lose_in_turn(victims: &[usize], seed: u64) -> Outcome {
    let (mut comm, _) = warm()?;
    let (mut steps, mut ranks) = (Vec::new(), Vec::from_iter(0..comm.size()));
    let open_files = || fs::read_dir("/proc/self/fd").map_or(0, Iterator::count);
    let files_at_first = open_files();
    let assert_right = |steps: &[u32], first: usize, ranks: &[usize]| {
        let members: u32 = ranks.iter().map(|rank| 1 << rank).sum();
        let right =
            (first..steps.len()).map(|step| members + (((step * ranks.len()) as u32) << 12));
        assert_eq!(steps[first..], right.collect::<Vec<_>>());
    };
    for (round, &victim) in victims.iter().enumerate() {
        let delay = (4 * MOMENT).mul_f32(fastrand::Rng::with_seed(seed << 8 | round as u64).f32());
        let (first, mut timer) = (steps.len(), None);
        let go_on = || {
            if place().rank == victim {
                timer.get_or_insert_with(|| die_after(delay));
            }
            true
        };
        let error = take_steps(&comm, &mut steps, go_on).unwrap_err();
        let named =
            error.attachment::<Verdict>().and_then(|it| it.suspects[0].identity.as_ref()?.job_rank);
        assert_eq!(named, Some(victim), "{error}");
        assert_right(&steps, first.min(steps.len()), &ranks);
        let start = Instant::now();
        comm = comm.recover()?;
        record_time(start.elapsed())?;
        ranks = comm.previous_ranks().iter().map(|&rank| ranks[rank]).collect();
        assert_eq!(
            ranks,
            Vec::from_iter((0..place().size).filter(|rank| !victims[..=round].contains(rank)))
        );
    }
    take_steps(&comm, &mut steps, || false)?;
    assert_right(&steps, steps.len() - 1, &ranks);
    let digest =
        steps.iter().fold(0_u32, |digest, step| digest.wrapping_mul(31).wrapping_add(*step)) >> 1;
    assert_eq!(
        sum(&comm, &comm.device().stream()?, digest)?,
        2 * digest,
        "the survivors have different steps"
    );
    settle()?;
    eventually("the old communicators' files were closed", || open_files() <= files_at_first);
    Ok(())
}

/// Adds a line with the seconds that a recovery took to the file that `SUITE_RECOVERY_TIMES` names.
fn record_time(time: Duration) -> Outcome {
    use std::io::Write;
    let Some(path) = std::env::var_os("SUITE_RECOVERY_TIMES") else { return Ok(()) };
    let line = format!("{:.3}\n", time.as_secs_f64());
    Ok(fs::File::options().create(true).append(true).open(path)?.write_all(line.as_bytes())?)
}
