//! Ending a communicator beside other communicators, ranks in the same process, and captures.

use std::thread::sleep;
use std::time::{Duration, Instant};

use rccl::ReduceOp::Sum;
use rccl::hip::emulator::{self, Fault};
use rccl::hip::{Buffer, CaptureOptions, CaptureRule, Stream, StreamOptions};
use rccl::{Communicator, CommunicatorOptions, Group as Together};

use super::peers::{Fate, after};
use super::world::{
    DEADLINE, MONITOR, assert_works, each_on_a_thread, emulated, fresh, in_time, job, local,
    threads,
};
use crate::harness::{self, Case, Group, Need, Outcome, place};
use crate::support::{
    MOMENT, PATIENCE, assert_fails, assert_refused, eventually, first_within, settle,
};

/// Long enough for a library to get to the frees of a destroy or an abort.
const TEARDOWN: Duration = Duration::from_millis(1200);

type End = fn(Communicator);
const ENDS: [(&str, End); 2] = [("drop", drop), ("abort", |comm| comm.abort())];

pub fn groups() -> Vec<Group> {
    let for_each_end = |name: &'static str, body: fn(End) -> Outcome| {
        ENDS.map(|(how, end)| Case::named(format!("{name}_on_{how}"), move || body(end)))
    };
    vec![
        job("teardown", 2)
            .cases(for_each_end("a_send_passes_a_posted_receive", a_send_passes_a_posted_receive))
            .cases(for_each_end("captures_stay_intact", captures_stay_intact))
            .case(a_send_passes_the_abort_of_running_work)
            .case(close_gets_past_steady_traffic)
            .case(close_names_the_collective_in_its_way)
            .case(Case::new(creation_names_the_collective_in_its_way).needs(Need::NOT_NVIDIA))
            .case(
                Case::new(a_capture_that_outlasts_an_abort_names_it)
                    .needs(Need::NOT_NVIDIA)
                    .leaking(),
            ),
        job("teardown", 1).cases(for_each_end("captures_stay_intact", captures_stay_intact)),
        threads("teardown::unmonitored", 3)
            .env(MONITOR, 0)
            .case(an_idle_ranks_abort_spares_a_busy_sibling)
            .case(Case::new(a_busy_ranks_abort_stops_its_siblings).needs(Need::NOT_NVIDIA))
            .case(busy_siblings_time_out_together)
            .case(Case::new(a_late_sibling_times_out_too).needs(Need::NOT_NVIDIA))
            .case(Case::new(siblings_shrink_after_a_busy_ranks_abort).needs(SHRINK)),
        threads("teardown", 3)
            .case(an_abort_fails_the_siblings_that_need_its_rank)
            .case(siblings_that_are_aborted_in_turn_each_have_their_own_error)
            .case(a_group_of_idle_siblings_hears_of_an_abort_on_its_streams)
            .case(busy_siblings_time_out_together)
            .case(one_thread_closes_its_ranks_in_turn)
            .case(Case::new(a_split_with_an_aborted_parent_starts_nowhere).needs(SPLIT))
            .case(Case::new(siblings_shrink_after_a_busy_ranks_abort).needs(SHRINK)),
        threads("teardown::exit", 3).case(
            Case::new(exit_spares_kernels_that_are_ending).ending(0, harness::End::Status(7)),
        ),
        emulated("teardown")
            .case(a_collective_waits_for_a_free_that_has_begun)
            .case(a_destroy_waits_for_a_capture_that_could_not_be_ended),
    ]
}

const SPLIT: Need = Need::RcclVersion(2, 18);
const SHRINK: Need = Need::RcclVersion(2, 27);

/// A pipeline of two stages, with a communicator for each direction.
struct Pipeline {
    forward: (Communicator, Stream),
    backward: (Communicator, Stream),
    data: [Buffer<u32>; 2],
}

