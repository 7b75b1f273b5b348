//! Plans for the calls that are built from sends and receives where the library has no function for
//! them.

use hip::{Buffer, Element, Result};

use super::planner::{Planner, address};
use super::step::{LocalCopy, Plan, Step};
use crate::library::Primitive;
use crate::library::workarounds::can_call_composite;

impl Planner<'_> {
    pub(crate) fn gather<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        output: Option<&'b Buffer<T>>,
        root: usize,
    ) -> Result<Plan<'b>> {
        let (plan, output) = self.plan_to_root(input, self.state.size, output, root)?;
        if self.can_call(Primitive::Gather) {
            return Ok(plan.with_step(Step::copying(
                Primitive::Gather,
                input.address(),
                address(output),
                input.size_in_bytes(),
                root,
            )));
        }
        let incoming = output.map(|output| self.even_pieces(output)).transpose()?;
        self.exchange(plan, vec![(root, input.to_bytes())], incoming.unwrap_or_default())
    }

    pub(crate) fn scatter<'b, T: Element>(
        &self,
        input: Option<&'b Buffer<T>>,
        output: &'b Buffer<T>,
        root: usize,
    ) -> Result<Plan<'b>> {
        let (plan, input) = self.plan_from_root(input, self.state.size, output, root)?;
        if self.can_call(Primitive::Scatter) {
            return Ok(plan.with_step(Step::copying(
                Primitive::Scatter,
                address(input),
                output.address(),
                output.size_in_bytes(),
                root,
            )));
        }
        let outgoing = input.map(|input| self.even_pieces(input)).transpose()?;
        self.exchange(plan, outgoing.unwrap_or_default(), vec![(root, output.to_bytes())])
    }

    pub(crate) fn all_to_all<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        output: &'b Buffer<T>,
    ) -> Result<Plan<'b>> {
        let size = self.state.size;
        let plan = self.plan(input, input.len() / size, None, Some(input), Some(output))?;
        if !input.len().is_multiple_of(size) {
            return Err(self.refuse(format_args!(
                "{} input elements do not divide among {size} ranks",
                input.len()
            )));
        }
        self.check_apart(input, output)?;
        self.check_fit("output", output, 1, input)?;
        if self.can_call(Primitive::AllToAll) {
            return Ok(plan.with_step(Step::copying(
                Primitive::AllToAll,
                input.address(),
                output.address(),
                input.size_in_bytes() / size,
                0,
            )));
        }
        self.exchange(plan, self.even_pieces(input)?, self.even_pieces(output)?)
    }

    pub(crate) fn all_gather_uneven<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        output: &'b Buffer<T>,
        counts: &[usize],
    ) -> Result<Plan<'b>> {
        let plan = self.plan(input, input.len(), None, Some(input), Some(output))?;
        let incoming = self.pieces("output", output, counts)?;
        let own = self.state.rank;
        if counts[own] != input.len() {
            return Err(self.refuse(format_args!(
                "the counts give this rank {} elements, but its input has {}",
                counts[own],
                input.len()
            )));
        }
        self.check_overlap(output, counts[..own].iter().sum(), input)?;
        self.exchange(
            plan,
            (0..self.state.size).map(|peer| (peer, input.to_bytes())).collect(),
            incoming,
        )
    }

    pub(crate) fn all_to_all_uneven<'b, T: Element>(
        &self,
        input: &'b Buffer<T>,
        input_counts: &[usize],
        output: &'b Buffer<T>,
        output_counts: &[usize],
    ) -> Result<Plan<'b>> {
        let plan = self.plan(input, input.len(), None, Some(input), Some(output))?;
        self.check_apart(input, output)?;
        self.exchange(
            plan,
            self.pieces("input", input, input_counts)?,
            self.pieces("output", output, output_counts)?,
        )
    }

    fn can_call(&self, primitive: Primitive) -> bool {
        primitive.is_in(self.state.library) && can_call_composite(self.state.size)
    }

    fn check_apart<T: Element>(&self, input: &Buffer<T>, output: &Buffer<T>) -> Result<()> {
        if input.overlaps(output) {
            Err(self.refuse("the input and the output overlap, and this call has no in-place form"))
        } else {
            Ok(())
        }
    }

    fn even_pieces<T: Element>(&self, buffer: &Buffer<T>) -> Result<Vec<Piece>> {
        self.pieces("whole", buffer, &vec![buffer.len() / self.state.size; self.state.size])
    }

    /// Cuts all of `buffer` into one piece for each rank.
    fn pieces<T: Element>(
        &self,
        role: &str,
        buffer: &Buffer<T>,
        counts: &[usize],
    ) -> Result<Vec<Piece>> {
        if counts.len() != self.state.size {
            return Err(self.refuse(format_args!(
                "needs one {role} count for each of {} ranks, got {}",
                self.state.size,
                counts.len()
            )));
        }
        let total: u128 = counts.iter().map(|&count| count as u128).sum();
        if total != buffer.len() as u128 {
            return Err(self.refuse(format_args!(
                "needs {total} {role} elements (the sum of the counts), got {}",
                buffer.len()
            )));
        }
        let mut end = 0;
        let piece = |(peer, &count): (usize, &usize)| {
            end += count;
            Ok((peer, buffer.slice(end - count..end)?.to_bytes()))
        };
        counts.iter().enumerate().map(piece).collect()
    }

    /// Adds a send or a receive for each piece, and a copy for this rank's own.
    fn exchange<'b>(
        &self,
        mut plan: Plan<'b>,
        outgoing: Vec<Piece>,
        incoming: Vec<Piece>,
    ) -> Result<Plan<'b>> {
        let own = self.state.rank;
        let own_piece = |pieces: &[Piece]| {
            pieces.iter().find(|(peer, _)| *peer == own).map(|(_, piece)| piece.clone())
        };
        if let Some((from, to)) = own_piece(&outgoing).zip(own_piece(&incoming)) {
            plan.local_copy = self.copy_to_self(from, to)?;
        }
        for (peer, piece) in outgoing.into_iter().filter(|(peer, _)| *peer != own) {
            plan = plan.with_step(Step::copying(
                Primitive::Send,
                piece.address(),
                0,
                piece.len(),
                peer,
            ));
        }
        for (peer, piece) in incoming.into_iter().filter(|(peer, _)| *peer != own) {
            plan = plan.with_step(Step::copying(
                Primitive::Recv,
                0,
                piece.address(),
                piece.len(),
                peer,
            ));
        }
        Ok(plan)
    }

    /// Checks the data that this rank passes to itself, and returns the copy to make unless it is in
    /// place. The library is not used for this, because it would write past the end of a short receiver.
    pub(crate) fn copy_to_self(
        &self,
        from: Buffer<u8>,
        to: Buffer<u8>,
    ) -> Result<Option<LocalCopy>> {
        if from.len() != to.len() {
            return Err(self.refuse(format_args!(
                "this rank sends {} bytes to itself, but receives {}",
                from.len(),
                to.len()
            )));
        }
        self.check_overlap(&to, 0, &from)?;
        Ok((from.address() != to.address()).then(|| Box::new((from, to))))
    }
}

/// A peer, and the bytes that go to it or come from it.
type Piece = (usize, Buffer<u8>);
