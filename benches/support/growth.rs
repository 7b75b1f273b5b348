//! What must not grow: memory with age, the pool under churn, and the wake-ups of an idle process.

use std::time::Duration;
use std::{fs, thread};

use rccl::hip::{Buffer, Device, GraphExec, Runtime, Stream};
use rccl::{Communicator, UniqueId};

use crate::support::{GRAPH_NODES, LEN, Outcome, Rig};

/// How many buffers a churn keeps, and the largest size.
pub const CHURNS: [(usize, usize); 3] = [(50_000, 1 << 20), (2000, 32 << 20), (300, 256 << 20)];
/// The pool never takes more than this at once for buffers that are smaller.
const LARGEST_SEGMENT: usize = 256 << 20;

/// A repeatable stream of numbers.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 33) as usize % limit
    }
}

/// A program that keeps allocating, launching, copying, reducing and replaying, and never waits.
pub struct Mix<'a> {
    rig: &'a Rig,
    comm: Communicator,
    graph: GraphExec,
    other: Stream,
    operations: usize,
}

impl<'a> Mix<'a> {
    pub fn new(rig: &'a Rig) -> Outcome<Self> {
        let device = rig.stream.device();
        let comm = Communicator::new(device, UniqueId::generate()?, 0, 2)?;
        Ok(Self {
            rig,
            comm,
            graph: rig.graph(GRAPH_NODES)?,
            other: device.stream()?,
            operations: 0,
        })
    }

    pub fn run_until(&mut self, operations: usize) -> Outcome {
        let (rig, stream) = (self.rig, &self.rig.stream);
        while self.operations < operations {
            let output = rig.decode(1)?;
            stream.copy(&output, &rig.sum)?;
            stream.upload_into(&[1.0; LEN], &output)?;
            rig.all_reduce(&self.comm)?;
            stream.launch_graph(&self.graph)?;
            self.other.wait(&stream.record_event()?)?;
            self.other.zero(&rig.sum)?;
            rig.launch()?;
            self.operations += 10;
        }
        Ok(())
    }
}

/// The most that was live during a churn, and the most that the pool had taken, in bytes.
#[derive(Debug)]
pub struct Peaks {
    pub live: usize,
    pub reserved: usize,
}

impl Peaks {
    pub fn allowed(&self) -> usize {
        self.live + self.live / 4 + LARGEST_SEGMENT
    }
}

/// Keeps `count` buffers on a device that nothing else has used, and replaces one at random `steps`
/// times. Sizes run from 256 bytes to `largest`, and each power of two is as likely as any other.
pub fn churn(device: &Device, count: usize, largest: usize, steps: usize) -> Outcome<Peaks> {
    let stream = device.stream()?;
    let mut random = Random(1);
    let mut buffers: Vec<Option<Buffer<u8>>> = vec![None; count];
    let (mut live, mut peak) = (0, 0);
    for _ in 0..steps {
        let slot = &mut buffers[random.below(count)];
        live -= slot.take().map_or(0, |buffer| buffer.len());
        let least = 256 << random.below((largest / 256).ilog2() as usize);
        live += slot.insert(stream.alloc(least + random.below(least))?).len();
        peak = live.max(peak);
    }
    Ok(Peaks { live: peak, reserved: device.pool_stats()?.peak_bytes_reserved })
}

/// How often the crates' threads were woken in `period`, which starts once they have gone quiet.
/// Threads that never go quiet give a count above zero.
pub fn idle_wake_ups(period: Duration) -> Outcome<u64> {
    const SETTLING_PERIODS: usize = 20;
    Runtime::get()?.settle(Duration::from_secs(60))?;
    let count = || {
        let before = sleeps()?;
        thread::sleep(period);
        Outcome::Ok(sleeps()?.abs_diff(before))
    };
    for _ in 0..SETTLING_PERIODS {
        if count()? == 0 {
            break;
        }
    }
    count()
}

/// How often the crates' threads have left a processor, by the kernel's count.
fn sleeps() -> Outcome<u64> {
    let mut counts = Vec::new();
    for task in fs::read_dir("/proc/self/task")? {
        // A thread may have ended since it was listed.
        let Ok(status) = fs::read_to_string(task?.path().join("status")) else { continue };
        if status.starts_with("Name:\thip-") || status.starts_with("Name:\trccl-") {
            let switches = status.lines().filter_map(|line| line.split_once("ctxt_switches:"));
            counts.extend(switches.map(|(_, count)| count.trim().parse::<u64>()));
        }
    }
    if counts.is_empty() {
        return Err("the kernel reports no context switches for any thread of ours".into());
    }
    Ok(counts.into_iter().sum::<Result<_, _>>()?)
}
