//! The checks that the plans of all collectives share.

use std::panic::Location;

use hip::ext::ByteView;
use hip::{Buffer, Element, Error, Result};
use smallvec::SmallVec;

use super::step::Plan;
use crate::flight::{Operation, OperationKind};
use crate::state::CommState;

/// Makes the plan for one call by one rank.
#[derive(Clone, Copy)]
pub(crate) struct Planner<'a> {
    pub(crate) state: &'a CommState,
    pub(crate) kind: OperationKind,
    pub(crate) location: &'static Location<'static>,
}

impl Planner<'_> {
    /// The error for a bad argument.
    #[cold]
    pub(crate) fn refuse(&self, problem: impl std::fmt::Display) -> Error {
        Error::invalid_argument(format!("{} on rank {}: {problem}", self.kind, self.state.rank))
    }

    /// Checks the peer, the devices and the types, and starts a plan with no steps. `typed` gives the
    /// element type, so it must be a buffer that every rank has.
    #[inline(always)]
    pub(super) fn plan<'b, T: Element>(
        &self,
        typed: &Buffer<T>,
        count: usize,
        peer: Option<usize>,
        input: Option<&'b Buffer<T>>,
        output: Option<&'b Buffer<T>>,
    ) -> Result<Plan<'b>> {
        if let Some(peer) = peer.filter(|&peer| peer >= self.state.size) {
            let role = if self.kind.is_point_to_point() { "peer" } else { "root" };
            return Err(self.refuse(format_args!(
                "{role} {peer} is not one of the {} ranks",
                self.state.size
            )));
        }
        for buffer in input.iter().chain(&output) {
            if *buffer.device() != self.state.device {
                let (found, own) = (buffer.device().ordinal(), self.state.device.ordinal());
                return Err(self.refuse(format_args!(
                    "a buffer is on device {found}, but the communicator is on device {own}"
                )));
            }
        }
        if let Some((input, output)) = input
            .zip(output)
            .filter(|(input, output)| input.element_name() != output.element_name())
        {
            return Err(self.refuse(format_args!(
                "the input holds {}, and the output {}",
                input.element_name(),
                output.element_name()
            )));
        }
        Ok(Plan {
            operation: Operation {
                is_check: false,
                kind: self.kind,
                count,
                element: typed.element_name(),
                element_size: typed.element_size(),
                op: None,
                peer,
                location: self.location,
            },
            source: input.map(ByteView::of),
            destination: output.map(ByteView::of),
            steps: SmallVec::new(),
            local_copy: None,
        })
    }

    /// Starts a plan for data that leaves the root. Also returns the input, if this rank is the root.
    pub(super) fn plan_from_root<'b, T: Element>(
        &self,
        input: Option<&'b Buffer<T>>,
        parts: usize,
        output: &'b Buffer<T>,
        root: usize,
    ) -> Result<(Plan<'b>, Option<&'b Buffer<T>>)> {
        let input = self.at_root(root, "input", input)?;
        let plan = self.plan(output, output.len(), Some(root), input, Some(output))?;
        input.map_or(Ok(()), |input| self.check_fit("input", input, parts, output))?;
        Ok((plan, input))
    }

    /// Starts a plan for data that goes to the root. Also returns the output, if this rank is the root.
    pub(super) fn plan_to_root<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        parts: usize,
        output: Option<&'b Buffer<T>>,
        root: usize,
    ) -> Result<(Plan<'b>, Option<&'b Buffer<T>>)> {
        let output = self.at_root(root, "output", output)?;
        let plan = self.plan(input, input.len(), Some(root), Some(input), output)?;
        output.map_or(Ok(()), |output| self.check_fit("output", output, parts, input))?;
        Ok((plan, output))
    }

    /// Requires `buffer` on the root, and ignores it on the other ranks.
    fn at_root<'b, T: Element>(
        &self,
        root: usize,
        role: &str,
        buffer: Option<&'b Buffer<T>>,
    ) -> Result<Option<&'b Buffer<T>>> {
        match buffer {
            _ if root != self.state.rank => Ok(None),
            None => Err(self.refuse(format_args!("the root needs an {role} buffer"))),
            buffer => Ok(buffer),
        }
    }

    /// Checks that `whole` has `parts` times the elements of `part`, and that they are either apart,
    /// or in place: `part` is the piece of `whole` that belongs to this rank.
    #[inline(always)]
    pub(super) fn check_fit<T: Element>(
        &self,
        role: &str,
        whole: &Buffer<T>,
        parts: usize,
        part: &Buffer<T>,
    ) -> Result<()> {
        if part.len().checked_mul(parts) != Some(whole.len()) {
            let (needed, count) = (part.len() as u128 * parts as u128, part.len());
            let detail =
                if parts > 1 { format!(" ({parts} ranks of {count})") } else { String::new() };
            return Err(self.refuse(format_args!(
                "needs {needed} {role} elements{detail}, got {}",
                whole.len()
            )));
        }
        self.check_overlap(whole, if parts > 1 { self.state.rank * part.len() } else { 0 }, part)
    }

    /// Checks that `part` is apart from `whole`, or starts at element `in_place_at` of it.
    #[inline(always)]
    pub(super) fn check_overlap<T: Element>(
        &self,
        whole: &Buffer<T>,
        in_place_at: usize,
        part: &Buffer<T>,
    ) -> Result<()> {
        if whole.overlaps(part)
            && part.address() != whole.address() + in_place_at * whole.element_size()
        {
            return Err(self.refuse(format_args!("the input and the output overlap, but are not in place: for that, one must start at element {in_place_at} of the other")));
        }
        Ok(())
    }
}

pub(super) fn address<T: Element>(buffer: Option<&Buffer<T>>) -> usize {
    buffer.map_or(0, Buffer::address)
}
