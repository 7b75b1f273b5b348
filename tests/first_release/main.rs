//! What worked with release 0.1.0 still works.
//!
//! That release wrote the files in `format_1`, so never edit them. The tests of the `rccl` command read
//! those that are JSON, and `rccl/src/rendezvous/tests` has the rendezvous's own.

mod inference;
mod ipc;
