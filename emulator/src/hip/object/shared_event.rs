//! The part of an event that other processes see: two counters in shared memory.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::memory::{FileLocation, Mapping};

const RECORDED: usize = 0;
const FIRED: usize = 1;
const SIZE: usize = size_of::<[AtomicU64; 2]>();

pub(crate) struct SharedEvent(Mapping);

impl SharedEvent {
    pub(crate) fn new() -> io::Result<Self> {
        Mapping::new(SIZE).map(Self)
    }

    pub(crate) fn open(location: FileLocation) -> io::Result<Self> {
        Mapping::open(location, SIZE).map(Self)
    }

    pub(crate) fn location(&self) -> FileLocation {
        self.0.location
    }

    fn counters(&self) -> &[AtomicU64; 2] {
        // SAFETY: the mapping is aligned, that large, and used only through these atomics.
        unsafe { &*(self.0.address as *const _) }
    }

    /// Returns the number of a new record.
    pub(crate) fn record(&self) -> u64 {
        self.counters()[RECORDED].fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn latest(&self) -> u64 {
        self.counters()[RECORDED].load(SeqCst)
    }

    pub(crate) fn fire(&self, record: u64) {
        self.counters()[FIRED].fetch_max(record, SeqCst);
    }

    pub(crate) fn has_fired(&self, record: u64) -> bool {
        self.counters()[FIRED].load(SeqCst) >= record
    }

    pub(crate) fn wait(&self, record: u64) {
        while !self.has_fired(record) {
            std::thread::sleep(Duration::from_millis(1));
        }
    }
}
