//! One piece of work for a stream.

use std::any::Any;
use std::sync::Arc;

use crate::base::context;
use crate::kernel::Function;
use crate::memory::{Memory, Scope};

/// The [`Work::function`] of a host node.
pub(crate) const HOST_FUNCTION: &str = "hipLaunchHostFunc";

/// Something that a stream runs at once, or records for a graph to run.
#[derive(Clone)]
pub(crate) struct Work {
    /// The C function that enqueued it.
    pub(crate) function: &'static str,
    pub(crate) scope: Scope,
    pub(crate) run: Arc<dyn Fn(&Memory) + Send + Sync>,
    pub(crate) kernel: Option<Function>,
    /// Whether it can wait for another rank.
    pub(crate) communicates: bool,
    /// Lives as long as any graph or executable graph that recorded this work.
    #[allow(dead_code, reason = "only held")]
    pub(crate) user_object: Option<Arc<dyn Any + Send + Sync>>,
}

impl Work {
    pub(crate) fn new(scope: Scope, run: impl Fn(&Memory) + Send + Sync + 'static) -> Self {
        let (function, run) = (context::function(), Arc::new(run));
        Self { function, scope, run, kernel: None, communicates: false, user_object: None }
    }
}
