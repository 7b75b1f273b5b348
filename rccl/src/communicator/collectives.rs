//! The table of collectives. Each row gives a method of [`Communicator`] and one of [`Group`].

use hip::{Buffer, CanBlock, Element, Numeric, Result, State, Stream};

use super::group::Group;
use super::handle::Communicator;
use crate::collective::{self, PlannedCall};
use crate::flight::OperationKind;
use crate::library::ReduceOp;

impl Communicator {
    /// Blocks until every rank has reached this call, and the work before it on its stream is done.
    /// It cannot be captured; [`stream_barrier`](Self::stream_barrier) can.
    #[track_caller]
    #[doc(alias = "MPI_Barrier")]
    pub fn barrier<S: CanBlock>(&self, stream: &Stream<S>) -> Result<()> {
        // The query is refused during a capture, so nothing is enqueued there.
        hip::ext::untyped(stream).query()?;
        self.stream_barrier(stream)?;
        stream.synchronize()
    }
}

macro_rules! operations {
    ($(
        $(#[$doc:meta])+
        fn $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*): $kind:ident = |$planner:ident, $stream:pat_param| $plan:expr;
    )+) => {
        /// Collectives. See [the rules that they share](Communicator#collectives).
        impl Communicator {$(
            $(#[$doc])+
            #[inline]
            #[track_caller]
            pub fn $name<$($generics)* S: State>(&self, stream: &Stream<S>, $($argument: $type),*) -> Result<()> {
                let stream = hip::ext::untyped(stream);
                collective::run_single(&PlannedCall::new(&self.owner, stream, OperationKind::$kind, |$planner| {
                    let $stream = stream;
                    $plan
                })?)
            }
        )+}

        impl<'a> Group<'a> {$(
            #[doc = concat!("Adds a [`Communicator::", stringify!($name), "`]. It is checked now, and enqueued by [`launch`](Self::launch).")]
            #[track_caller]
            pub fn $name<$($generics)* S: State>(&mut self, comm: &'a Communicator, stream: &'a Stream<S>, $($argument: $type),*) -> Result<()> {
                let stream = hip::ext::untyped(stream);
                self.calls.push(PlannedCall::new(&comm.owner, stream, OperationKind::$kind, |$planner| {
                    let $stream = stream;
                    // A group does not borrow its buffers.
                    Ok($plan?.into_owned())
                })?);
                Ok(())
            }
        )+}
    };
}

// fn name[generics](arguments): its OperationKind = |planner, stream| its plan;
operations! {
    /// Combines all ranks' `input`, element by element, into each rank's `output`.
    ///
    /// `input` and `output` have the same length, and may be the same buffer.
    #[doc(alias = "ncclAllReduce")]
    fn all_reduce[T: Numeric,](input: &Buffer<T>, output: &Buffer<T>, op: ReduceOp): AllReduce =
        |planner, _| planner.all_reduce(input, output, op);

    /// [`all_reduce`](Self::all_reduce) with one buffer as both input and output.
    fn all_reduce_in_place[T: Numeric,](buffer: &Buffer<T>, op: ReduceOp): AllReduce =
        |planner, _| planner.all_reduce(buffer, buffer, op);

    /// Combines all ranks' `input`, element by element, into the `output` of `root`.
    ///
    /// `input` and `output` have the same length, and may be the same buffer. Other ranks' `output`
    /// is ignored, and can be `None`.
    #[doc(alias = "ncclReduce")]
    fn reduce['b, T: Numeric,](input: &Buffer<T>, output: impl Into<Option<&'b Buffer<T>>>, op: ReduceOp, root: usize): Reduce =
        |planner, _| planner.reduce(input, output.into(), op, root);

    /// [`reduce`](Self::reduce) with one buffer as both input and output.
    fn reduce_in_place[T: Numeric,](buffer: &Buffer<T>, op: ReduceOp, root: usize): Reduce =
        |planner, _| planner.reduce(buffer, Some(buffer), op, root);

    /// Copies the `input` of `root` into each rank's `output`.
    ///
    /// `input` and `output` have the same length, and may be the same buffer. Other ranks' `input`
    /// is ignored, and can be `None`.
    #[doc(alias = "ncclBroadcast")]
    fn broadcast['b, T: Element,](input: impl Into<Option<&'b Buffer<T>>>, output: &Buffer<T>, root: usize): Broadcast =
        |planner, _| planner.broadcast(input.into(), output, root);

    /// [`broadcast`](Self::broadcast) with one buffer as both input and output.
    #[doc(alias = "ncclBcast")]
    fn broadcast_in_place[T: Element,](buffer: &Buffer<T>, root: usize): Broadcast =
        |planner, _| planner.broadcast(Some(buffer), buffer, root);

    /// Joins all ranks' `input`, in rank order, in each rank's `output`.
    ///
    /// `output` is `size` times as long. In place, `input` is this rank's part of it.
    #[doc(alias = "ncclAllGather")]
    fn all_gather[T: Element,](input: &Buffer<T>, output: &Buffer<T>): AllGather =
        |planner, _| planner.all_gather(input, output);

    /// [`all_gather`](Self::all_gather) where rank `r` has `counts[r]` elements, which may be none.
    ///
    /// All ranks give the same `counts`, and `output` has their sum.
    #[doc(alias("MPI_Allgatherv", "all_gather_v"))]
    fn all_gather_uneven[T: Element,](input: &Buffer<T>, output: &Buffer<T>, counts: &[usize]): AllGatherUneven =
        |planner, _| planner.all_gather_uneven(input, output, counts);

    /// Combines all ranks' `input`, element by element, and gives rank `r` part `r` of the result.
    ///
    /// `input` is `size` times as long as `output`. In place, `output` is this rank's part of it.
    #[doc(alias = "ncclReduceScatter")]
    fn reduce_scatter[T: Numeric,](input: &Buffer<T>, output: &Buffer<T>, op: ReduceOp): ReduceScatter =
        |planner, _| planner.reduce_scatter(input, output, op);

    /// Joins all ranks' `input`, in rank order, in the `output` of `root`.
    ///
    /// `output` is `size` times as long. In place, the root's `input` is its own part of it. Other
    /// ranks' `output` is ignored, and can be `None`.
    #[doc(alias = "ncclGather")]
    fn gather['b, T: Element,](input: &Buffer<T>, output: impl Into<Option<&'b Buffer<T>>>, root: usize): Gather =
        |planner, _| planner.gather(input, output.into(), root);

    /// Gives rank `r` part `r` of the `input` of `root`.
    ///
    /// `input` is `size` times as long as `output`. In place, the root's `output` is its own part of
    /// it. Other ranks' `input` is ignored, and can be `None`.
    #[doc(alias = "ncclScatter")]
    fn scatter['b, T: Element,](input: impl Into<Option<&'b Buffer<T>>>, output: &Buffer<T>, root: usize): Scatter =
        |planner, _| planner.scatter(input.into(), output, root);

    /// Sends part `p` of `input` to rank `p`, and receives part `p` of `output` from it.
    ///
    /// `input` and `output` have the same length, a multiple of `size`, and must not overlap.
    #[doc(alias("ncclAllToAll", "ncclAlltoAll"))]
    fn all_to_all[T: Element,](input: &Buffer<T>, output: &Buffer<T>): AllToAll =
        |planner, _| planner.all_to_all(input, output);

    /// [`all_to_all`](Self::all_to_all) where `input_counts[p]` elements go to rank `p`, and
    /// `output_counts[p]` come from it. The parts follow one another with no gaps, and may be empty.
    #[doc(alias("ncclAllToAllv", "all_to_all_v"))]
    fn all_to_all_uneven[T: Element,](input: &Buffer<T>, input_counts: &[usize], output: &Buffer<T>, output_counts: &[usize]): AllToAllUneven =
        |planner, _| planner.all_to_all_uneven(input, input_counts, output, output_counts);

    /// Sends `input` to `peer`, which must [`recv`](Self::recv) as many elements. No other rank
    /// takes part.
    ///
    /// Two ranks that both send before they receive wait for each other: put the pair in a [`Group`].
    /// A send to this rank itself must be in a group with its receive too.
    #[doc(alias = "ncclSend")]
    fn send[T: Element,](input: &Buffer<T>, peer: usize): Send =
        |planner, _| planner.send(input, peer);

    /// Fills `output` with what `peer` [`send`](Self::send)s. No other rank takes part.
    #[doc(alias = "ncclRecv")]
    fn recv[T: Element,](output: &Buffer<T>, peer: usize): Recv =
        |planner, _| planner.recv(output, peer);

    /// Makes later work on `stream` wait until every rank's stream has reached this point. Unlike with
    /// [`barrier`](Self::barrier), the host does not wait.
    fn stream_barrier[](): Barrier =
        |planner, stream| planner.barrier(&stream.alloc(1)?);
}
