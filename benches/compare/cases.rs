//! What is measured, and what this crate aims for.

/// The bytes of a large copy.
pub const LARGE: usize = 256 << 20;
/// The bytes of an allocation.
pub const ALLOCATION: usize = 4 << 10;
/// The kernels in a decode step.
pub const LAYERS: usize = 200;
pub const THREADS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice = 0,
    ToHost = 1,
    OnDevice = 2,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Launch,
    SmallCopy,
    Allocate,
    AllReduce {
        ranks: usize,
        /// Whether C too records the event that this crate's deadlines need.
        c_records_events: bool,
    },
    Graph {
        buffers: usize,
    },
    Decode,
    /// From or to pinned memory, unless it is on the device.
    LargeCopy(Direction),
    Upload,
    Download,
    Threads,
}

/// A bound on this crate's figure over C's.
#[derive(Clone, Copy)]
pub enum Target {
    TimeAtMost(f64),
    RateAtLeast(f64),
}

pub struct Case {
    pub name: &'static str,
    pub work: Work,
    pub target: Target,
    /// Operations in a batch, for each thread.
    pub batch: usize,
    pub rounds: usize,
}

const fn case(name: &'static str, work: Work, target: Target, batch: usize, rounds: usize) -> Case {
    Case { name, work, target, batch, rounds }
}

const fn all_reduce(ranks: usize, c_records_events: bool) -> Work {
    Work::AllReduce { ranks, c_records_events }
}

pub const CASES: [Case; 15] = {
    use Direction::{OnDevice, ToDevice, ToHost};
    use Target::{RateAtLeast, TimeAtMost};
    [
        case("launch", Work::Launch, TimeAtMost(1.03), 200, 601),
        case("copy-1k", Work::SmallCopy, TimeAtMost(1.03), 200, 601),
        case("allocate", Work::Allocate, TimeAtMost(0.15), 200, 601),
        case("all-reduce-1", all_reduce(1, false), TimeAtMost(1.10), 200, 601),
        // Ranks that share a GPU take turns on it, so each of these takes milliseconds to run.
        case("all-reduce-2", all_reduce(2, false), TimeAtMost(1.03), 32, 41),
        case("watched-all-reduce-2", all_reduce(2, true), TimeAtMost(1.03), 32, 41),
        case("graph-10", Work::Graph { buffers: 10 }, TimeAtMost(1.05), 50, 601),
        case("graph-10000", Work::Graph { buffers: 10_000 }, TimeAtMost(1.05), 50, 601),
        case("decode", Work::Decode, TimeAtMost(0.90), 1, 601),
        case("pinned-to-device", Work::LargeCopy(ToDevice), RateAtLeast(0.99), 2, 31),
        case("pinned-to-host", Work::LargeCopy(ToHost), RateAtLeast(0.99), 2, 31),
        case("device-to-device", Work::LargeCopy(OnDevice), RateAtLeast(0.99), 8, 61),
        case("upload", Work::Upload, RateAtLeast(1.0), 1, 21),
        case("download", Work::Download, RateAtLeast(1.0), 1, 21),
        case("threads", Work::Threads, RateAtLeast(0.95), 2000, 31),
    ]
};

impl Work {
    /// Whether it measures the device's bandwidth, rather than the host's time.
    pub fn moves_data(self) -> bool {
        matches!(self, Self::LargeCopy(_) | Self::Upload | Self::Download)
    }

    /// Whether the clock runs until the device has finished, rather than until the last call returns.
    pub fn includes_wait(self) -> bool {
        self.moves_data() || matches!(self, Self::Decode | Self::Threads)
    }
}
