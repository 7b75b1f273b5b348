//! Memory stays allocated for as long as anything may touch it.

use rccl::hip::emulator::{self, Fault};
use rccl::{Communicator, CommunicatorOptions, ReduceOp};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{MOMENT, assert_fails, device, hold, settle};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("safety::lifetimes")
            .case(a_lent_address_is_in_use_until_it_is_given_back)
            .case(a_capture_keeps_an_address_that_is_given_back_inside_it)
            .case(
                Case::new(an_abandoned_call_keeps_its_stream_and_buffers)
                    .needs(Need::Emulator)
                    .leaking(),
            )
            .case(
                Case::new(a_buffer_that_stays_registered_is_not_reused)
                    .needs(Need::RcclVersion(2, 19))
                    .leaking(),
            ),
    ]
}

fn a_buffer_that_stays_registered_is_not_reused() -> Outcome {
    let (device, options) = (device()?, CommunicatorOptions::new());
    let (owner, stream) = (Communicator::from_env()?, device.stream()?);
    let raw = owner.with_raw(|raw| raw)?;
    // SAFETY: the clone keeps it, and `owner` makes no call.
    let comm = unsafe { Communicator::from_raw_borrowed(&device, raw, owner.clone(), &options) }?;
    let buffer = stream.alloc::<u32>(1024)?;
    let registration = comm.register(&buffer)?;
    comm.abort();
    drop((comm, registration, buffer));
    settle()?;
    assert_eq!(device.pool_stats()?.allocations, 1);
    Ok(())
}

fn an_abandoned_call_keeps_its_stream_and_buffers() -> Outcome {
    let device = device()?;
    let (comm, stream) = (Communicator::from_env()?, device.stream()?);
    let buffer = stream.alloc::<u32>(1)?;
    // Long enough for a helper thread to reach the library on a busy machine.
    comm.set_timeout(20 * MOMENT)?;
    let stuck = Fault::hang("ncclAllReduce").inject()?;
    assert_fails!(comm.all_reduce_in_place(&stream, &buffer, ReduceOp::Sum), Timeout);
    drop((comm, stream, buffer));
    // The call now goes on to enqueue, at a time that nothing tracks.
    drop(stuck);
    settle()?;
    assert_eq!((emulator::resources().streams, device.pool_stats()?.allocations), (1, 1));
    Ok(())
}

fn a_lent_address_is_in_use_until_it_is_given_back() -> Outcome {
    let device = device()?;
    let (home, stream) = (device.stream()?, device.stream()?);
    let pointer = home.alloc::<u32>(1)?.device_ptr(&stream)?;
    stream.synchronize()?;
    // This stands for the foreign work, which is enqueued long after the address was taken.
    let _held = hold(&stream)?;
    drop(pointer);
    assert_eq!(device.pool_stats()?.allocations, 1);
    Ok(())
}

fn a_capture_keeps_an_address_that_is_given_back_inside_it() -> Outcome {
    let device = device()?;
    let mut stream = device.stream()?;
    let pointer = stream.alloc::<u32>(1)?.device_ptr(&stream)?;
    let (_graph, ()) = stream.capture(|_| {
        drop(pointer);
        settle()
    })?;
    settle()?;
    assert_eq!(device.pool_stats()?.allocations, 1);
    Ok(())
}
