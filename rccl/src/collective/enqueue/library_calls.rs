//! The C calls that enqueue plans, and the C group around them.

use std::ptr;
use std::sync::Arc;

use hip::ext::{self, Submission, ffi};
use hip::{Error, Result};
use rccl_sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t, ncclScalarResidence_t};
use smallvec::SmallVec;

use crate::collective::call::PlannedCall;
use crate::collective::plan::Plan;
use crate::library::{Arguments, RawOp};
use crate::state::{CommGuard, CommState};

/// A plan and the raw stream that it goes to. The stream is open, and both it and the plan's buffers
/// outlive the work.
#[derive(Clone, Copy)]
pub(super) struct RawCall<'a> {
    pub(super) state: &'a Arc<CommState>,
    /// As an address, so that it can go to a helper thread.
    pub(super) stream: usize,
    pub(super) plan: &'a Plan<'a>,
}

impl<'a> RawCall<'a> {
    /// The call must have been declared to `work`.
    #[inline]
    pub(super) fn new(call: &'a PlannedCall<'_>, work: &Submission<'_>) -> Self {
        let stream = work.raw_stream().expose_provenance();
        Self { state: call.state(), stream, plan: &call.plan }
    }
}

/// Enqueues one call, whose device is current. A plan of several steps still needs a C group.
#[inline]
pub(super) fn enqueue_single(call: &RawCall<'_>) -> Result<()> {
    let guard = call.state.lock()?;
    let mut operators = ScaledOperators::default();
    let outcome = if call.plan.steps.len() > 1 {
        in_c_group(&[call.state], || enqueue_steps(&guard, call, &mut operators))
    } else {
        enqueue_steps(&guard, call, &mut operators)
    };
    // SAFETY: the lock is still held.
    unsafe { operators.destroy(outcome) }
}

/// Enqueues `calls` in one C group. `states` has each of their communicators once, in the order of
/// the sequences.
pub(super) fn enqueue_group(states: &[&Arc<CommState>], calls: &[RawCall<'_>]) -> Result<()> {
    let guards = states.iter().map(|state| state.lock()).collect::<Result<SmallVec<[_; 1]>>>()?;
    let mut operators = ScaledOperators::default();
    let outcome = in_c_group(states, || {
        calls.chunk_by(|a, b| Arc::ptr_eq(a.state, b.state)).try_for_each(|run| {
            let own = run[0].state;
            let _current = ext::make_current(&own.device)?;
            let guard = &guards[states.partition_point(|state| state.sequence < own.sequence)];
            run.iter().try_for_each(|call| enqueue_steps(guard, call, &mut operators))
        })
    });
    // SAFETY: the locks are still held.
    unsafe { operators.destroy(outcome) }
}

/// Runs `enqueue` between `ncclGroupStart` and `ncclGroupEnd`. The caller holds the locks of `states`.
fn in_c_group(states: &[&Arc<CommState>], enqueue: impl FnOnce() -> Result<()>) -> Result<()> {
    let api = states[0].api();
    // SAFETY: it has no preconditions, and the group is ended below on every path.
    unsafe { ffi!(api, ncclGroupStart()) }?;
    // Ending a partial group can wait for the ranks that were left out. Failing the communicators
    // first lets a caller that waits for this thread return.
    let outcome = enqueue().map_err(|error| CommState::fail_all(states.iter().copied(), error));
    // SAFETY: it ends the group begun above, while all that its calls named is still held.
    outcome.and(unsafe { ffi!(api, ncclGroupEnd()) })
}

/// `guard` is that of the call's communicator, whose device is current.
#[inline(always)]
fn enqueue_steps<'a>(
    guard: &CommGuard<'_>,
    call: &RawCall<'a>,
    operators: &mut ScaledOperators<'a>,
) -> Result<()> {
    let (state, comm) = (call.state, guard.comm()?.pointer());
    let with_rank = |error: Error| error.with_rank(state.rank);
    for step in &call.plan.steps {
        let op = match step.op {
            RawOp::BuiltIn(op) => op,
            RawOp::PreMulSum(factor) => {
                // SAFETY: `comm` is this state's, and its lock is held.
                unsafe { operators.create(state, comm, step.dtype, factor) }.map_err(with_rank)?
            }
        };
        let arguments = Arguments {
            input: ptr::with_exposed_provenance_mut(step.source),
            output: ptr::with_exposed_provenance_mut(step.destination),
            count: step.count,
            dtype: step.dtype,
            op,
            peer: step.peer,
            comm,
            stream: ptr::with_exposed_provenance_mut(call.stream),
        };
        // SAFETY: the lock is held, a `RawCall` has an open stream and kept buffers, and the planner
        // checked their lengths. That other ranks make the matching call is a stated assumption.
        unsafe { step.primitive.call(&state.api(), &arguments) }.map_err(with_rank)?;
    }
    Ok(())
}

/// The operators that were made for pre-multiplied sums. They must last until their C group has ended.
#[derive(Default)]
struct ScaledOperators<'a>(Vec<(&'a CommState, ncclComm_t, ncclRedOp_t)>);

impl<'a> ScaledOperators<'a> {
    /// # Safety
    /// `comm` is the communicator of `state`, and the caller holds its lock.
    unsafe fn create(
        &mut self,
        state: &'a CommState,
        comm: ncclComm_t,
        dtype: ncclDataType_t,
        factor: [u8; 8],
    ) -> Result<ncclRedOp_t> {
        let (mut op, mut factor) = (ncclRedOp_t::ncclSum, u64::from_ne_bytes(factor));
        let (api, scalar) = (state.api(), (&raw mut factor).cast());
        let now = ncclScalarResidence_t::ncclScalarHostImmediate;
        // SAFETY: the factor is an aligned value of that type, which is read before the call returns.
        unsafe { ffi!(api, ncclRedOpCreatePreMulSum(&raw mut op, scalar, dtype, now, comm)) }?;
        self.0.push((state, comm, op));
        Ok(op)
    }

    /// Destroys them all, and returns the first error, starting with that of `outcome`.
    ///
    /// # Safety
    /// The caller has held the locks of their communicators since it created them.
    #[inline]
    unsafe fn destroy(self, mut outcome: Result<()>) -> Result<()> {
        for &(state, comm, op) in &self.0 {
            // SAFETY: the call that used it has been enqueued, and the caller holds the lock.
            outcome = outcome.and(unsafe { ffi!(state.api(), ncclRedOpDestroy(op, comm)) });
        }
        outcome
    }
}
