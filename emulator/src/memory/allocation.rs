//! The table of allocations, both live and recently freed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::history::History;
use super::mapping::Mapping;
use super::pages::{AdviceLog, PageTable};
use crate::base::fault::{self, Effect};
use crate::base::machine::machine;
use crate::base::resources::Resources;
use crate::base::sync::lock;
use crate::base::violation::ViolationKind;

/// What fresh memory, and the output of an aborted collective, is filled with.
pub(crate) const POISON: u8 = 0xA5;
/// Poisoning all of a large allocation would commit its pages.
const POISONED_BYTES: usize = 64 << 10;
/// Freed addresses are kept from reuse, up to these limits, so that a late access is recognised.
const QUARANTINE_COUNT: usize = 1024;
const QUARANTINE_BYTES: usize = 16 << 30;

static HEAP: Mutex<Heap> = Mutex::new(Heap {
    by_address: BTreeMap::new(),
    by_host_address: BTreeMap::new(),
    quarantine: VecDeque::new(),
    quarantined_bytes: 0,
    used: BTreeMap::new(),
    peers: BTreeSet::new(),
});

struct Heap {
    by_address: BTreeMap<usize, Arc<Allocation>>,
    /// The live registered memory.
    by_host_address: BTreeMap<usize, Arc<Allocation>>,
    quarantine: VecDeque<Arc<Allocation>>,
    quarantined_bytes: usize,
    /// Bytes by device.
    used: BTreeMap<usize, usize>,
    /// A device, and another whose memory its kernels may touch.
    peers: BTreeSet<(usize, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Device,
    Pinned,
    Imported,
    Global,
    Managed,
    /// Host memory at this address. As on AMD, the devices see it at another.
    Registered(usize),
    /// Reserved addresses, which can be used only where a page is mapped.
    Virtual,
}

impl Kind {
    /// Whether the host uses it too. Every device can reach such memory.
    pub(crate) fn is_shared_with_host(self) -> bool {
        matches!(self, Self::Pinned | Self::Managed | Self::Registered(_))
    }
}

#[derive(Debug)]
pub(crate) struct Allocation {
    pub(crate) kind: Kind,
    pub(crate) device: usize,
    pub(crate) size: usize,
    pub(crate) mapping: Mapping,
    freed: AtomicBool,
    pub(super) history: Mutex<History>,
    /// Of virtual memory.
    pub(crate) pages: Mutex<PageTable>,
    /// Of managed memory.
    pub(crate) advice: Mutex<AdviceLog>,
}

/// Returns the address of new memory that starts with `contents`, or `None` if there is no room.
pub(crate) fn allocate(kind: Kind, device: usize, size: usize, contents: &[u8]) -> Option<usize> {
    // Managed memory spills to the host.
    let capacity = machine().memory.saturating_mul(if kind == Kind::Managed { 2 } else { 1 });
    if size > capacity || fault::trigger(Effect::OutOfMemory, "", None).is_some() {
        return None;
    }
    let mapping =
        Mapping::new(size).inspect_err(|e| log::warn!("mapping {size} bytes: {e}")).ok()?;
    // SAFETY: the mapping is new, and at least `size` bytes long.
    let bytes = unsafe { std::slice::from_raw_parts_mut(mapping.address as *mut u8, size) };
    bytes[..size.min(POISONED_BYTES)].fill(POISON);
    bytes[..contents.len()].copy_from_slice(contents);
    if kind == Kind::Device && !charge(device, size) {
        mapping.discard();
        return None;
    }
    Some(register(kind, device, size, mapping))
}

/// Counts `size` more bytes as used on `device`, unless it has no room for them.
pub(crate) fn charge(device: usize, size: usize) -> bool {
    let mut heap = lock(&HEAP);
    let used = heap.used.entry(device).or_default();
    let fits = size <= machine().memory - *used;
    *used += if fits { size } else { 0 };
    fits
}

pub(crate) fn refund(device: usize, size: usize) {
    *lock(&HEAP).used.entry(device).or_default() -= size;
}

pub(crate) fn register(kind: Kind, device: usize, size: usize, mapping: Mapping) -> usize {
    let (address, history) = (mapping.address, Mutex::new(History::new(size)));
    let (freed, pages, advice) = Default::default();
    let allocation =
        Arc::new(Allocation { kind, device, size, mapping, freed, history, pages, advice });
    let mut heap = lock(&HEAP);
    if let Kind::Registered(host) = kind {
        heap.by_host_address.insert(host, allocation.clone());
    }
    heap.by_address.insert(address, allocation);
    address
}

/// Registered memory that shares a byte with this range of the host's.
pub(crate) fn find_registered(host: usize, len: usize) -> Option<Arc<Allocation>> {
    let heap = lock(&HEAP);
    let (start, allocation) = heap.by_host_address.range(..host.saturating_add(len)).next_back()?;
    (start + allocation.size > host).then(|| allocation.clone())
}

/// The allocation, live or freed, that `address` lies in or just behind.
pub(crate) fn find(address: usize) -> Option<Arc<Allocation>> {
    let heap = lock(&HEAP);
    let (start, allocation) = heap.by_address.range(..=address).next_back()?;
    (address - start < allocation.mapping.len).then(|| allocation.clone())
}

pub(crate) fn used_on(device: usize) -> usize {
    lock(&HEAP).used.get(&device).copied().unwrap_or(0)
}

/// Returns false if access was already enabled.
pub(crate) fn enable_peer_access(device: usize, peer: usize) -> bool {
    lock(&HEAP).peers.insert((device, peer))
}

pub(super) fn has_access(device: usize, owner: usize) -> bool {
    device == owner || lock(&HEAP).peers.contains(&(device, owner))
}

pub(crate) fn count(resources: &mut Resources) {
    for allocation in lock(&HEAP).by_address.values().filter(|a| a.is_live()) {
        match allocation.kind {
            Kind::Device => {
                resources.allocations += 1;
                resources.allocated_bytes += allocation.size;
            }
            Kind::Pinned => {
                resources.pinned_allocations += 1;
                resources.pinned_bytes += allocation.size;
            }
            Kind::Managed => resources.managed_allocations += 1,
            Kind::Registered(_) => resources.host_registrations += 1,
            Kind::Virtual => resources.virtual_ranges += 1,
            Kind::Imported => resources.ipc_mappings += 1,
            Kind::Global => {}
        }
    }
}

impl Allocation {
    pub(crate) fn address(&self) -> usize {
        self.mapping.address
    }

