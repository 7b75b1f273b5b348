//! Less common places to be in when a peer falls silent or the communicator is aborted.

use rccl::ReduceOp::Sum;
use rccl::hip::emulator::{self, Fault};
use rccl::hip::{Buffer, CaptureMode, CaptureOptions, Stream};
use rccl::{Communicator, CommunicatorOptions, Result};

use super::peers::{Fate, after, assert_lost};
use super::world::{DEADLINE, assert_works, capture, emulated, fresh, in_time, job, with_stream};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{PATIENCE, assert_fails, on_another_thread, settle};

pub fn groups() -> Vec<Group> {
    vec![
        job("stalls", 2)
            .needs(Need::RcclVersion(2, 19))
            .case(an_abort_during_a_capture_spoils_its_graph)
            .case(replays_without_pause_time_out)
            .case(Case::new(a_first_call_in_a_capture_times_out).leaking())
            .case(Case::new(a_first_call_behind_a_stuck_one_times_out).leaking()),
        job("stalls::more", 2)
            .needs(Need::Devices(2))
            // RCCL's abort invalidates every capture in the process.
            .case(Case::new(deadlines_hold_while_another_stream_captures).needs(Need::Emulator))
            .case(the_agreement_check_times_out)
            .case(one_failure_spares_other_communicators)
            .case(Case::new(a_window_that_a_rank_skips_times_out).needs(Need::Emulator).leaking()),
        emulated("stalls").case(Case::new(any_one_call_may_fail).leaking()),
    ]
}

/// Rank 0 runs `wait` on a connected communicator while rank 1 says nothing, and it must time out.
fn assert_times_out(
    (comm, stream): &(Communicator, Stream),
    wait: impl FnOnce(&Communicator, &Stream, &Buffer<u32>) -> Result<()>,
) -> Outcome {
    assert_works(comm, stream)?;
    let x = stream.upload(&[1_u32])?;
    after(Fate::Silent, || {
        comm.set_timeout(DEADLINE)?;
        assert_lost(Fate::Silent, "the wait", in_time(DEADLINE, || wait(comm, stream, &x)));
        assert_lost(Fate::Silent, "health", comm.health());
        Ok(())
    })?;
    comm.abort();
    Ok(())
}

fn an_abort_during_a_capture_spoils_its_graph() -> Outcome {
    let (comm, mut stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    let captured = stream.capture(|cap| {
        comm.all_reduce_in_place(cap, &x, Sum)?;
        place().barrier().unwrap();
        on_another_thread(|| comm.abort());
        assert_fails!(comm.all_reduce_in_place(cap, &x, Sum), Aborted);
        Ok(())
    });
    let launch = |(graph, ()): &(rccl::hip::Graph, ())| stream.launch_graph(&graph.instantiate()?);
    assert_fails!(captured.as_ref().map_err(Clone::clone).and_then(launch), Aborted);
    settle()?;
    assert_eq!(emulator::resources().communicators, 0);
    assert_eq!(stream.download(&x)?, [1]);
    Ok(())
}

fn replays_without_pause_time_out() -> Outcome {
    let rank @ (comm, stream) = &fresh()?;
    let x = stream.upload(&[1_u32])?;
    let exec = capture(stream, || comm.all_reduce_in_place(stream, &x, Sum))?;
    assert_times_out(rank, |_, stream, _| {
        loop {
            stream.launch_graph(&exec)?;
        }
    })
}

fn a_first_call_in_a_capture_times_out() -> Outcome {
    assert_times_out(&fresh()?, |comm, stream, x| {
        let (graph, ()) = stream.clone().capture(|cap| comm.recv(cap, x, 1))?;
        stream.launch_graph(&graph.instantiate()?)?;
        stream.synchronize()
    })
}

fn a_first_call_behind_a_stuck_one_times_out() -> Outcome {
    assert_times_out(&fresh()?, |comm, stream, x| {
        comm.all_reduce_in_place(stream, x, Sum)?;
        let error =
            assert_fails!(comm.recv(stream, x, 1).and_then(|()| stream.synchronize()), Timeout);
        assert!(error.to_string().starts_with("operation #2, all_reduce"), "{error}");
        comm.device().stream()?.download(x).map(drop)
    })
}

fn deadlines_hold_while_another_stream_captures() -> Outcome {
    assert_times_out(&fresh()?, |comm, stream, x| {
        comm.all_reduce_in_place(stream, x, Sum)?;
        let options = CaptureOptions::new().mode(CaptureMode::Global);
        let guard = comm.device().stream()?.begin_capture(options)?;
        while comm.health().is_ok() {
            std::thread::sleep(DEADLINE / 100);
        }
        drop(guard.end().expect("the abort harmed the capture"));
        stream.synchronize()
    })
}

fn the_agreement_check_times_out() -> Outcome {
    let comm = Communicator::from_env_with(&CommunicatorOptions::new().check_agreement(true))?;
    assert_times_out(&with_stream(comm)?, |comm, stream, x| {
        comm.all_reduce_in_place(stream, x, Sum)
    })
}

fn one_failure_spares_other_communicators() -> Outcome {
    let (other, its_stream) = fresh()?;
    assert_works(&other, &its_stream)?;
    assert_times_out(&fresh()?, |comm, stream, x| {
        comm.all_reduce_in_place(stream, x, Sum)?;
        stream.synchronize()
    })?;
    assert_works(&other, &its_stream)
}

fn a_window_that_a_rank_skips_times_out() -> Outcome {
    assert_times_out(&fresh()?, |comm, _, _| {
        comm.register_window(&comm.alloc::<u8>(4096)?).map(drop)
    })
}

/// Whichever C call fails, the result is right or an error, and no rule is broken.
fn any_one_call_may_fail() -> Outcome {
    let program = |timeout| {
        let options = CommunicatorOptions::new().timeout(timeout);
        let comms = Communicator::init_all_with(&rccl::hip::Device::all()?[..2], &options)?;
        let streams = [comms[0].device().stream()?, comms[1].device().stream()?];
        let buffers = [streams[0].upload(&[1.0_f32])?, streams[1].upload(&[2.0])?];
        for op in [Sum, Sum, rccl::ReduceOp::PreMulSum(2.0)] {
            let mut group = rccl::Group::new();
            for rank in 0..2 {
                group.all_reduce_in_place(&comms[rank], &streams[rank], &buffers[rank], op)?;
            }
            group.launch()?;
        }
        Result::<_>::Ok([streams[0].download(&buffers[0])?, streams[1].download(&buffers[1])?])
    };
    program(PATIENCE)?;
    settle()?;
    let before = emulator::call_counts();
    assert_eq!(program(PATIENCE)?, [[24.0]; 2]);
    settle()?;
    let mut failures = 0;
    // A rank that fails to join leaves the other in the library for good, as another test shows.
    let calls = emulator::call_counts().since(&before);
    let ours = |&(name, _): &(&str, u64)| name.starts_with("nccl") && name != "ncclCommInitRank";
    for (function, count) in calls.iter().filter(ours) {
        for skipped in 0..count.min(6) {
            eprintln!("failing {function} after {skipped} calls");
            let _fault = Fault::error(function, 3).after(skipped).times(1).inject()?;
            match in_time(DEADLINE, || program(DEADLINE / 4)) {
                Ok(sums) => assert_eq!(sums, [[24.0]; 2]),
                Err(_) => failures += 1,
            }
            settle()?;
            emulator::assert_clean();
        }
    }
    assert!(failures >= 20, "only {failures} faults were noticed");
    Ok(())
}
