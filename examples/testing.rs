//! Testing your own multi-GPU code with no GPU: results, races, failures and leaks.
//!
//! In your crate these would be `#[test]`s, with `rccl = { features = ["emulator"] }` as a
//! dev-dependency. Faults and violations belong to the process, so run such tests one at a time.
//!
//!     cargo run --example testing

use std::thread;
use std::time::Duration;

use rccl::hip::emulator::{self, Fault, ViolationKind};
use rccl::hip::{Backend, Device, Runtime};
use rccl::{Communicator, CommunicatorOptions, ErrorKind, ReduceOp, Result};

/// The code under test.
fn mean_across_ranks(comm: &Communicator, value: f32) -> Result<f32> {
    let stream = comm.device().stream()?;
    let buffer = stream.upload(&[value])?;
    comm.all_reduce_in_place(&stream, &buffer, ReduceOp::Avg)?;
    Ok(stream.download(&buffer)?[0])
}

fn means_on_two_ranks(options: &CommunicatorOptions) -> Result<Vec<Result<f32>>> {
    let comms = Communicator::init_all_with(&[Device::new(0)?, Device::new(1)?], options)?;
    let ranks: Vec<_> = comms
        .into_iter()
        .map(|comm| thread::spawn(move || mean_across_ranks(&comm, comm.rank() as f32)))
        .collect();
    Ok(ranks.into_iter().map(|rank| rank.join().expect("a rank panicked")).collect())
}

fn every_rank_gets_the_mean() -> Result<()> {
    for mean in means_on_two_ranks(&CommunicatorOptions::new())? {
        assert_eq!(mean?, 0.5);
    }
    Ok(())
}

fn a_hang_becomes_a_timeout() -> Result<()> {
    let _hang = Fault::hanging_collective().inject().expect("a valid fault");
    for mean in means_on_two_ranks(&CommunicatorOptions::new().timeout(Duration::from_secs(1)))? {
        assert!(matches!(
            mean.expect_err("the collective hangs").kind(),
            ErrorKind::Timeout { .. }
        ));
    }
    Ok(())
}

fn a_missing_wait_is_caught() -> Result<()> {
    let device = Device::new(0)?;
    let (producer, consumer) = (device.stream()?, device.stream()?);
    let (made, used) = (producer.alloc::<u32>(4)?, consumer.alloc::<u32>(4)?);
    producer.fill(&made, 7)?;
    // The bug: `consumer.wait_stream(&producer)?` belongs here. It is caught whichever runs first.
    consumer.copy(&made, &used)?;
    device.synchronize()?;
    assert!(
        emulator::take_violations().iter().any(|violation| violation.kind == ViolationKind::Race)
    );
    Ok(())
}

fn main() -> Result<()> {
    let runtime = Runtime::builder().backend(Backend::Emulator).init()?;
    for test in [every_rank_gets_the_mean, a_hang_becomes_a_timeout, a_missing_wait_is_caught] {
        test()?;
        runtime.settle(Duration::from_secs(10))?;
        emulator::assert_clean();
        assert_eq!(emulator::resources().communicators, 0);
    }
    println!("all three tests pass on the emulator");
    Ok(())
}
