//! However much is enqueued behind a silent peer, the call ends by its deadline, and so does the work.

use std::thread;
use std::time::{Duration, Instant};

use rccl::ReduceOp::Sum;
use rccl::hip::emulator::{self, Fault};
use rccl::hip::{Buffer, Runtime, Stream, ext};
use rccl::{Communicator, Group as Together, Result};

use super::peers::{Fate, after, assert_lost};
use super::world::{DEADLINE, LONG, assert_works, emulated, fresh, in_time, job};
use crate::harness::{Case, Group, Outcome, place};
use crate::support::{MOMENT, PATIENCE, assert_fails, assert_same, first_within};

const OPERATIONS: usize = 1000;

pub fn groups() -> Vec<Group> {
    vec![
        job("backlog", 2)
            .case(large_groups_of_sums_time_out)
            .case(large_groups_of_sends_time_out)
            .case(calls_on_many_streams_time_out)
            .case(threads_that_launch_at_once_time_out)
            .case(hundreds_of_receives_can_be_posted)
            .case(a_group_beyond_the_limit_runs_alone)
            .case(a_first_call_lets_another_communicator_pass)
            .case(Case::new(a_group_that_has_grown_times_out).leaking())
            .case(Case::new(calls_among_foreign_work_time_out).leaking()),
        emulated("backlog").case(first_calls_on_one_device_take_turns),
    ]
}

struct Rig {
    comm: Communicator,
    streams: Vec<Stream>,
    parts: Vec<Buffer<u32>>,
}

impl Rig {
    fn new(streams: usize) -> Outcome<Self> {
        let (comm, stream) = fresh()?;
        let parts = stream.alloc_zeroed(256 * OPERATIONS)?.chunks(256)?;
        stream.synchronize()?;
        let streams = (0..streams).map(|_| comm.device().stream()).collect::<Result<_>>()?;
        Ok(Self { comm, streams, parts })
    }

    fn sums(&self, count: usize) -> Result<()> {
        self.sums_on(&self.streams[0], count)
    }

    fn sums_on(&self, stream: &Stream, count: usize) -> Result<()> {
        let mut group = Together::new();
        for part in &self.parts[..count] {
            group.all_reduce_in_place(&self.comm, stream, part, Sum)?;
        }
        group.launch()
    }

    /// Rank 0 repeats `step` while rank 1 says nothing, and must time out.
    fn assert_times_out(&self, step: impl Fn() -> Result<()>) -> Outcome {
        self.streams.iter().try_for_each(Stream::synchronize)?;
        after(Fate::Silent, || {
            self.comm.set_timeout(DEADLINE)?;
            let outcome = in_time(DEADLINE, || std::iter::repeat(()).try_for_each(|()| step()));
            assert_lost(Fate::Silent, "the call", outcome);
            Ok(())
        })?;
        self.comm.abort();
        Ok(())
    }

    /// As above for a `step` that has run before, whose work the abort must then end.
    fn assert_is_aborted(&self, step: impl Fn() -> Result<()>) -> Outcome {
        step()?;
        self.assert_times_out(step)?;
        await_abort()
    }
}

/// Each queued kernel spins for a while before it sees the abort, and there can be a thousand.
fn await_abort() -> Outcome {
    Runtime::get()?.settle(2 * LONG)?;
    // Or the idle rank would spend the next creation's deadline on this wait.
    place().barrier()
}

fn large_groups_of_sums_time_out() -> Outcome {
    let rig = Rig::new(1)?;
    rig.assert_is_aborted(|| rig.sums(OPERATIONS))
}

fn large_groups_of_sends_time_out() -> Outcome {
    let rig = Rig::new(1)?;
    let (comm, stream) = (&rig.comm, &rig.streams[0]);
    rig.assert_is_aborted(|| {
        let mut group = Together::new();
        for part in &rig.parts {
            if comm.rank() == 0 {
                group.send(comm, stream, part, 1)?;
            } else {
                group.recv(comm, stream, part, 0)?;
            }
        }
        group.launch()
    })
}

fn calls_on_many_streams_time_out() -> Outcome {
    let rig = Rig::new(64)?;
    let sum = |(stream, part)| rig.comm.all_reduce_in_place(stream, part, Sum);
    rig.assert_is_aborted(|| rig.streams.iter().zip(&rig.parts).try_for_each(sum))
}

