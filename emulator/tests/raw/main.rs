//! The emulator, driven through the C function tables.
#![allow(
    clippy::undocumented_unsafe_blocks,
    reason = "the emulator checks handles and device addresses, and results go to locals"
)]

#[macro_use]
mod support;

mod capture;
#[cfg(feature = "rccl")]
mod collectives;
mod faults;
mod kernels;
mod streams;
