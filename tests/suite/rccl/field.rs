//! Failures that users of RCCL have reported, and other errors from the library.

use std::sync::{Barrier, Mutex};
use std::{process, ptr};

use rccl::hip::emulator::{self, Fault};
use rccl::hip::{Backend, Stream};
use rccl::{
    Communicator, CommunicatorOptions, ErrorKind, Feature, FlightRecord, Library, ReduceOp,
};

use super::world::{
    DEADLINE, assert_works, emulated, fresh, in_time, job, local, on_threads, supports,
};
use crate::harness::{Case, End, Group, Need, Outcome, place};
use crate::support::{assert_fails, device};

const REAL_RCCL: Need = Need::That("AMD's own RCCL", |machine| machine.backend() == Backend::Amd);
const BEFORE_WINDOWS: Need =
    Need::That("a library without windows", |_| !supports(Feature::Window));

pub fn groups() -> Vec<Group> {
    let with_version = |version| {
        emulated(&format!("field::rccl_{version}"))
            .env("HIP_RS_EMULATOR_RCCL_VERSION", version)
            .case(missing_window_symbols)
            .case(what_is_missing_can_be_asked_beforehand)
    };
    vec![
        job("field", 2)
            .case(Case::new(crash_at_exit).ending(0, End::Status(3)).ending(1, End::Status(3))),
        job("field", 1)
            .case(Case::new(missing_window_symbols).needs(BEFORE_WINDOWS))
            .case(what_is_missing_can_be_asked_beforehand),
        job("field::exit_handler", 1)
            .case(Case::new(crash_at_exit_from_a_handler).ending(0, End::Status(3))),
        job("field::exit", 1)
            .case(
                Case::new(exit_under_a_stuck_abort).needs(Need::Emulator).ending(0, End::Status(3)),
            )
            .case(Case::new(exit_under_a_stuck_creation).ending(0, End::Status(3)))
            .case(Case::new(exit_handlers_run_if_nothing_is_stuck).ending(0, End::Status(4))),
        job("field::no_gpu", 1)
            .needs(REAL_RCCL)
            .env("HIP_VISIBLE_DEVICES", "-1")
            .case(Case::new(unhandled_cuda_error_from_a_raw_call).leaking()),
        emulated("field")
            .case(all_reduce_that_spins_for_ever)
            .case(unhandled_cuda_error)
            .case(an_error_in_a_group_fails_all_its_communicators)
            .case(an_error_in_the_background_ends_a_wait),
        with_version("2.13.4"),
        with_version("2.22.3"),
    ]
}

/// ROCm/rccl issue 1129: peer-to-peer copies are lost, and the kernels wait for them.
fn all_reduce_that_spins_for_ever() -> Outcome {
    let _fault = Fault::broken_p2p().inject()?;
    let ranks = local(2, &CommunicatorOptions::new())?;
    let buffers = [ranks[0].1.alloc::<f32>(1024)?, ranks[1].1.alloc(1024)?];
    let mut group = rccl::Group::new();
    let line = line!() + 2;
    for ((comm, stream), x) in ranks.iter().zip(&buffers) {
        group.all_reduce_in_place(comm, stream, x, ReduceOp::Sum)?;
        comm.set_timeout(DEADLINE)?;
    }
    group.launch()?;
    for (rank, (_, stream)) in ranks.iter().enumerate() {
        let error = assert_fails!(
            in_time(DEADLINE, || stream.download(&buffers[rank])),
            Timeout,
            &format!("on rank {rank}"),
            "operation #1, all_reduce (sum) of 1024 f32",
            &format!("{}:{line}:", file!()),
            "rccl doctor",
        );
        let record = error.attachment::<FlightRecord>().ok_or("no flight record")?;
        assert_eq!((record.rank, record.size, record.entries.len()), (rank, 2, 1));
    }
    Ok(())
}

