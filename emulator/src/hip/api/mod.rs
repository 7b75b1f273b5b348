//! The C functions of HIP and hiprtc, one file for each topic.
//!
//! [`exports`] lists each C signature with the Rust function that serves it. That function checks
//! its arguments, and acts on the [`state`](mod@super::state). Only hiprtc has state here: its programs,
//! under a lock that is never held together with another of this module's.

pub(crate) mod allocate;
mod capture;
mod copy;
mod device;
mod event;
mod exec;
pub(super) mod exports;
mod graph;
mod managed;
mod module;
pub(super) mod rtc;
mod stream;
mod user_object;
mod virtual_memory;
