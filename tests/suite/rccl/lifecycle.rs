//! Creating, adopting, closing and aborting communicators.

use std::sync::{Barrier, mpsc};
use std::time::{Duration, Instant};
use std::{ptr, thread};

use rccl::ReduceOp::Sum;
use rccl::hip::emulator::{self, Fault};
use rccl::hip::{CaptureRule, Device, ext};
use rccl::{Communicator, CommunicatorOptions, Library, UniqueId};

use super::peers::{Fate, after};
use super::world::{
    DEADLINE, LONG, assert_works, capture, emulated, fresh, in_time, job, on_threads, threads,
    with_stream,
};
use crate::harness::{Case, Group, Outcome, place};
use crate::support::{
    Drops, MOMENT, PATIENCE, assert_fails, assert_refused, device, first_within, hold, settle,
};

pub fn groups() -> Vec<Group> {
    let for_any_size = |ranks| {
        job("lifecycle", ranks)
            .case(ranks_join_by_an_id_sent_as_text)
            .case(destroy_hang)
            .case(destroy_hang_on_abort)
            .case(close_waits_for_work_and_ends_every_handle)
    };
    vec![
        for_any_size(2)
            .case(finished_work_never_times_out)
            .case(abort_from_another_thread_wakes_a_wait)
            .case(close_gives_up_on_stuck_work),
        for_any_size(1)
            .case(a_communicator_can_end_as_soon_as_it_exists)
            .case(an_adopted_communicator_is_destroyed)
            .case(a_borrowed_communicator_is_left_to_its_owner)
            .case(blocking_calls_are_refused_in_a_capture),
        threads("lifecycle", 2).case(a_communicator_dropped_with_stuck_work_is_aborted),
        emulated("lifecycle::rccl_2.13.4")
            .env("HIP_RS_EMULATOR_RCCL_VERSION", "2.13.4")
            .case(a_communicator_can_end_as_soon_as_it_exists)
            .case(an_early_close_waits_or_times_out),
        emulated("lifecycle")
            .case(abort_waits_for_a_call_to_leave_the_library)
            .case(an_abort_beside_a_query_spares_finished_work)
            .case(a_stuck_destroy_blocks_neither_drop_nor_close)
            .case(a_creation_that_ends_late_is_cleaned_up)
            .case(Case::new(one_failure_ends_the_creation_of_all).leaking()),
    ]
}

fn ranks_join_by_an_id_sent_as_text() -> Outcome {
    let (rank, size, device) = (place().rank, place().size, device()?);
    let own = if rank == 0 { UniqueId::generate()?.to_string() } else { String::new() };
    let id: UniqueId = str::from_utf8(&place().exchange(own.as_bytes())?[0])?.parse()?;
    let (comm, stream) = with_stream(Communicator::new(&device, id, rank, size)?)?;
    assert_eq!((comm.rank(), comm.size(), comm.device()), (rank, size, &device));
    assert_eq!(comm.timeout(), LONG, "from HIP_RS_TIMEOUT");
    assert_works(&comm, &stream)?;
    Ok(comm.close(PATIENCE)?)
}

/// RCCL 2.13 frees what its own thread needs for the last step of the creation.
fn a_communicator_can_end_as_soon_as_it_exists() -> Outcome {
    let create = || Outcome::Ok(Communicator::init_all(&[device()?])?.remove(0));
    create()?.close(PATIENCE)?;
    create()?.abort();
    drop(create()?);
    settle()?;
    let (comm, stream) = with_stream(create()?)?;
    assert_works(&comm, &stream)
}

fn an_early_close_waits_or_times_out() -> Outcome {
    for timeout in [MOMENT / 10, PATIENCE] {
        let start = Instant::now();
        match Communicator::init_all(&[device()?])?.remove(0).close(timeout) {
            Ok(()) => assert!(start.elapsed() >= Duration::from_millis(100)),
            late if timeout < PATIENCE => _ = assert_fails!(late, Timeout),
            failed => failed?,
        }
    }
    Ok(())
}

fn destroy_hang() -> Outcome {
    let (comm, stream) = fresh()?;
    let (size, x) = (comm.size() as u32, stream.upload(&[1_u32])?);
    assert_works(&comm, &stream)?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, Sum))?;
    drop(comm);
    settle()?;
    stream.launch_graph(&exec)?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [size * size]);
    place().barrier()
}

fn destroy_hang_on_abort() -> Outcome {
    let (comm, mut stream) = fresh()?;
    let (x, y) = (stream.upload(&[1_u32])?, stream.alloc(1)?);
    assert_works(&comm, &stream)?;
    let (graph, ()) = stream.capture(|cap| comm.all_reduce(cap, &x, &y, Sum))?;
    let exec = graph.instantiate()?;
    stream.launch_graph(&exec)?;
    stream.synchronize()?;
    place().barrier()?;

    comm.abort();
    settle()?;
    assert_eq!(emulator::resources().communicators, 0);
    assert_fails!(stream.launch_graph(&exec), Aborted, file!());
    assert_fails!(graph.instantiate(), Aborted);
    assert_fails!(comm.health(), Aborted);
    assert_fails!(comm.all_reduce(&stream, &x, &y, Sum), Aborted);
    assert_fails!(comm.with_raw(drop), Aborted);
    assert_eq!(stream.download(&y)?, [comm.size() as u32], "finished work stays valid");
    comm.abort();
    Ok(())
}

