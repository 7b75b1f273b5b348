//! What planning gives: a list of C calls, and the buffers that they use.

use std::ffi::c_int;

use hip::Buffer;
use hip::ext::ByteView;
use rccl_sys::{ncclDataType_t, ncclRedOp_t};
use smallvec::SmallVec;

use crate::flight::Operation;
use crate::library::{Primitive, RawOp};
use crate::state::CallShape;

/// The source and the destination of a copy within one rank.
pub(crate) type LocalCopy = Box<(Buffer<u8>, Buffer<u8>)>;

/// One C call. Each address is null, or starts a range that lies within one of its plan's buffers.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub(crate) primitive: Primitive,
    pub(crate) source: usize,
    pub(crate) destination: usize,
    pub(crate) count: usize,
    pub(crate) dtype: ncclDataType_t,
    pub(crate) op: RawOp,
    pub(crate) peer: c_int,
}

/// A call that has passed every check that one rank can make.
#[derive(Clone)]
pub(crate) struct Plan<'b> {
    pub(crate) operation: Operation,
    pub(crate) source: Option<ByteView<'b>>,
    pub(crate) destination: Option<ByteView<'b>>,
    pub(crate) steps: SmallVec<[Step; 1]>,
    /// The data that stays on this rank, as a copy from the first buffer to the second.
    pub(crate) local_copy: Option<LocalCopy>,
}

impl Step {
    /// A step that copies data without reducing it. Such data goes as bytes, whatever its type.
    pub(super) fn copying(
        primitive: Primitive,
        source: usize,
        destination: usize,
        bytes: usize,
        peer: usize,
    ) -> Self {
        let (dtype, op) = (ncclDataType_t::ncclUint8, RawOp::BuiltIn(ncclRedOp_t::ncclSum));
        // A peer is below the communicator's size, which came from a `c_int`.
        Self { primitive, source, destination, count: bytes, dtype, op, peer: peer as c_int }
    }

    #[inline]
    pub(crate) fn shape(&self, is_grouped: bool) -> CallShape {
        let op = match self.op {
            RawOp::BuiltIn(op) => op.0 as u8,
            RawOp::PreMulSum(_) => u8::MAX,
        };
        CallShape {
            primitive: self.primitive,
            dtype: self.dtype.0 as u8,
            op,
            is_grouped,
            peer: self.peer,
        }
    }
}

impl Plan<'_> {
    /// The same plan, which now keeps its buffers alive.
    #[inline]
    pub(crate) fn into_owned(self) -> Plan<'static> {
        let Self { operation, source, destination, steps, local_copy } = self;
        let (source, destination) =
            (source.map(ByteView::into_owned), destination.map(ByteView::into_owned));
        Plan { operation, source, destination, steps, local_copy }
    }

    #[inline]
    pub(crate) fn buffers(&self) -> impl Iterator<Item = &Buffer<u8>> {
        self.source.as_deref().into_iter().chain(self.destination.as_deref())
    }

    /// Adds a step, unless it is empty: an empty collective does nothing, and waits for nobody.
    #[inline(always)]
    pub(super) fn with_step(mut self, step: Step) -> Self {
        match step.count {
            0 => {}
            // Unlike a push, this lets the plan be built where it ends up.
            _ if self.steps.is_empty() => self.steps = SmallVec::from_buf([step]),
            _ => self.steps.push(step),
        }
        self
    }
}
