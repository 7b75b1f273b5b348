//! Plans for the calls that every library has a function for.

use hip::{Buffer, Element, Numeric, Result};

use super::planner::{Planner, address};
use super::step::{Plan, Step};
use crate::flight::Operation;
use crate::library::workarounds::{direct_kernel_type, scaled_at_once};
use crate::library::{Primitive, ReduceOp};

impl Planner<'_> {
    #[inline(always)]
    pub(crate) fn all_reduce<'b, T: Numeric>(
        &self,
        input: &'b Buffer<T>,
        output: &'b Buffer<T>,
        op: ReduceOp,
    ) -> Result<Plan<'b>> {
        let plan = self.plan(input, input.len(), None, Some(input), Some(output))?;
        self.check_fit("output", output, 1, input)?;
        self.reducing(plan, Primitive::AllReduce, input, op)
    }

    pub(crate) fn reduce<'b, T: Numeric>(
        &self,
        input: &'b Buffer<T>,
        output: Option<&'b Buffer<T>>,
        op: ReduceOp,
        root: usize,
    ) -> Result<Plan<'b>> {
        let (plan, _) = self.plan_to_root(input, 1, output, root)?;
        self.reducing(plan, Primitive::Reduce, input, op)
    }

    pub(crate) fn reduce_scatter<'b, T: Numeric>(
        &self,
        input: &'b Buffer<T>,
        output: &'b Buffer<T>,
        op: ReduceOp,
    ) -> Result<Plan<'b>> {
        let plan = self.plan(input, output.len(), None, Some(input), Some(output))?;
        self.check_fit("input", input, self.state.size, output)?;
        self.reducing(plan, Primitive::ReduceScatter, input, op)
    }

    /// An all-reduce of one byte, which no rank can finish before every rank has begun it.
    pub(crate) fn barrier(&self, scratch: &Buffer<u8>) -> Result<Plan<'static>> {
        let plan = self.all_reduce(scratch, scratch, ReduceOp::Max)?.into_owned();
        Ok(Plan { operation: Operation::without_data(self.kind, self.location), ..plan })
    }

    pub(crate) fn broadcast<'b, T: Element>(
        &self,
        input: Option<&'b Buffer<T>>,
        output: &'b Buffer<T>,
        root: usize,
    ) -> Result<Plan<'b>> {
        let (plan, input) = self.plan_from_root(input, 1, output, root)?;
        Ok(plan.with_step(Step::copying(
            Primitive::Broadcast,
            address(input),
            output.address(),
            output.size_in_bytes(),
            root,
        )))
    }

    pub(crate) fn all_gather<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        output: &'b Buffer<T>,
    ) -> Result<Plan<'b>> {
        let plan = self.plan(input, input.len(), None, Some(input), Some(output))?;
        self.check_fit("output", output, self.state.size, input)?;
        let (from, to) = (input.address(), output.address());
        let bytes = Step::copying(Primitive::AllGather, from, to, input.size_in_bytes(), 0);
        let has_direct_kernels = self.state.workarounds.grouping_selects_kernels;
        let dtype = has_direct_kernels.then(|| plan.operation.dtype()).flatten();
        Ok(plan.with_step(match dtype.and_then(direct_kernel_type) {
            Some(dtype) => Step { dtype, count: input.len(), ..bytes },
            None => bytes,
        }))
    }

    pub(crate) fn send<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        peer: usize,
    ) -> Result<Plan<'b>> {
        let mut plan = self.plan(input, input.len(), Some(peer), Some(input), None)?;
        plan.steps.push(Step::copying(
            Primitive::Send,
            input.address(),
            0,
            input.size_in_bytes(),
            peer,
        ));
        Ok(plan)
    }

    pub(crate) fn recv<'b, T: Element>(
        &self,
        output: &'b Buffer<T>,
        peer: usize,
    ) -> Result<Plan<'b>> {
        let mut plan = self.plan(output, output.len(), Some(peer), None, Some(output))?;
        plan.steps.push(Step::copying(
            Primitive::Recv,
            0,
            output.address(),
            output.size_in_bytes(),
            peer,
        ));
        Ok(plan)
    }

    /// Adds the step of a reduction to `plan`.
    #[inline(always)]
    fn reducing<'b, T: Numeric>(
        &self,
        mut plan: Plan<'b>,
        primitive: Primitive,
        typed: &Buffer<T>,
        op: ReduceOp,
    ) -> Result<Plan<'b>> {
        let (state, element) = (self.state, typed.dtype());
        plan.operation.op = Some(op);
        let (dtype, op) = state.library.reduction(element, op, &state.device, state.size)?;
        let Operation { count, peer, .. } = plan.operation;
        let bytes = Step::copying(
            primitive,
            address(plan.source.as_deref()),
            address(plan.destination.as_deref()),
            count,
            peer.unwrap_or(0),
        );
        let step = Step { dtype, op: op.lower(element)?, ..bytes };
        if state.size > 1 || !matches!(op, ReduceOp::PreMulSum(_)) {
            return Ok(plan.with_step(step));
        }
        let first = scaled_at_once(count, element);
        let [source, destination] =
            [step.source, step.destination].map(|start| start + first * element.size());
        let rest = Step { source, destination, count: count - first, ..step };
        Ok(plan.with_step(Step { count: first, ..step }).with_step(rest))
    }
}
