//! Safe collectives on RCCL.

pub use hip;
pub use hip::{Error, ErrorKind, Result};
