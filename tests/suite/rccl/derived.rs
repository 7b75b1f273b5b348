//! Splitting and shrinking.

use std::pin::pin;
use std::sync::{Arc, Barrier};
use std::task::{Context, Wake, Waker};

use rccl::Communicator;
use rccl::ReduceOp::Sum;
use rccl::hip::{CaptureRule, Stream};

use super::peers::{Fate, after};
use super::world::{
    DEADLINE, MONITOR, assert_works, capture, fresh, in_time, job, on_threads, shared, threads,
};
use crate::harness::{Case, End, Group, Need, Outcome, place};
use crate::support::{MOMENT, PATIENCE, assert_fails, assert_refused, hold};

const SHRINK: Need = Need::RcclVersion(2, 27);

pub fn groups() -> Vec<Group> {
    let as_threads = |size| {
        let case = |name, body: fn((Communicator, Stream)) -> Outcome| {
            Case::named(name, move || on_threads(size, |comm, stream| body((comm, stream))))
        };
        threads("derived", size)
            .needs(Need::RcclVersion(2, 18))
            .case(case("split_follows_colors_and_keys", split))
            .case(case("shrink_drops_a_rank", shrink).needs(SHRINK))
    };
    let killed = |topic| {
        let one_host = Need::That("ranks on one host", |machine| !machine.uses_sockets(3));
        job(topic, 3).needs(SHRINK).needs(one_host)
    };
    vec![
        job("derived", 3)
            .needs(Need::RcclVersion(2, 18))
            .case(Case::named("split_follows_colors_and_keys", || shared().and_then(split)))
            .case(Case::named("shrink_drops_a_rank", || shared().and_then(shrink)).needs(SHRINK))
            .case(Case::new(survivors_go_on_without_a_silent_rank).needs(SHRINK).leaking()),
        job("derived::unmonitored", 3)
            .env(MONITOR, 0)
            .needs(SHRINK)
            .case(Case::named("shrink_drops_a_rank", || shared().and_then(shrink)))
            .case(Case::new(survivors_go_on_without_a_silent_rank).leaking())
            .case(
                Case::new(a_shrink_lends_no_memory_that_it_may_still_write)
                    .needs(Need::Emulator)
                    .leaking(),
            ),
        killed("derived::killed")
            .case(Case::new(survivors_abort_after_the_news).ending(2, End::Killed)),
        killed("derived::killed::monitored")
            .case(Case::new(survivors_go_on_without_a_killed_rank).ending(2, End::Killed)),
        killed("derived::killed::unmonitored")
            .env(MONITOR, 0)
            .case(Case::new(survivors_go_on_without_a_killed_rank).ending(2, End::Killed)),
        job("derived", 2)
            .needs(Need::RcclVersion(2, 18))
            .case(Case::new(a_split_that_a_rank_skips_times_out).leaking()),
        as_threads(8),
        as_threads(4).case(a_child_outlives_its_aborted_parent),
        threads("derived", 2).needs(SHRINK).case(bad_requests_harm_nothing),
    ]
}

/// The ranks of `parent` that make up `child`, in its order.
fn members(parent: &Communicator, child: &Communicator, stream: &Stream) -> Outcome<Vec<usize>> {
    let all = stream.alloc(child.size())?;
    child.all_gather(stream, &stream.upload(&[parent.rank()])?, &all)?;
    let members = stream.download(&all)?;
    assert_eq!(members[child.rank()], parent.rank());
    assert_eq!((child.device(), child.timeout()), (parent.device(), parent.timeout()));
    Ok(members)
}

fn split((comm, stream): (Communicator, Stream)) -> Outcome {
    let color = |rank: usize| (rank != 1).then_some(rank % 2);
    let child = comm.split(color(comm.rank()), comm.size() - comm.rank())?;
    assert_eq!(child.is_none(), comm.rank() == 1);
    if let Some(child) = &child {
        let alike = (0..comm.size()).rev().filter(|&rank| color(rank) == color(comm.rank()));
        assert_eq!(members(&comm, child, &stream)?, alike.collect::<Vec<_>>());
    }
    assert_works(&comm, &stream)
}

fn shrink((comm, stream): (Communicator, Stream)) -> Outcome {
    assert_works(&comm, &stream)?;
    if comm.rank() != 1 {
        let rest: Vec<_> = (0..comm.size()).filter(|&rank| rank != 1).collect();
        assert_eq!(members(&comm, &comm.shrink(&[1, 1])?, &stream)?, rest);
    }
    assert_works(&comm, &stream)
}

