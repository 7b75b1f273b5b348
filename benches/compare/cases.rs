//! What is measured.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use crate::support::LEN;

/// The bytes of a large copy.
pub const LARGE: usize = 256 << 20;
/// The bytes of an allocation.
pub const ALLOCATION: usize = 4 << 10;
/// The kernels in a decode step.
pub const LAYERS: usize = 200;
pub const THREADS: usize = 8;
/// The all-reduces in a group.
pub const GROUPED: usize = 64;
/// The branches of a graph, and the microseconds that each takes.
pub const BRANCHES: (usize, i32) = (4, 2000);
/// The microseconds of a long kernel.
pub const LONG: i32 = 50_000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    ToDevice = 0,
    ToHost = 1,
    OnDevice = 2,
}

/// How all-reduces follow one another.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Calls {
    Repeated,
    /// C too records the event that this crate's deadlines need.
    Watched,
    /// Through an `ExternalStream`, as from a framework.
    External,
    Grouped,
    /// The lengths jump about.
    Changing,
    /// Each is longer than all before it.
    Growing,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Work {
    Launch,
    SmallCopy,
    Allocate,
    AllReduce {
        ranks: usize,
        calls: Calls,
    },
    Graph {
        buffers: usize,
    },
    /// Capturing a graph, updating an executable from it, launching that, and waiting.
    Recapture,
    Instantiate,
    Branches,
    LongKernel,
    Decode,
    /// From or to pinned memory, unless it is on the device.
    LargeCopy(Direction),
    Upload,
    Download,
    Threads,
}

pub struct Case {
    pub name: &'static str,
    pub work: Work,
    /// Operations in a batch, for each thread.
    pub batch: usize,
    pub rounds: usize,
}

const fn case(name: &'static str, work: Work, batch: usize, rounds: usize) -> Case {
    Case { name, work, batch, rounds }
}

const fn all_reduce(ranks: usize, calls: Calls) -> Work {
    Work::AllReduce { ranks, calls }
}

pub const CASES: [Case; 23] = [
    case("launch", Work::Launch, 200, 601),
    case("copy-1k", Work::SmallCopy, 200, 601),
    case("allocate", Work::Allocate, 200, 601),
    case("all-reduce-1", all_reduce(1, Calls::Repeated), 200, 601),
    // Ranks that share a GPU take turns on it, so each of these takes milliseconds to run.
    case("all-reduce-2", all_reduce(2, Calls::Repeated), 32, 41),
    case("watched-all-reduce-2", all_reduce(2, Calls::Watched), 32, 41),
    case("external-all-reduce-2", all_reduce(2, Calls::External), 32, 41),
    case("group-64", all_reduce(2, Calls::Grouped), 4, 41),
    case("changing-sizes", all_reduce(2, Calls::Changing), 32, 41),
    case("growing-sizes", all_reduce(2, Calls::Growing), 32, 21),
    case("graph-10", Work::Graph { buffers: 10 }, 50, 601),
    case("graph-10000", Work::Graph { buffers: 10_000 }, 50, 601),
    case("recapture", Work::Recapture, 20, 301),
    case("instantiate", Work::Instantiate, 1, 101),
    case("branches", Work::Branches, 1, 41),
    case("long-kernel", Work::LongKernel, 1, 31),
    case("decode", Work::Decode, 1, 601),
    case("pinned-to-device", Work::LargeCopy(Direction::ToDevice), 2, 31),
    case("pinned-to-host", Work::LargeCopy(Direction::ToHost), 2, 31),
    case("device-to-device", Work::LargeCopy(Direction::OnDevice), 8, 61),
    case("upload", Work::Upload, 1, 21),
    case("download", Work::Download, 1, 21),
    case("threads", Work::Threads, 2000, 31),
];

impl Calls {
    /// The floats in a contender's all-reduce of this number. It is at most `GROUPED * LEN`.
    pub fn len_of(self, number: usize) -> usize {
        match self {
            Self::Changing => {
                1 + BuildHasherDefault::<DefaultHasher>::new().hash_one(number) as usize
                    % (GROUPED * LEN)
            }
            Self::Growing => 1 + number % (GROUPED * LEN),
            _ => LEN,
        }
    }
}

impl Work {
    /// Whether it measures the device's bandwidth, rather than the host's time.
    pub fn moves_data(self) -> bool {
        matches!(self, Self::LargeCopy(_) | Self::Upload | Self::Download)
    }

    /// Whether its figure is a rate, so that more is better.
    pub fn is_rate(self) -> bool {
        self.moves_data() || self == Self::Threads
    }

    /// Whether it means nothing over the do-nothing table.
    pub fn needs_device(self) -> bool {
        self.moves_data() || matches!(self, Self::Branches | Self::LongKernel)
    }

    /// Whether the clock runs until the device has finished, rather than until the last call returns.
    pub fn includes_wait(self) -> bool {
        self.needs_device() || matches!(self, Self::Decode | Self::Threads)
    }
}
