//! The C functions that enqueue communication, in one table.

use std::ffi::{c_int, c_void};

use hip::Result;
use hip::ext::ffi;
use rccl_sys::{ncclComm_t, ncclDataType_t, ncclRedOp_t};

use super::api::Api;
use super::loaded::Library;
use super::queue_load::QueueLoad;
use super::workarounds::close_stray_group;

/// How the library runs a primitive.
#[derive(PartialEq, Eq)]
enum Form {
    /// As one collective, in which every rank takes part.
    Collective,
    /// As a group of its own, with a send or a receive for each rank.
    Composite,
    /// As one message between two ranks.
    PointToPoint,
}

/// Every argument that a primitive can take. Each takes those that its row of the table names.
pub(crate) struct Arguments {
    pub(crate) input: *mut c_void,
    pub(crate) output: *mut c_void,
    pub(crate) count: usize,
    pub(crate) dtype: ncclDataType_t,
    pub(crate) op: ncclRedOp_t,
    /// The root of a collective, or the peer of a send or a receive.
    pub(crate) peer: c_int,
    pub(crate) comm: ncclComm_t,
    pub(crate) stream: *mut c_void,
}

macro_rules! primitives {
    ($($variant:ident: $form:ident = $function:ident($($argument:ident),+);)+) => {
        /// A C function that enqueues communication.
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub(crate) enum Primitive {
            $($variant,)+
        }

        impl Primitive {
            #[inline]
            const fn form(self) -> Form {
                match self {
                    $(Self::$variant => Form::$form,)+
                }
            }

            const fn symbol(self) -> &'static str {
                match self {
                    $(Self::$variant => stringify!($function),)+
                }
            }

            /// Whether the library exports the function.
            #[inline]
            pub(crate) fn is_in(self, library: &Library) -> bool {
                match self {
                    $(Self::$variant => library.functions.$function.is_some(),)+
                }
            }

            /// Calls the function.
            ///
            /// # Safety
            /// The caller holds the lock of `comm`, whose device is current. `stream` is an open
            /// stream of that device. The buffers are as long as the function reads and writes on
            /// this rank, and they outlive the work.
            #[inline(always)]
            pub(crate) unsafe fn call(self, api: &Api<'_>, arguments: &Arguments) -> Result<()> {
                match self {$(
                    Self::$variant => {
                        // SAFETY: the caller vouches for the arguments.
                        let outcome = unsafe {
                            ffi!(api, $function($(arguments.$argument),+, arguments.comm, arguments.stream.cast()))
                        };
                        if Form::$form == Form::Composite && outcome.is_err() {
                            close_stray_group(api);
                        }
                        outcome
                    }
                )+}
            }
        }
    };
}

// Every function also takes the communicator and the stream, as its last two arguments.
primitives! {
    AllReduce: Collective = ncclAllReduce(input, output, count, dtype, op);
    Reduce: Collective = ncclReduce(input, output, count, dtype, op, peer);
    Broadcast: Collective = ncclBroadcast(input, output, count, dtype, peer);
    AllGather: Collective = ncclAllGather(input, output, count, dtype);
    ReduceScatter: Collective = ncclReduceScatter(input, output, count, dtype, op);
    Gather: Composite = ncclGather(input, output, count, dtype, peer);
    Scatter: Composite = ncclScatter(input, output, count, dtype, peer);
    AllToAll: Composite = ncclAllToAll(input, output, count, dtype);
    Send: PointToPoint = ncclSend(input, count, dtype, peer);
    Recv: PointToPoint = ncclRecv(output, count, dtype, peer);
}

impl Primitive {
    /// Whether every rank takes part.
    #[inline]
    pub(crate) fn is_collective(self) -> bool {
        self.form() != Form::PointToPoint
    }

    /// How much of the library's queue one call takes, on a communicator of this many ranks.
    #[inline]
    pub(crate) fn load(self, ranks: usize) -> QueueLoad {
        QueueLoad(if self.form() == Form::Composite { ranks as u64 } else { 1 })
    }

    /// Fails if the library lacks the function. Check this before enqueuing: an error from
    /// [`call`](Self::call) fails the communicator.
    #[inline]
    pub(crate) fn require(self, library: &Library) -> Result<()> {
        if self.is_in(library) { Ok(()) } else { Err(library.missing(self.symbol())) }
    }
}
