//! Closures that stand in for device code, and the modules in which they are looked up.
//!
//! # Invariants
//!
//! - Kernels and variables are registered by name, for the whole process. A [`Module`] has those
//!   whose names are in its source.
//! - A [`Function`] keeps the closure that was registered when it was looked up.
//!
//! # Locks
//!
//! The two registries and each module's variables have a lock. A module's lock is held while it
//! reads the registry and allocates. No kernel runs under any of them.

mod globals;
mod launch;
mod module;
mod params;
mod registry;
mod symbol;

pub use globals::register_global;
pub use launch::Launch;
pub(crate) use launch::Shape;
pub(crate) use module::Module;
pub use params::Params;
pub use registry::register_kernel;
pub(crate) use registry::{Function, find, names};
pub(crate) use symbol::symbol;
