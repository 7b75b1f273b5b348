//! A call that is ready to be enqueued.

use std::panic::Location;
use std::sync::Arc;

use hip::{Result, Stream};

use super::plan::{Plan, Planner};
use crate::flight::OperationKind;
use crate::state::{CommOwner, CommState};

/// A plan, with the communicator and the stream that it is for.
pub(crate) struct PlannedCall<'a> {
    pub(super) owner: &'a Arc<CommOwner>,
    pub(super) stream: &'a Stream,
    pub(crate) plan: Plan<'a>,
}

impl<'a> PlannedCall<'a> {
    /// Checks the stream, and has `plan` check the other arguments.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new(
        owner: &'a Arc<CommOwner>,
        stream: &'a Stream,
        kind: OperationKind,
        plan: impl FnOnce(&Planner<'_>) -> Result<Plan<'a>>,
    ) -> Result<Self> {
        let state = &owner.0;
        let planner = Planner { state, kind, location: Location::caller() };
        if *stream.device() != state.device {
            let (found, own) = (stream.device().ordinal(), state.device.ordinal());
            return Err(planner.refuse(format_args!(
                "the stream is of device {found}, but the communicator is on device {own}"
            )));
        }
        Ok(Self { owner, stream, plan: plan(&planner)? })
    }

    #[inline]
    pub(super) fn state(&self) -> &'a Arc<CommState> {
        &self.owner.0
    }

    /// Whether it is a send to this rank itself, or a receive from it.
    #[inline]
    pub(super) fn is_to_self(&self) -> bool {
        let operation = &self.plan.operation;
        operation.kind.is_point_to_point() && operation.peer == Some(self.state().rank)
    }

    /// A planner for more work on behalf of this call.
    pub(super) fn planner(&self, kind: OperationKind) -> Planner<'a> {
        Planner { state: self.state(), kind, location: self.plan.operation.location }
    }
}
