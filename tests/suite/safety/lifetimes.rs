//! Memory stays allocated for as long as anything may touch it.

use rccl::{Communicator, CommunicatorOptions};

use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{device, settle};

pub fn groups() -> Vec<Group> {
    vec![
        Group::new("safety::lifetimes").case(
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
