//! Safe collectives on RCCL.

mod id;
mod rendezvous;
mod settings;

pub use hip;
pub use hip::{Error, ErrorKind, Result};

pub use crate::id::UniqueId;
pub use crate::rendezvous::{Job, Launcher};
