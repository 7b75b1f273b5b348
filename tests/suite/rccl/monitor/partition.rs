//! A network that parts. `.ci/two-hosts` starts these ranks itself, and pulls the cable.

use std::time::Duration;
use std::{fs, thread};

use rccl::monitor::Cause;

use super::{assert_verdict, sum, warm};
use crate::harness::{Case, Group, Need, Outcome, place};
use crate::rccl::world::{DEADLINE, assert_works, in_time, job};
use crate::support::{assert_fails, eventually};

/// TCP backs off while the cable is down, so each connection comes back at a time of its own.
const TIME_TO_HEAL: Duration = Duration::from_secs(15);

pub fn groups() -> Vec<Group> {
    let group =
        job("monitor::partition", 4).needs(Need::That("the hosts of .ci/two-hosts", |_| false));
    vec![group.cases(
        [1, 2].map(|first| Case::named(format!("after_{first}"), move || part(first)).leaking()),
    )]
}

/// Asks the script to act on the cable, and waits until it has.
fn request(action: &str) -> Outcome {
    place().barrier()?;
    fs::write(place().scratch.join(action), "")?;
    eventually("the script acted", || place().scratch.join(format!("{action}.done")).exists());
    Ok(())
}

/// The first `on_first_host` ranks are cut off from the rest.
fn part(on_first_host: usize) -> Outcome {
    let (comm, stream) = warm()?;
    let (near, far): (Vec<_>, Vec<_>) =
        (0..comm.size()).partition(|&rank| (rank < on_first_host) == (comm.rank() < on_first_host));
    request("down")?;
    let timeout = comm.timeout();
    comm.set_timeout(2 * DEADLINE)?;
    assert_verdict(in_time(2 * DEADLINE, || sum(&comm, &stream, 1)), Cause::Silent, &far);
    if near.len() > far.len() {
        comm.set_timeout(timeout)?;
        let next = comm.recover()?;
        assert_eq!(next.previous_ranks(), near);
        request("up")?;
        assert_works(&next, &next.device().stream()?)?;
    } else {
        assert_fails!(in_time(2 * DEADLINE, || comm.recover()), Timeout, "too few ranks");
        request("up")?;
        comm.set_timeout(timeout)?;
        if near.len() == far.len() {
            // Or three ranks could go on while the fourth is still silent.
            thread::sleep(TIME_TO_HEAL);
            let whole = comm.recover()?;
            assert_eq!(whole.size(), comm.size());
            assert_works(&whole, &whole.device().stream()?)?;
        } else {
            assert_fails!(comm.recover(), Aborted, "already been chosen");
        }
    }
    place().barrier()?;
    println!("rank {} of {} on device {}", comm.rank(), comm.size(), comm.device().ordinal());
    Ok(())
}