    /// Where its bytes really are.
    pub(super) fn storage(&self) -> usize {
        if let Kind::Registered(host) = self.kind { host } else { self.address() }
    }

    /// Forgets the contents of some virtual memory, which all work must be done with.
    pub(crate) fn unmap(&self, bytes: Range<usize>) {
        let unobserved = lock(&self.history).unobserved(bytes.clone());
        if let Some(access) = unobserved {
            let start = self.address() + bytes.start;
            ViolationKind::UseAfterFree
                .report(format!("{start:#x} was unmapped without waiting for {}", access.function));
        }
        self.mapping.discard_part(bytes);
    }

    pub(crate) fn is_live(&self) -> bool {
        !self.freed.load(Relaxed)
    }

    pub(crate) fn free(self: Arc<Self>) {
        if self.freed.swap(true, Relaxed) {
            return ViolationKind::DoubleFree.report("two threads freed the same memory");
        }
        let history = std::mem::replace(&mut *lock(&self.history), History::new(self.size));
        if let Some(access) = history.unobserved(0..self.size) {
            ViolationKind::UseAfterFree.report(format!(
                "{:#x} was freed without waiting for {} on another device",
                self.address(),
                access.function
            ));
        }
        self.mapping.discard();
        let mut heap = lock(&HEAP);
        if self.kind == Kind::Device {
            *heap.used.entry(self.device).or_default() -= self.size;
        }
        if let Kind::Registered(host) = self.kind {
            heap.by_host_address.remove(&host);
        }
        heap.quarantined_bytes += self.size;
        heap.quarantine.push_back(self);
        while (heap.quarantine.len() > QUARANTINE_COUNT
            || heap.quarantined_bytes > QUARANTINE_BYTES)
            && let Some(oldest) = heap.quarantine.pop_front()
        {
            heap.quarantined_bytes -= oldest.size;
            heap.by_address.remove(&oldest.address());
        }
    }
}
