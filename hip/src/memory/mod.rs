//! Where memory comes from, and when it can be used again. `docs/memory.md` gives the policies.
//!
//! `hipFree` waits for the whole device, so freed memory is cached. Each device has a [`Pool`] of
//! *segments* from the driver. Each stream and each [`GraphPool`] has a [`Heap`], which carves
//! *blocks* out of segments.
//!
//! | module | holds |
//! | --- | --- |
//! | `arena` | the allocator that splits and merges blocks |
//! | `heap`, `pool` | who owns each segment |
//! | `growth`, `reclaim`, `work_wait` | what happens when a heap or the device is full |
//! | `graph_pool`, `ledger`, `footprint` | memory that is allocated in captures, and when it is valid |
//! | `host` | the cache of pinned memory, and the staging of uploads and downloads |
//! | `address_reuse` | frees that must not run beside an allocation |
//! | `direct` | memory that comes straight from the driver, past the pool |
//! | `virtual_range` | reserved addresses, and the pages behind them |
//! | `guarded` | memory that both the host and the device use |
//! | `allocation` | the memory behind a buffer of any kind, and who has used it |
//!
//! # Invariants
//!
//! - A free block keeps the time of its last use. Its own stream can reuse it at once, since that
//!   stream's work runs in order. Another heap gets it only once that use is done.
//! - The stream that allocated a buffer is its *home*. The first use on another stream waits for
//!   the home stream's earlier use of the block. After a use elsewhere, the block is freed only
//!   once that use is done.
//! - Freeing a block that was last used behind an unfinished collective is *deferred*, up to a
//!   bound. Otherwise the wait above would include the collective, and could deadlock.
//! - Memory goes back to the driver only while no collective is unfinished on the device.
//! - Heaps are recycled and never freed, so a block can hold a plain reference to its heap.
//!
//! # Locks
//!
//! Only `VirtualRange::pages` is held across driver calls. Each line gives an order in which they are taken:
//!
//! - `Pool::state`, one `Heap`, a `Ledger`, a graph's `Writer::last`. Two heaps are never locked at
//!   once.
//! - A stream's staging chunks, `HostCache::state`.
//! - `Allocation::other_users`, a graph's `launches`, a timeline's `releases` and `dependencies`.
//! - `GuardedMemory::users`, a timeline's `dependencies`.
//! - `VirtualRange::pages`, `VirtualRange::holds`.

mod address_reuse;
mod allocation;
mod arena;
mod direct;
mod footprint;
mod graph_pool;
mod growth;
mod guarded;
mod heap;
mod host;
mod ledger;
mod pool;
mod reclaim;
mod virtual_range;
mod work_wait;

#[cfg(feature = "dlpack")]
pub(crate) use address_reuse::free_host;
pub(crate) use address_reuse::{Allocating, AllocationHold};
pub(crate) use allocation::{Allocation, AllocationRef, Source};
pub(crate) use arena::{Block, GRANULE};
pub(crate) use direct::{DirectBlock, Placement};
pub(crate) use footprint::{Claim, Footprint, GraphAllocation};
pub use graph_pool::GraphPool;
pub(crate) use graph_pool::PoolBlock;
pub(crate) use growth::allocate;
pub(crate) use guarded::{GuardKind, GuardedMemory, GuardedUse};
pub(crate) use heap::{Heap, Owner};
pub(crate) use host::{CHUNK, Lease, Staging};
pub(crate) use host::{HostBlock, HostCache};
pub(crate) use pool::Pool;
pub use pool::PoolStats;
pub(crate) use reclaim::{make_room, trim};
pub(crate) use virtual_range::VirtualRange;
pub(crate) use work_wait::{Progress, free_later, note_collective};