/// As MLC-LLM met it on ROCm 5.7, while creating a communicator.
fn unhandled_cuda_error() -> Outcome {
    let _fault = Fault::error("ncclCommInitRank", 1).inject()?;
    let device = rccl::hip::Device::new(2)?;
    let error = assert_fails!(
        Communicator::new(&device, rccl::UniqueId::generate()?, 0, 1),
        Library,
        "ncclCommInitRank failed with code 1 (unhandled cuda error",
        "on device 2, rank 0",
        "the library's last message: ",
        "RCCL 2.27.7",
        "HIP 6.4",
        "HSA_ENABLE_IPC_MODE_LEGACY=0",
        "rccl doctor",
    );
    let ErrorKind::Library { function, code, device, rank, .. } = *error.kind() else {
        unreachable!()
    };
    assert_eq!((function, code, device, rank), ("ncclCommInitRank", 1, Some(2), Some(0)));
    Ok(())
}

fn unhandled_cuda_error_from_a_raw_call() -> Outcome {
    let library = Library::get()?;
    let init = library.raw_functions().ncclCommInitAll.ok_or("no ncclCommInitAll")?;
    let mut comm = ptr::null_mut();
    // SAFETY: the output has room for one communicator, and no list means the first devices.
    let status = unsafe { init(&raw mut comm, 1, ptr::null()) };
    let error = assert_fails!(
        library.check("ncclCommInitAll", status, Some(0)),
        Library,
        "ncclCommInitAll failed with code 1 (unhandled cuda error",
        "on device 0",
        "no GPU is visible (HIP_VISIBLE_DEVICES=-1",
        &library.to_string(),
        "/dev/kfd",
    );
    // RCCL 2.27 prints this cause itself, and keeps no message of it.
    let (error, cause) = (error.to_string(), "no ROCm-capable device is detected");
    let quoted = error.lines().find(|line| line.contains("the library's last message: "));
    if library.version() < rccl::hip::Version::new(2, 27, 0) {
        assert!(quoted.is_some_and(|line| line.contains(cause)), "{error}");
    } else {
        assert!(quoted.is_none() && place().log()?.contains(cause), "{error}");
    }
    Ok(())
}

/// vLLM demanded them of a library that was too old.
fn missing_window_symbols() -> Outcome {
    let (comm, mut stream) = fresh()?;
    let library = Library::get()?;
    let (x, y) = (stream.upload(&[5_u32; 1024])?, stream.alloc_zeroed::<u32>(1024)?);
    let assert_unsupported = |result: rccl::Result<()>| {
        let found = library.version().to_string();
        assert_fails!(result, Unsupported, "ncclCommWindowRegister", "2.27", &found);
    };
    assert!(!library.supports(Feature::Window));
    assert_unsupported(library.require(Feature::Window));
    assert_unsupported(comm.register_window(&x).map(drop));
    let (graph, ()) = stream.capture(|cap| {
        assert_unsupported(comm.register_window(&x).map(drop));
        comm.all_reduce(cap, &x, &y, ReduceOp::Sum)
    })?;
    assert_eq!(stream.download(&y)?, [0; 1024]);
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&y)?, [5; 1024]);
    assert_works(&comm, &stream)
}

fn what_is_missing_can_be_asked_beforehand() -> Outcome {
    let (comm, stream) = fresh()?;
    let x = stream.alloc::<u8>(64)?;
    let with_channels = CommunicatorOptions::new().channels(1..=2);
    let attempts = [
        (Feature::Split, 18, comm.split(0, 0).map(drop)),
        (Feature::Register, 19, comm.register(&x).map(drop)),
        (Feature::Allocator, 19, comm.alloc::<u8>(64).map(drop)),
        (Feature::Channels, 17, Communicator::from_env_with(&with_channels).map(drop)),
    ];
    for (feature, since, attempt) in attempts {
        let is_new_enough = Library::get()?.version() >= rccl::hip::Version::new(2, since, 0);
        assert_eq!(supports(feature), is_new_enough, "{feature}");
        if is_new_enough {
            attempt?;
        } else {
            assert_fails!(attempt, Unsupported, &format!("2.{since}"));
        }
    }
    if !supports(Feature::Shrink) {
        assert_fails!(comm.shrink(&[1]), Unsupported, "ncclCommShrink");
    }
    assert_works(&comm, &stream)
}