impl Pipeline {
    fn connected() -> Outcome<Self> {
        let (forward, backward) = (fresh()?, Communicator::from_env()?);
        // Streams of one priority can share a hardware queue, where a send would wait for the receive.
        let receiver = backward.device().stream_with(StreamOptions::new().priority(-1))?;
        let backward = (backward, receiver);
        let data = [forward.1.upload(&[7])?, backward.1.upload(&[0])?];
        let pipeline = Self { forward, backward, data };
        pipeline.send()?;
        pipeline.post_receive()?;
        pipeline.answer()?;
        pipeline.finish()?;
        Ok(pipeline)
    }

    fn post_receive(&self) -> Outcome {
        let (comm, stream) = &self.backward;
        stream.zero(&self.data[1])?;
        if comm.rank() == 0 {
            comm.recv(stream, &self.data[1], 1)?;
        }
        Ok(())
    }

    fn send(&self) -> Outcome {
        let (comm, stream) = &self.forward;
        if comm.rank() == 0 {
            comm.send(stream, &self.data[0], 1)?;
        }
        Ok(())
    }

    fn answer(&self) -> Outcome {
        let ((forward, stream), (backward, _)) = (&self.forward, &self.backward);
        if forward.rank() == 1 {
            forward.recv(stream, &self.data[0], 0)?;
            stream.synchronize()?;
            backward.send(stream, &self.data[0], 0)?;
        }
        Ok(())
    }

    fn finish(&self) -> Outcome {
        self.forward.1.synchronize()?;
        let expected = if place().rank == 0 { 7 } else { 0 };
        assert_eq!(self.backward.1.download(&self.data[1])?, [expected]);
        place().barrier()
    }

    /// Runs `meanwhile` while rank 0 has a receive that is answered only after its send.
    fn step(&self, meanwhile: impl FnOnce() -> Outcome) -> Outcome {
        self.backward.0.set_timeout(PATIENCE / 2)?;
        self.post_receive()?;
        meanwhile()?;
        self.send()?;
        self.answer()?;
        self.finish()
    }
}

fn used() -> Outcome<Communicator> {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    place().barrier().map(|()| comm)
}

fn a_send_passes_a_posted_receive(end: End) -> Outcome {
    let (pipeline, idle) = (Pipeline::connected()?, used()?);
    pipeline.step(|| {
        end(idle);
        sleep(TEARDOWN);
        Ok(())
    })
}

fn a_send_passes_the_abort_of_running_work() -> Outcome {
    let (pipeline, stuck) = (Pipeline::connected()?, used()?);
    let stream = stuck.device().stream_with(StreamOptions::new().priority(1))?;
    let x = stream.upload(&[1_u32])?;
    pipeline.step(|| {
        if stuck.rank() == 0 {
            stuck.all_reduce_in_place(&stream, &x, Sum)?;
            stuck.abort();
            assert_fails!(stream.synchronize(), Aborted);
            sleep(TEARDOWN);
        }
        Ok(())
    })?;
    stuck.abort();
    Ok(())
}

fn close_names_the_collective_in_its_way() -> Outcome {
    let (pipeline, idle) = (Pipeline::connected()?, used()?);
    pipeline.step(|| {
        if idle.rank() == 0 {
            assert_fails!(idle.clone().close(MOMENT), Timeout, "cannot be freed", "recv", file!());
        }
        Ok(())
    })
}

/// Each step is enqueued before the last has finished, until both ranks have closed.
fn close_gets_past_steady_traffic() -> Outcome {
    let ((comm, stream), idle) = (fresh()?, used()?);
    let (x, has_closed) = (stream.upload(&[0_u32])?, stream.upload(&[0_u32])?);
    std::thread::scope(|scope| {
        let (mut closing, mut last) = (None, stream.record_event()?);
        for step in 0.. {
            stream.run_once_on_host(|| sleep(MOMENT / 10))?;
            comm.all_reduce_in_place(&stream, &x, Sum)?;
            std::mem::replace(&mut last, stream.record_event()?).synchronize()?;
            let closing =
                closing.get_or_insert_with(|| scope.spawn(|| idle.clone().close(PATIENCE)));
            if step % 8 == 7 {
                let side = comm.device().stream()?;
                side.fill(&has_closed, u32::from(closing.is_finished()))?;
                comm.all_reduce_in_place(&side, &has_closed, Sum)?;
                let agreed = side.record_event()?;
                stream.run_once_on_host(|| sleep(MOMENT / 10))?;
                comm.all_reduce_in_place(&stream, &x, Sum)?;
                agreed.synchronize()?;
                if side.download(&has_closed)? == [2] {
                    break;
                }
            }
        }
        closing.map_or(Ok(()), |closing| closing.join().unwrap())?;
        Ok(stream.synchronize()?)
    })
}

