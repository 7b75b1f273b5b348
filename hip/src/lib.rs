//! Safe bindings to HIP.

mod error;

pub use error::{CaptureRule, CaptureStart, Error, ErrorKind, Result};
