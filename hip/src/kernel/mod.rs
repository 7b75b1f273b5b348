//! Compiling, loading and launching kernels.
//!
//! | module | holds |
//! | --- | --- |
//! | `compile` | compiling source with hiprtc or NVRTC |
//! | `code_object` | checking an image, and reading its kernels' parameters |
//! | `module`, `function` | a loaded image, and one kernel of it |
//! | `config`, `signature`, `launch` | a launch's shape and arguments |
//! | `names`, `lookup` | kernels' names in the source, and finding a kernel by one |
//! | `typed`, `parameter_type` | kernels whose parameters are declared in Rust |
//! | `cooperative` | launches whose blocks all run at once |
//!
//! # Invariants
//!
//! - The driver sees an image only after `code_object` has checked its bounds and its target.
//! - The driver sees a launch only after its shape has been checked, and its arguments too if the
//!   kernel's parameters are known.
//! - A launch does not record which module it uses. Instead, a dropped module is unloaded after all
//!   work that was enqueued on its device before the drop. A graph keeps its modules alive.
//! - A launch with up to 16 arguments allocates nothing, unless the arguments are very wide.
//!
//! # Locks
//!
//! This layer has none, apart from the `OnceCell`s that load the compiler and list kernels. On old HIP, a launch
//! takes the `kernels` lock of `driver::workarounds` after the stream's enqueue lock.

mod code_object;
mod compile;
mod config;
mod cooperative;
mod function;
mod launch;
mod lookup;
mod module;
mod names;
mod parameter_type;
mod signature;
mod typed;

pub use compile::{CodeObject, CompileOptions, Dialect};
pub use config::{Dim3, LaunchConfig};
pub use function::{Function, FunctionAttributes, Occupancy};
pub use launch::Launch;
pub use module::Module;
pub use names::KernelName;
pub use typed::{Arguments, KernelSignature, Parameters, Pointer, TypedFunction};

use std::ffi::CString;

use crate::base::{Call, Result};

fn c_string(call: Call, what: &str, text: &str) -> Result<CString> {
    CString::new(text).map_err(|error| {
        call.bad_argument(format!("{what} has a NUL at byte {}", error.nul_position()))
    })
}
