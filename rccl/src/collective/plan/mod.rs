//! Checking a user's call, and lowering it to the library's primitives.
//!
//! [`Planner`] has one method for each collective. Those that every library has a function for are in
//! `direct`, and those that may have to be built from sends and receives are in `composite`.

mod composite;
mod direct;
mod planner;
mod step;

pub(crate) use planner::Planner;
pub(crate) use step::Plan;