fn threads_that_launch_at_once_time_out() -> Outcome {
    let rig = Rig::new(8)?;
    rig.sums(OPERATIONS)?;
    rig.assert_times_out(|| {
        let launch =
            |stream| std::iter::repeat(()).try_for_each(|()| rig.sums_on(stream, OPERATIONS));
        thread::scope(|scope| {
            let threads: Vec<_> = rig.streams.iter().map(|it| scope.spawn(|| launch(it))).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap())
        })
    })?;
    await_abort()
}

/// Rank 1 answers only once rank 0 has got past its receives.
fn hundreds_of_receives_can_be_posted() -> Outcome {
    let rig = Rig::new(4)?;
    let exchange = |count: usize| {
        rig.streams.iter().cycle().zip(&rig.parts[..count]).try_for_each(|(stream, part)| match rig
            .comm
            .rank()
        {
            0 => rig.comm.recv(stream, part, 1),
            _ => stream.fill(part, 3).and_then(|()| rig.comm.send(stream, part, 0)),
        })
    };
    exchange(1)?;
    if rig.comm.rank() == 0 {
        exchange(400)?;
    }
    place().barrier()?;
    if rig.comm.rank() == 1 {
        exchange(400)?;
    }
    rig.comm.device().synchronize()?;
    assert_same(&rig.streams[0].download(&rig.parts[399])?, &[3; 256]);
    place().barrier()
}

fn a_group_that_has_grown_times_out() -> Outcome {
    let rig = Rig::new(1)?;
    rig.sums(1)?;
    rig.assert_times_out(|| rig.sums(OPERATIONS))
}

fn calls_among_foreign_work_time_out() -> Outcome {
    let rig = Rig::new(1)?;
    let (stream, (first, rest)) = (&rig.streams[0], rig.parts.split_first().unwrap());
    let step = || {
        ext::submit(stream, "a layer", |work| {
            rest.iter().try_for_each(|part| work.copy_buffer(first, part))
        })?;
        rig.comm.all_reduce_in_place(stream, first, Sum)
    };
    step()?;
    rig.assert_times_out(step)
}

fn a_group_beyond_the_limit_runs_alone() -> Outcome {
    const COUNT: usize = 9000;
    let (comm, stream) = fresh()?;
    // Over sockets, each of these sums waits for the scheduler several times.
    comm.set_timeout(2 * LONG)?;
    let all = stream.upload(&[1_u32; COUNT])?;
    for _ in 0..2 {
        let mut group = Together::new();
        for part in all.chunks(1)? {
            group.all_reduce_in_place(&comm, &stream, &part, Sum)?;
        }
        group.launch()?;
    }
    assert_same(&stream.download(&all)?, &[4; COUNT]);
    place().barrier()
}

/// Rank 0 begins a first receive on one communicator, which its peer answers only after another.
fn a_first_call_lets_another_communicator_pass() -> Outcome {
    let ((first, its_stream), (second, stream)) = (fresh()?, fresh()?);
    assert_works(&second, &stream)?;
    let x = its_stream.upload(&[first.rank() as u32])?;
    thread::scope(|scope| {
        let receive = (first.rank() == 0).then(|| scope.spawn(|| first.recv(&its_stream, &x, 1)));
        thread::sleep(MOMENT);
        assert_works(&second, &stream)?;
        match receive {
            Some(receive) => receive.join().unwrap()?,
            None => first.send(&its_stream, &x, 0)?,
        }
        assert_eq!(its_stream.download(&x)?, [1]);
        place().barrier()
    })
}

fn first_calls_on_one_device_take_turns() -> Outcome {
    /// A first call lets others pass after this long.
    const LONGEST_DEVICE_LOCK: Duration = Duration::from_millis(250);
    let (second, broadcasts) = first_within(LONGEST_DEVICE_LOCK, || {
        let ranks = [fresh()?, fresh()?];
        let (fault, before) = (Fault::hang("ncclAllReduce").inject()?, emulator::call_counts());
        ranks[1].0.set_timeout(MOMENT / 2)?;
        let x = ranks[1].1.upload(&[1_u32])?;
        thread::scope(|scope| {
            let start = Instant::now();
            let first = scope.spawn(|| assert_works(&ranks[0].0, &ranks[0].1));
            assert!(fault.wait_for_hit(PATIENCE));
            let second = ranks[1].0.broadcast_in_place(&ranks[1].1, &x, 0);
            let taken = start.elapsed();
            let broadcasts = emulator::call_counts().since(&before).get("ncclBroadcast");
            drop(fault);
            first.join().unwrap().map(|()| (taken, (second, broadcasts)))
        })
    })?;
    assert_fails!(second, Timeout);
    assert_eq!(broadcasts, 0);
    Ok(())
}