fn crash_at_exit() -> Outcome {
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    let x = stream.upload(&[1_u32])?;
    let exec =
        super::world::capture(&stream, || comm.all_reduce_in_place(&stream, &x, ReduceOp::Sum))?;
    // Rank 0 leaves with a replay that nobody answers.
    if comm.rank() == 0 {
        stream.launch_graph(&exec)?;
    }
    place().barrier()?;
    process::exit(3)
}

fn crash_at_exit_from_a_handler() -> Outcome {
    static KEPT: Mutex<Option<(Communicator, Stream)>> = Mutex::new(None);
    extern "C" fn drop_kept() {
        let (comm, stream) = KEPT.lock().unwrap().take().unwrap();
        assert!(comm.health().is_err() && comm.stream_barrier(&stream).is_err());
        comm.abort();
        assert_eq!(emulator::resources().communicators, 0, "it was not aborted");
    }
    // SAFETY: it is a plain function. Being the first, it runs after the libraries' own handlers.
    assert_eq!(unsafe { libc::atexit(drop_kept) }, 0);
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    *KEPT.lock()? = Some((comm, stream));
    process::exit(3)
}

/// Stands for the library's own exit handler, which frees what a call inside it still uses.
fn add_handler_that_ends_with_4() {
    extern "C" fn handler() {
        // SAFETY: it has no preconditions.
        unsafe { libc::_exit(4) }
    }
    Library::get().unwrap();
    // SAFETY: it is a plain function.
    assert_eq!(unsafe { libc::atexit(handler) }, 0);
}

fn exit_under_a_stuck_abort() -> Outcome {
    add_handler_that_ends_with_4();
    let _fault = Fault::hang("ncclCommAbort").inject()?;
    let _rank = fresh()?;
    process::exit(3)
}

fn exit_under_a_stuck_creation() -> Outcome {
    add_handler_that_ends_with_4();
    let (id, options) = (rccl::UniqueId::generate()?, CommunicatorOptions::new().timeout(DEADLINE));
    assert_fails!(Communicator::new_with(&device()?, id, 0, 2, &options), Timeout);
    process::exit(3)
}

fn exit_handlers_run_if_nothing_is_stuck() -> Outcome {
    add_handler_that_ends_with_4();
    let (comm, stream) = fresh()?;
    assert_works(&comm, &stream)?;
    process::exit(3)
}

fn an_error_in_a_group_fails_all_its_communicators() -> Outcome {
    let ranks = local(2, &CommunicatorOptions::new())?;
    let fault = Fault::error("ncclAllReduce", 2).after(1).inject()?;
    let mut group = rccl::Group::new();
    ranks.iter().try_for_each(|(comm, stream)| group.stream_barrier(comm, stream))?;
    assert_fails!(group.launch(), Library, "ncclAllReduce", "on device 1, rank 1", "/dev/shm");
    drop(fault);
    for (comm, stream) in &ranks {
        assert_fails!(comm.health(), Library, "ncclAllReduce");
        assert_fails!(stream.synchronize(), Library, "ncclAllReduce");
    }
    let comm = Communicator::init_all(&[device()?])?.remove(0);
    assert_works(&comm, &device()?.stream()?)
}

fn an_error_in_the_background_ends_a_wait() -> Outcome {
    let both = Barrier::new(2);
    on_threads(2, |comm, stream| {
        assert_works(&comm, &stream)?;
        both.wait();
        if comm.rank() == 0 {
            let x = stream.upload(&[1_u32])?;
            comm.all_reduce_in_place(&stream, &x, ReduceOp::Sum)?;
            let _fault = Fault::async_error(6).on_rank(0).inject()?;
            let error =
                assert_fails!(stream.download(&x), Library, "code 6", "another rank has exited");
            assert_eq!(
                error.attachment::<FlightRecord>().map(|record| record.entries.len()),
                Some(2)
            );
        }
        // If rank 1 left earlier, that news could end the wait first.
        both.wait();
        Ok(())
    })
}