/// A thread that spins in a wait is inside the driver for much of the time.
fn an_abort_beside_a_query_spares_finished_work() -> Outcome {
    /// How long an abort waits for its turn to ask the driver.
    const REFRESH_LOCK_TIMEOUT: Duration = Duration::from_millis(100);
    let early = first_within(REFRESH_LOCK_TIMEOUT, || {
        let (comm, stream) = with_stream(Communicator::init_all(&[device()?])?.remove(0))?;
        let (x, early) = (stream.upload(&[7_u32])?, stream.alloc(1)?);
        assert_works(&comm, &stream)?;
        let held = hold(&stream)?;
        comm.all_reduce(&stream, &x, &early, Sum)?;
        let (_event, (tell, has_finished)) = (stream.record_event()?, mpsc::channel());
        stream.run_once_on_host(move || _ = tell.send(()))?;
        let last_held = hold(&stream)?;
        comm.all_reduce_in_place(&stream, &x, Sum)?;
        let query = Fault::hang("hipStreamQuery").inject()?;
        let taken = thread::scope(|scope| {
            let waiting = scope.spawn(|| stream.synchronize());
            assert!(query.wait_for_hit(PATIENCE));
            drop(held);
            has_finished.recv_timeout(PATIENCE).expect("the first sum never finished");
            let start = Instant::now();
            scope.spawn(|| {
                thread::sleep(MOMENT / 10);
                drop(query);
            });
            comm.abort();
            let taken = start.elapsed();
            assert_fails!(waiting.join().unwrap(), Aborted);
            taken
        });
        drop(last_held);
        Ok((taken, comm.device().stream()?.download(&early)))
    })?;
    assert_eq!(early?, [7]);
    Ok(())
}

fn close_waits_for_work_and_ends_every_handle() -> Outcome {
    let (comm, stream) = fresh()?;
    let (kept, x) = (comm.clone(), stream.upload(&[1_u32])?);
    assert_works(&comm, &stream)?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, Sum))?;
    let held = hold(&stream)?;
    comm.all_reduce_in_place(&stream, &x, Sum)?;
    thread::scope(|scope| {
        let closing = scope.spawn(|| comm.close(PATIENCE));
        thread::sleep(MOMENT);
        assert!(!closing.is_finished());
        drop(held);
        closing.join().unwrap()
    })?;
    assert_eq!(emulator::resources().communicators, 0);
    assert_fails!(kept.all_reduce_in_place(&stream, &x, Sum), InvalidState, "closed");
    assert_fails!(stream.launch_graph(&exec), InvalidState, "closed");
    assert_eq!(stream.download(&x)?, [kept.size() as u32]);
    Ok(kept.close(PATIENCE)?)
}

/// Rank 0 runs `body` while a sum of its buffer waits for a silent peer.
fn with_stuck_work(
    body: fn(Communicator, &dyn Fn() -> rccl::Result<Vec<u32>>) -> Outcome,
) -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    after(Fate::Silent, || {
        let x = stream.upload(&[1_u32])?;
        comm.all_reduce_in_place(&stream, &x, Sum)?;
        comm.health()?;
        body(comm.clone(), &|| stream.download(&x))
    })?;
    comm.abort();
    Ok(())
}

fn abort_from_another_thread_wakes_a_wait() -> Outcome {
    with_stuck_work(|comm, download| {
        let aborter = thread::spawn(move || {
            thread::sleep(MOMENT);
            comm.abort();
        });
        assert_fails!(in_time(MOMENT, download), Aborted, file!(), "rank 0");
        aborter.join().unwrap();
        Ok(())
    })
}

fn close_gives_up_on_stuck_work() -> Outcome {
    with_stuck_work(|comm, download| {
        assert_fails!(in_time(MOMENT, || comm.close(MOMENT)), Timeout, "closing");
        assert_fails!(download(), Timeout, "closing");
        Ok(())
    })
}

fn raw_communicator(device: &Device) -> Outcome<*mut std::ffi::c_void> {
    let library = Library::get()?;
    let init = library.raw_functions().ncclCommInitAll.ok_or("no ncclCommInitAll")?;
    let (mut raw, ordinal, _current) =
        (ptr::null_mut(), device.ordinal() as i32, ext::make_current(device)?);
    // SAFETY: both arrays have one element.
    library.check("ncclCommInitAll", unsafe { init(&raw mut raw, 1, &raw const ordinal) }, None)?;
    Ok(raw.cast())
}