fn creation_names_the_collective_in_its_way() -> Outcome {
    let pipeline = Pipeline::connected()?;
    let devices = [pipeline.forward.0.device().clone()];
    pipeline.post_receive()?;
    if place().rank == 0 {
        let options = CommunicatorOptions::new().timeout(DEADLINE);
        let created = in_time(DEADLINE, || Communicator::init_all_with(&devices, &options));
        let error = assert_fails!(created, Timeout, "is unfinished on device", "recv", file!());
        assert!(!error.to_string().contains("has died"), "{error}");
    }
    place().barrier()?;
    if place().rank == 1 {
        pipeline.backward.0.send(&pipeline.forward.1, &pipeline.data[0], 0)?;
    }
    pipeline.finish()
}

fn captures_stay_intact(end: End) -> Outcome {
    let (before, during) = (used()?, used()?);
    let mut stream = during.device().stream()?;
    let x = stream.upload(&[0_u32])?;
    let fill_slowly = |stream: &mut Stream, value, meanwhile: &mut dyn FnMut()| -> Outcome {
        let (graph, ()) = stream.capture(|cap| {
            meanwhile();
            sleep(TEARDOWN);
            cap.fill(&x, value)
        })?;
        stream.launch_graph(&graph.instantiate()?)?;
        assert_eq!(stream.download(&x)?, [value]);
        Ok(())
    };
    // The first is being freed when its capture begins.
    end(before);
    sleep(MOMENT / 10);
    fill_slowly(&mut stream, 1, &mut || ())?;
    let mut during = Some(during);
    fill_slowly(&mut stream, 2, &mut || during.take().into_iter().for_each(end))?;
    settle()?;
    assert_eq!(emulator::resources().communicators, 0);
    Ok(())
}

/// The driver keeps such a capture until its stream is destroyed.
fn a_destroy_waits_for_a_capture_that_could_not_be_ended() -> Outcome {
    let (comm, mut stream) = fresh()?;
    let slow_destroy = Fault::hang("hipStreamDestroy").inject()?;
    let _failing_end = Fault::error("hipStreamEndCapture", 3).times(1).inject()?;
    assert_fails!(stream.capture(|_| rccl::Result::Ok(())), Library, "hipStreamEndCapture");
    assert!(slow_destroy.wait_for_hit(PATIENCE));
    assert_fails!(comm.close(TEARDOWN), Timeout, "a capture is open");
    drop(slow_destroy);
    settle()?;
    assert_eq!(emulator::resources().communicators, 0);
    Ok(())
}