fn go_on_without_rank_2(comm: &Communicator, stream: &Stream) -> Outcome {
    let x = stream.upload(&[1_u32])?;
    // If both had work, the first to abort could finish the other's with garbage.
    if comm.rank() == 0 {
        comm.all_reduce_in_place(stream, &x, Sum)?;
        assert_fails!(stream.synchronize_timeout(MOMENT), Timeout);
    }
    let child = comm.abort_and_shrink(&[2])?;
    let results = [comm.health(), stream.download(&x).map(drop)];
    for result in results.into_iter().take(2 - comm.rank()) {
        assert_fails!(result, Aborted, "shrunk");
    }
    assert_eq!(members(comm, &child, &comm.device().stream()?)?, [0, 1]);
    Ok(())
}

fn survivors_go_on_without_a_silent_rank() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    place().barrier()?;
    if comm.rank() != 2 {
        go_on_without_rank_2(&comm, &stream)?;
    }
    place().barrier()
}

/// With the polling thread stalled, nothing notices that the shrink's own work has ended. The emulator
/// reports a race if a new stream gets that work's memory.
fn a_shrink_lends_no_memory_that_it_may_still_write() -> Outcome {
    struct Stall(Barrier);
    impl Wake for Stall {
        fn wake(self: Arc<Self>) {
            self.0.wait();
            self.0.wait();
        }
    }
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (held, stall) = (hold(&stream)?, Arc::new(Stall(Barrier::new(2))));
    let (future, waker) = (pin!(stream.record_event()?.into_future()), Waker::from(stall.clone()));
    assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    drop(held);
    stall.0.wait();
    place().barrier()?;
    if comm.rank() == 0 {
        comm.all_reduce_in_place(&stream, &stream.upload(&[1_u32])?, Sum)?;
    }
    if comm.rank() != 2 {
        let child = comm.abort_and_shrink(&[2])?;
        // Each new stream takes one of the idle segments.
        let take = |_| comm.device().stream()?.alloc_zeroed::<u32>(1);
        let _taken = (0..8).map(take).collect::<rccl::Result<Vec<_>>>()?;
        assert_works(&child, &comm.device().stream()?)?;
    }
    stall.0.wait();
    place().barrier()
}

/// Over sockets, a real library may report the loss first, and then there is nothing left to shrink.
fn survivors_go_on_without_a_killed_rank() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    place().barrier()?;
    if comm.rank() == 2 {
        place().die();
    }
    go_on_without_rank_2(&comm, &stream)
}

/// A failure that the program has not heard of gives way to its own abort.
fn survivors_abort_after_the_news() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, rccl::ReduceOp::Sum))?;
    let (tell, news) = std::sync::mpsc::channel();
    comm.on_failure(move |_| _ = tell.send(()));
    place().barrier()?;
    if comm.rank() == 2 {
        place().die();
    }
    news.recv_timeout(PATIENCE)?;
    let expected = ["Timeout", "Aborted"][comm.rank()];
    if comm.rank() == 0 {
        assert_fails!(comm.health(), Timeout);
    }
    comm.abort();
    // By then the graph is destroyed, and its handle has an error of its own.
    crate::support::settle()?;
    for error in [comm.health().unwrap_err(), stream.launch_graph(&exec).unwrap_err()] {
        assert!(format!("{:?}", error.kind()).starts_with(expected), "{error}");
        assert_eq!(error.attachment::<rccl::Verdict>().ok_or("no verdict")?.ranks(), [2]);
    }
    Ok(())
}

fn a_split_that_a_rank_skips_times_out() -> Outcome {
    let (comm, _) = fresh()?;
    after(Fate::Silent, || {
        comm.set_timeout(DEADLINE)?;
        assert_fails!(in_time(DEADLINE, || comm.split(0, 0)), Timeout, "splitting", "rank 0");
        assert_fails!(comm.health(), Timeout);
        Ok(())
    })
}

fn a_child_outlives_its_aborted_parent() -> Outcome {
    let all_have_split = std::sync::Barrier::new(4);
    on_threads(4, |comm, stream| {
        let child = comm.split(comm.rank() / 2, 0)?.ok_or("no child")?;
        all_have_split.wait();
        comm.abort();
        assert_fails!(comm.split(0, 0), Aborted);
        assert_fails!(comm.shrink(&[(comm.rank() + 1) % 4]), Aborted);
        assert_works(&child, &stream)
    })
}

fn bad_requests_harm_nothing() -> Outcome {
    on_threads(2, |comm, stream| {
        assert_fails!(comm.split(usize::MAX, 0), InvalidArgument, "color");
        assert_fails!(comm.split(0, usize::MAX), InvalidArgument, "key");
        assert_fails!(comm.shrink(&[]), InvalidArgument, "no rank");
        assert_fails!(comm.shrink(&[2]), InvalidArgument, "rank 2");
        assert_fails!(comm.abort_and_shrink(&[comm.rank()]), InvalidArgument, "must not call");
        let _empty = capture(&stream, || {
            assert_refused(comm.split(0, 0), CaptureRule::ForbiddenByMode);
            assert_refused(comm.shrink(&[1 - comm.rank()]), CaptureRule::ForbiddenByMode);
            Ok(())
        })?;
        assert_works(&comm, &stream)
    })
}