fn an_adopted_communicator_is_destroyed() -> Outcome {
    let device = device()?;
    let raw = raw_communicator(&device)?;
    // SAFETY: it is new, and nothing else has it.
    let comm = unsafe { Communicator::from_raw(&device, raw, &CommunicatorOptions::new()) }?;
    assert_eq!((comm.rank(), comm.size(), comm.with_raw(|lent| lent)?), (0, 1, raw));
    assert_works(&comm, &device.stream()?)?;
    Ok(comm.close(PATIENCE)?)
}

fn a_borrowed_communicator_is_left_to_its_owner() -> Outcome {
    let ((owner, stream), drops) = (fresh()?, Drops::default());
    let borrow = || {
        let (raw, options) = (owner.with_raw(|raw| raw)?, CommunicatorOptions::new());
        // SAFETY: the clone keeps it, and `owner` is idle while the result has work.
        unsafe {
            Communicator::from_raw_borrowed(
                owner.device(),
                raw,
                (owner.clone(), drops.token()),
                &options,
            )
        }
    };
    let comm = borrow()?;
    assert_works(&comm, &stream)?;
    let exec = capture(&stream, || comm.stream_barrier(&stream))?;
    drop(comm);
    assert_eq!(drops.settled()?, 0, "the graph keeps it");
    drop(exec);
    assert_eq!(drops.settled()?, 1);
    borrow()?.abort();
    assert_eq!(drops.settled()?, 2);
    assert_works(&owner, &stream)
}

fn blocking_calls_are_refused_in_a_capture() -> Outcome {
    let (comm, stream) = fresh()?;
    let (doomed, x) = (Communicator::from_env()?, stream.upload(&[1_u32])?);
    let exec = capture(&stream, || {
        assert_refused(Communicator::from_env(), CaptureRule::ForbiddenByMode);
        assert_refused(comm.clone().close(PATIENCE), CaptureRule::ForbiddenByMode);
        comm.health()?;
        drop((comm.flight_record(), doomed));
        thread::sleep(MOMENT);
        stream.fill(&x, 4)
    })?;
    stream.launch_graph(&exec)?;
    assert_eq!(stream.download(&x)?, [4]);
    assert_works(&comm, &stream)
}

fn finished_work_never_times_out() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    drop(hold(&stream)?);
    stream.synchronize()?;
    place().barrier()?;
    comm.set_timeout(DEADLINE)?;
    // Nobody waits for this call, and the stream stays busy after it.
    comm.all_reduce_in_place(&stream, &x, Sum)?;
    let held = hold(&stream)?;
    thread::sleep(DEADLINE * 3 / 2);
    comm.health()?;
    drop(held);
    Ok(stream.synchronize()?)
}

fn a_communicator_dropped_with_stuck_work_is_aborted() -> Outcome {
    let are_warm = Barrier::new(2);
    on_threads(2, |comm, stream| {
        assert_works(&comm, &stream)?;
        are_warm.wait();
        if comm.rank() == 0 {
            let x = stream.upload(&[1_u32])?;
            comm.set_timeout(MOMENT)?;
            comm.all_reduce_in_place(&stream, &x, Sum)?;
            drop(comm);
            assert_fails!(stream.download(&x), Timeout);
        }
        Ok(())
    })
}

/// The emulator records a violation if it does not.
fn abort_waits_for_a_call_to_leave_the_library() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let (x, before) = (stream.upload(&[1_u32])?, emulator::call_counts());
    let aborts = || emulator::call_counts().since(&before).get("ncclCommAbort");
    let fault = Fault::hang("ncclAllReduce").inject()?;
    let outcome = thread::scope(|scope| {
        let call = scope.spawn(|| {
            comm.all_reduce_in_place(&stream, &x, Sum).and_then(|()| stream.synchronize())
        });
        assert!(fault.wait_for_hit(PATIENCE));
        comm.abort();
        thread::sleep(MOMENT);
        assert_eq!(aborts(), 0);
        drop(fault);
        call.join().unwrap()
    });
    assert_fails!(outcome, Aborted);
    settle()?;
    assert_eq!(aborts(), 1);
    Ok(())
}

fn a_stuck_destroy_blocks_neither_drop_nor_close() -> Outcome {
    let fault = Fault::hang("ncclCommDestroy").inject()?;
    drop(Communicator::from_env()?);
    assert!(fault.wait_for_hit(PATIENCE));
    assert_fails!(Communicator::from_env()?.close(MOMENT), Timeout, "closing");
    Ok(())
}

fn a_creation_that_ends_late_is_cleaned_up() -> Outcome {
    let _fault = Fault::hang("ncclCommInitRank").inject()?;
    let options = CommunicatorOptions::new().timeout(MOMENT);
    assert_fails!(Communicator::from_env_with(&options), Timeout, "creating");
    assert_fails!(
        Communicator::init_all_with(&Device::all()?[..2], &options),
        Timeout,
        "2 devices"
    );
    Ok(())
}

fn one_failure_ends_the_creation_of_all() -> Outcome {
    let _fault = Fault::error("ncclCommInitRank", 2).after(2).times(1).inject()?;
    let created = in_time(Duration::ZERO, || Communicator::init_all(&Device::all()?));
    assert_fails!(created, Library, "ncclCommInitRank");
    Ok(())
}
