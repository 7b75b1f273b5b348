//! Reads settings as people type them, for `amdhip`, `rccl`, their `-sys` crates and build scripts,
//! the emulator and the `rccl` command.
//!
//! - [`unquote`] and [`variable`] remove the spaces and quotes around a value.
//! - [`duration`] and [`size`] read a number with a unit, and [`switch`] a yes or a no. Each caller
//!   applies its own limits and words its own error.
//! - [`roots`] reads lists of paths, and finds the folders where ROCm may be installed.
//!
//! This crate is internal to those crates, and any release may change its interface.

mod text;

pub mod roots;

pub use text::{LONGEST_DURATION, duration, size, switch, unquote, variable};
