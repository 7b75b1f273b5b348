//! Safe bindings to HIP.

#[allow(dead_code)]
mod code_object;
mod error;

pub use error::{CaptureRule, CaptureStart, Error, ErrorKind, Result};
