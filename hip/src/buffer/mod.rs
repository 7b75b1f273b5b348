//! The kinds of memory that users hold: [`Buffer`] and [`VirtualBuffer`] on a device,
//! [`PinnedBuffer`] on the host, and [`ManagedBuffer`] on both.
//!
//! Each kind is one file. It holds an `Allocation`, and implements the [`traits`] through which
//! copies and kernels get an `Operand` for it. The layers above do not tell the kinds apart. `ipc`
//! shares device buffers between processes. `coherent` and `registered` are other sources of a
//! `Buffer` and a `PinnedBuffer`.
//!
//! # Adding a kind of memory
//!
//! 1. Write an owner that frees the memory when it is dropped. A free that waits for the device
//!    goes through `track::when_no_collective_runs`.
//! 2. If only the device uses the memory, wrap the owner with `Allocation::foreign`. If the host
//!    uses it too, wrap it in a `GuardedMemory`, and lend it to the host through a `HostGuard`.
//! 3. Implement [`Memory`] and [`KernelArg`] as `pinned.rs` does, and export the type from
//!    `lib.rs`.
//!
//! # Invariants
//!
//! - Device memory is never behind a Rust reference, so a race gives wrong numbers and nothing
//!   worse.
//! - Host memory is behind a reference only while a guard is open or a host closure has it, and no
//!   transfer runs meanwhile.
//! - A view lies within its allocation, and is aligned for its element type.
//!
//! # Locks
//!
//! `ipc::MAPPINGS` is held while the driver opens a handle, so that no handle is opened twice.

mod byte_view;
mod coherent;
mod device;
mod host_data;
mod host_guard;
mod ipc;
mod managed;
mod pinned;
mod registered;
mod traits;
mod view;
mod virtual_buffer;

pub use byte_view::ByteView;
pub use device::Buffer;
pub use host_data::HostData;
pub use ipc::IpcHandle;
pub(crate) use ipc::read_format;
pub use managed::{Advice, ManagedBuffer, MemoryLocation};
pub use pinned::{PinnedBuffer, PinnedRead, PinnedWrite};
pub(crate) use traits::{AsSpan, Span};
pub use traits::{KernelArg, Memory};
pub(crate) use view::byte_size;
pub use virtual_buffer::VirtualBuffer;
