//! The behaviour suite: one program that runs unchanged on every back end.
//!
//! `HIP_RS_BACKEND` chooses the back end. Without it the suite uses the GPUs that it finds, or else
//! the emulator. It takes the arguments of any Rust test program. See [`harness`] for adding a test.

// The modules of a test program export nothing, so `pub` is short for `pub(crate)` here.
#![allow(unreachable_pub, missing_debug_implementations)]

mod harness;
mod hip;
mod model;
mod rccl;
mod safety;
mod stress;
mod support;

fn main() -> std::process::ExitCode {
    let parts = [hip::groups, rccl::groups, safety::groups, model::groups, stress::groups];
    harness::main(parts.into_iter().flat_map(|groups| groups()).collect())
}