fn a_capture_that_outlasts_an_abort_names_it() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    after(Fate::Silent, || {
        let guard = comm.device().stream()?.begin_capture(CaptureOptions::new())?;
        comm.all_reduce_in_place(&stream, &x, Sum)?;
        comm.abort();
        assert_fails!(stream.clone().close(PATIENCE), Aborted);
        sleep(TEARDOWN);
        let error = assert_refused(guard.end(), CaptureRule::Invalidated).to_string();
        assert!(
            error.contains("communicator was aborted") && !error.contains("other code"),
            "{error}"
        );
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

type Local = (Communicator, Stream, Buffer<u32>);

/// Three ranks in this process, which have already run a sum of one `u32`.
fn siblings() -> Outcome<Vec<Local>> {
    let with_data = |(comm, stream): (_, Stream)| Ok((comm, stream.clone(), stream.upload(&[1])?));
    let ranks = local(3, &CommunicatorOptions::new())?.into_iter().map(with_data);
    let ranks: Vec<Local> = ranks.collect::<Outcome<_>>()?;
    each_on_a_thread(&ranks, |(comm, stream, _)| assert_works(comm, stream))?;
    Ok(ranks)
}

fn sum((comm, stream, x): &Local) -> rccl::Result<()> {
    comm.all_reduce_in_place(stream, x, Sum)
}

fn an_idle_ranks_abort_spares_a_busy_sibling() -> Outcome {
    let ranks = siblings()?;
    sum(&ranks[0])?;
    ranks[1].0.abort();
    sleep(TEARDOWN);
    // This kernel starts after the abort, and uses the aborted rank's connections too.
    sum(&ranks[2])?;
    sleep(MOMENT);
    for (comm, stream, _) in [&ranks[0], &ranks[2]] {
        comm.health()?;
        assert!(!stream.query()?);
    }
    ranks.iter().for_each(|(comm, ..)| comm.abort());
    assert_fails!(ranks[0].1.synchronize(), Aborted);
    Ok(settle()?)
}

fn a_busy_ranks_abort_stops_its_siblings() -> Outcome {
    let ranks = siblings()?;
    ranks[..2].iter().try_for_each(sum)?;
    ranks[0].0.abort();
    assert_fails!(ranks[1].1.synchronize(), Library, "rank 0 was aborted", file!());
    settle()?;
    assert_fails!(sum(&ranks[2]), Library, "rank 0 was aborted");
    assert_eq!(ranks[2].1.download(&ranks[2].2)?, [1]);
    Ok(())
}

fn an_abort_fails_the_siblings_that_need_its_rank() -> Outcome {
    for busy in [0..2, 1..2] {
        let ranks = siblings()?;
        ranks[busy].iter().try_for_each(sum)?;
        ranks[0].0.abort();
        assert_fails!(ranks[1].1.synchronize(), Timeout, "rank 0", "was aborted at", file!());
        settle()?;
        assert_eq!(ranks[2].1.download(&ranks[2].2)?, [1]);
        // An idle rank hears of it where a busy one would.
        sum(&ranks[2])?;
        assert_fails!(ranks[2].1.synchronize(), Timeout, "rank 0", "was aborted at");
        assert_fails!(ranks[2].0.device().stream()?.download(&ranks[2].2), Timeout);
        assert_fails!(ranks[2].0.stream_barrier(&ranks[2].0.device().stream()?), Timeout);
    }
    Ok(())
}

fn a_group_of_idle_siblings_hears_of_an_abort_on_its_streams() -> Outcome {
    let ranks = siblings()?;
    sum(&ranks[0])?;
    ranks[0].0.abort();
    eventually("the others were told", || ranks.iter().all(|it| it.0.report().failure.is_some()));
    let sums = || {
        let mut group = Together::new();
        for (comm, stream, x) in ranks[1..].iter().chain(&ranks[1..]) {
            group.all_reduce_in_place(comm, stream, x, Sum)?;
        }
        group.launch()
    };
    sums()?;
    for (comm, stream, x) in &ranks[1..] {
        assert_fails!(stream.download(x), Timeout, &format!("on rank {}", comm.rank()));
    }
    assert_fails!(sums(), Timeout, "was aborted at");
    Ok(settle()?)
}

fn siblings_that_are_aborted_in_turn_each_have_their_own_error() -> Outcome {
    /// The peers hear of an abort after this long.
    const ABORT_GRACE: Duration = Duration::from_millis(250);
    let ranks = first_within(ABORT_GRACE, || {
        let ranks = siblings()?;
        ranks[..2].iter().try_for_each(sum)?;
        let start = Instant::now();
        ranks[0].0.abort();
        sleep(MOMENT / 10);
        ranks[1..].iter().for_each(|(comm, ..)| comm.abort());
        Ok((start.elapsed(), ranks))
    })?;
    ranks.iter().for_each(|(comm, ..)| drop(assert_fails!(comm.health(), Aborted)));
    Ok(settle()?)
}

fn busy_siblings_time_out_together() -> Outcome {
    for _ in 0..3 {
        let ranks = siblings()?;
        ranks[1..].iter().try_for_each(sum)?;
        ranks.iter().try_for_each(|(comm, ..)| comm.set_timeout(MOMENT * 4))?;
        for (comm, stream, _) in &ranks[1..] {
            assert_fails!(stream.synchronize(), Timeout, &format!("on rank {}", comm.rank()));
        }
    }
    Ok(settle()?)
}

fn a_late_sibling_times_out_too() -> Outcome {
    let ranks = siblings()?;
    ranks[0].0.set_timeout(MOMENT)?;
    sum(&ranks[0])?;
    assert_fails!(ranks[0].1.synchronize(), Timeout);
    eventually("the abort reached the sibling", || ranks[1].0.health().is_err());
    assert_fails!(sum(&ranks[1]), Timeout, "rank 0 was aborted");
    Ok(())
}

/// The idle ranks must not be freed while the aborted rank's kernels still run, one after another.
fn exit_spares_kernels_that_are_ending() -> Outcome {
    let ranks = siblings()?;
    (0..100).try_for_each(|_| {
        ranks[0].1.run_once_on_host(|| sleep(MOMENT / 10))?;
        sum(&ranks[0])
    })?;
    std::process::exit(7)
}

fn one_thread_closes_its_ranks_in_turn() -> Outcome {
    siblings()?.into_iter().try_for_each(|(comm, ..)| comm.close(PATIENCE))?;
    Ok(settle()?)
}

fn a_split_with_an_aborted_parent_starts_nowhere() -> Outcome {
    let ranks = siblings()?;
    let twice = [&ranks[0], &ranks[0]].map(|(comm, ..)| (comm, Some(0), 0));
    assert_fails!(Communicator::split_all(twice), InvalidArgument, "twice");
    ranks[2].0.abort();
    assert_fails!(
        Communicator::split_all(ranks.iter().map(|(comm, ..)| (comm, Some(0), 0))),
        Aborted
    );
    // A rank that had begun the split would never get to this.
    let mut group = Together::new();
    let [(first, first_stream, x), (second, second_stream, y), _] = &ranks[..] else {
        unreachable!()
    };
    first_stream.fill(x, 9)?;
    group.send(first, first_stream, x, 1)?;
    group.recv(second, second_stream, y, 0)?;
    group.launch()?;
    assert_eq!(second_stream.download(y)?, [9]);
    Ok(())
}

fn siblings_shrink_after_a_busy_ranks_abort() -> Outcome {
    let ranks = siblings()?;
    sum(&ranks[2])?;
    ranks[2].0.abort();
    assert_fails!(ranks[2].1.clone().close(PATIENCE), Aborted);
    each_on_a_thread(&ranks[..2], |(comm, ..)| {
        assert_works(&comm.abort_and_shrink(&[2])?, &comm.device().stream()?)
    })
}

fn a_collective_waits_for_a_free_that_has_begun() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    drop(stream.alloc::<u8>(256 << 20)?);
    let (fault, before) = (Fault::hang("hipFree").inject()?, emulator::call_counts());
    std::thread::scope(|scope| {
        let trim = scope.spawn(|| comm.device().trim_pool());
        assert!(fault.wait_for_hit(PATIENCE));
        let call = scope.spawn(|| comm.all_reduce_in_place(&stream, &x, Sum));
        sleep(MOMENT * 4);
        assert_eq!(emulator::call_counts().since(&before).get("ncclAllReduce"), 0);
        // A free that never ends holds it back only for a while.
        call.join().unwrap()?;
        drop(fault);
        assert!(trim.join().unwrap()? > 0);
        Ok(())
    })
}
