//! Registered buffers and windows, and how long they last.

use rccl::ReduceOp::Sum;
use rccl::hip::emulator::{self, Fault};
use rccl::hip::{Buffer, CaptureRule, Device};
use rccl::{Communicator, Registration};

use super::world::{assert_works, capture, emulated, fresh, job, triangle};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::support::{MOMENT, PATIENCE, assert_fails, assert_refused, assert_same, hold, settle};

const LEN: usize = 4096;

type Register = fn(&Communicator, &Buffer<u32>) -> rccl::Result<Registration>;

pub fn groups() -> Vec<Group> {
    let kinds: [(&str, Register, u32); 2] =
        [("buffer", Communicator::register, 19), ("window", Communicator::register_window, 27)];
    let for_both = |name: &'static str, body: fn(Register) -> Outcome| {
        kinds.map(|(kind, register, since)| {
            Case::named(format!("a_{kind}_{name}"), move || body(register))
                .needs(Need::RcclVersion(2, since))
        })
    };
    vec![
        job("registration", 2).cases(for_both("gives_right_sums", gives_right_sums)),
        job("registration", 1).cases(for_both("is_checked_first", is_checked_first)),
        emulated("registration")
            .cases(for_both("lasts_as_long_as_its_work", lasts_as_long_as_its_work))
            .cases(for_both("lasts_as_long_as_its_graphs", lasts_as_long_as_its_graphs))
            .cases(for_both("keeps_its_memory_and_communicator", keeps_its_memory_and_communicator))
            .cases(for_both("ends_with_its_communicator", ends_with_its_communicator))
            .case(a_refused_registration_harms_nothing),
    ]
}

fn registrations() -> Outcome<usize> {
    settle()?;
    Ok(emulator::resources().registrations)
}

fn gives_right_sums(register: Register) -> Outcome {
    let (comm, stream) = fresh()?;
    let x = comm.alloc::<u32>(LEN)?;
    let registration = register(&comm, &x)?;
    let (input, output) = x.split_at(LEN / 2)?;
    let sum = || comm.all_reduce(&stream, &input, &output, Sum);
    stream.fill(&input, comm.rank() as u32 + 1)?;
    sum()?;
    assert_same(&stream.download(&output)?, &[triangle(&comm); LEN / 2]);

    let exec = capture(&stream, sum)?;
    drop(registration);
    stream.fill(&input, 5)?;
    stream.launch_graph(&exec)?;
    assert_same(&stream.download(&output)?, &[10; LEN / 2]);
    place().barrier()?;
    drop(exec);
    settle()?;
    assert_works(&comm, &stream)
}

fn is_checked_first(register: Register) -> Outcome {
    let (comm, stream) = fresh()?;
    let x = comm.alloc::<u32>(LEN)?;
    assert_fails!(register(&comm, &x.slice(..0)?), InvalidArgument, "not empty");
    assert_fails!(comm.register_window(&x.slice(1..)?), InvalidArgument, "aligned");
    assert_fails!(comm.alloc::<u32>(usize::MAX), OutOfMemory);
    assert!(comm.alloc::<u32>(0)?.is_empty());
    if let Some(other) = Device::all()?.get(1) {
        assert_fails!(register(&comm, &other.stream()?.alloc(LEN)?), InvalidArgument, "device 0");
    }
    let _unused = capture(&stream, || {
        assert_refused(register(&comm, &x), CaptureRule::ForbiddenByMode);
        assert_refused(comm.alloc::<u32>(1), CaptureRule::ForbiddenByMode);
        stream.zero(&x)
    })?;
    assert_works(&comm, &stream)
}

fn lasts_as_long_as_its_work(register: Register) -> Outcome {
    let (comm, stream) = fresh()?;
    let x = comm.alloc::<u32>(LEN)?;
    let registration = register(&comm, &x)?;
    let held = hold(&stream)?;
    comm.all_reduce_in_place(&stream, &x.slice(8..16)?, Sum)?;
    drop((registration, x));
    std::thread::sleep(MOMENT);
    assert_eq!(emulator::resources().registrations, 1);
    drop(held);
    assert_eq!(registrations()?, 0);
    Ok(())
}

fn lasts_as_long_as_its_graphs(register: Register) -> Outcome {
    let (comm, stream) = fresh()?;
    let x = comm.alloc::<u32>(LEN)?;
    let registration = register(&comm, &x)?;
    let exec = capture(&stream, || comm.all_reduce_in_place(&stream, &x, Sum))?;
    drop((registration, x));
    assert_eq!(registrations()?, 1);
    stream.launch_graph(&exec)?;
    drop(exec);
    assert_eq!(registrations()?, 0);
    Ok(())
}

fn keeps_its_memory_and_communicator(register: Register) -> Outcome {
    let comm = Communicator::from_env()?;
    let registration = register(&comm, &comm.alloc(LEN)?)?;
    drop(comm);
    settle()?;
    let alive = emulator::resources();
    assert_eq!((alive.communicators, alive.registrations, alive.allocations), (1, 1, 1));
    drop(registration);
    Ok(())
}

fn ends_with_its_communicator(register: Register) -> Outcome {
    for is_aborted in [false, true] {
        let comm = Communicator::from_env()?;
        let x = comm.alloc(LEN)?;
        let _registration = register(&comm, &x)?;
        if is_aborted {
            comm.abort();
            assert_fails!(register(&comm, &x), Aborted);
        } else {
            comm.close(PATIENCE)?;
        }
        drop(x);
        assert_eq!((registrations()?, emulator::resources().allocations), (0, 0));
    }
    Ok(())
}

fn a_refused_registration_harms_nothing() -> Outcome {
    let (comm, stream) = fresh()?;
    let _fault = Fault::error("ncclCommRegister", 2).inject()?;
    assert_fails!(comm.register(&comm.alloc::<u8>(64)?), Library, "ncclCommRegister");
    assert_eq!((registrations()?, emulator::resources().allocations), (0, 0));
    assert_works(&comm, &stream)
}
