//! Eight threads that capture, poll and drop, on streams and handles that they share.
//!
//! It runs for two seconds, or for `SUITE_SOAK_SECONDS`.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rccl::hip::{Buffer, CaptureRule, Device, ErrorKind, Event, GraphExec, Result, Stream};

use crate::harness::{Group, Outcome};
use crate::support::{Kernels, block_on, device, setting};

const SLOTS: usize = 8;
const LEN: usize = 96;

pub fn group() -> Group {
    Group::new("stress::soak")
        .deadline(length() + Duration::from_secs(60))
        .case(threads_capture_poll_and_drop)
}

fn length() -> Duration {
    Duration::from_secs(setting("SUITE_SOAK_SECONDS", 2))
}

/// Work in flight, which leaves `value` in every element of `output`.
struct Parcel {
    stream: Stream,
    done: Event,
    output: Buffer<u32>,
    value: u32,
    _exec: GraphExec,
}

struct Shared {
    device: Device,
    kernels: Kernels,
    parcels: [Mutex<Option<Parcel>>; SLOTS],
}

type Role = fn(&Shared, &mut Stream, &mut Rng) -> Result<bool>;

fn threads_capture_poll_and_drop() -> Outcome {
    let device = device()?;
    let shared = Shared { kernels: Kernels::load(&device)?, device, parcels: Default::default() };
    let (end, has_failed) = (Instant::now() + length(), AtomicBool::new(false));
    let roles: [(&str, Role); 8] = [
        ("capture", capture),
        ("capture", capture),
        ("capture", capture),
        ("poll", poll),
        ("poll", poll),
        ("check", check),
        ("check", check),
        ("drop", discard),
    ];
    let serve = |role: Role, seed: u64| -> Result<u64> {
        let (mut random, mut stream) = (Rng::with_seed(seed), shared.device.stream()?);
        let mut rounds = 0;
        // On a slow machine, each still gets a turn.
        while (Instant::now() < end || rounds == 0) && !has_failed.load(Ordering::Relaxed) {
            if role(&shared, &mut stream, &mut random)? {
                rounds += 1;
            } else {
                // Nothing was there, and nothing more may come.
                capture(&shared, &mut stream, &mut random)?;
            }
            if random.u8(..32) == 0 {
                stream = shared.device.stream()?;
            }
        }
        Ok(rounds)
    };
    thread::scope(|scope| {
        let threads: Vec<_> = (0..)
            .zip(roles)
            .map(|(seed, (name, role))| (name, scope.spawn(move || serve(role, seed))))
            .collect();
        while threads.iter().all(|(_, thread)| !thread.is_finished()) {
            thread::sleep(Duration::from_millis(10));
        }
        has_failed.store(Instant::now() < end, Ordering::Relaxed);
        for (name, thread) in threads {
            eprintln!("{name}: {} rounds", thread.join().unwrap()?);
        }
        Ok(())
    })
}

impl Shared {
    fn swap(&self, random: &mut Rng, parcel: Option<Parcel>) -> Option<Parcel> {
        std::mem::replace(&mut self.parcels[random.usize(..SLOTS)].lock().unwrap(), parcel)
    }
}

fn capture(shared: &Shared, stream: &mut Stream, random: &mut Rng) -> Result<bool> {
    let (value, forks) = (random.u32(1..), random.bool());
    let input = stream.upload(&[value - 1; LEN])?;
    let (graph, output) = stream.capture(|cap| {
        let (output, branch) = (cap.alloc(LEN)?, if forks { cap.fork()? } else { cap.clone() });
        branch.copy(&input, &output)?;
        shared.kernels.add(&branch, &output, 1)?;
        // Another thread's work is dropped in the middle of this capture.
        if random.u8(..8) == 0 {
            drop(shared.swap(random, None));
        }
        Ok(output)
    })?;
    let exec = graph.instantiate()?;
    stream.launch_graph(&exec)?;
    let done = stream.record_event()?;
    shared.swap(random, Some(Parcel { stream: stream.clone(), done, output, value, _exec: exec }));
    Ok(true)
}

/// Asks about streams that may be capturing by now, and about their earlier events.
fn poll(shared: &Shared, _: &mut Stream, random: &mut Rng) -> Result<bool> {
    let slot = shared.parcels[random.usize(..SLOTS)].lock().unwrap();
    let seen = slot.as_ref().map(|parcel| (parcel.stream.clone(), parcel.done.clone()));
    drop(slot);
    let Some((stream, done)) = seen else { return Ok(false) };
    let was_done = done.query()?;
    let asked = match random.u8(..4) {
        0 => stream.synchronize().map(|()| true),
        1 => shared.device.synchronize().map(|()| true),
        2 => block_on((&done).into_future()).map(|()| true),
        _ => stream.query(),
    };
    let is_done = asked.or_else(|error| match error.kind() {
        ErrorKind::CaptureViolation { rule: CaptureRule::StreamIsCapturing, .. } => Ok(false),
        _ => Err(error),
    })?;
    assert!(done.query()? || !(was_done || is_done), "finished work became unfinished");
    thread::yield_now();
    Ok(true)
}

fn check(shared: &Shared, stream: &mut Stream, random: &mut Rng) -> Result<bool> {
    let Some(parcel) = shared.swap(random, None) else { return Ok(false) };
    let (copy, value) = (stream.alloc(LEN)?, parcel.value);
    stream.wait(&parcel.done)?;
    stream.copy(&parcel.output, &copy)?;
    drop(parcel);
    assert_eq!(stream.download(&copy)?, [value; LEN]);
    Ok(true)
}

fn discard(shared: &Shared, stream: &mut Stream, random: &mut Rng) -> Result<bool> {
    let Some(parcel) = shared.swap(random, None) else { return Ok(false) };
    match random.u8(..64) {
        0 => shared.device.trim_pool().map(drop)?,
        1..32 => stream.run_once_on_host(move || drop(parcel))?,
        _ => drop(parcel),
    }
    Ok(true)
}
