//! Moving managed memory ahead of its use.

use bytemuck::Pod;

use super::Stream;
use crate::base::{Call, Result, process};
use crate::buffer::{AsSpan, ManagedBuffer, MemoryLocation};
use crate::driver::ffi;
use crate::submit::Reach;
use crate::track::{Access, Wait};

impl Stream {
    /// Enqueues moving the pages of `buffer` to a device or to the host, so that their next use there
    /// takes no faults. It cannot be captured.
    ///
    /// On AMD it blocks until the stream's earlier work is done, because HIP does.
    ///
    /// # Errors
    /// If a guard of the buffer is open.
    #[track_caller]
    #[doc(alias("hipMemPrefetchAsync", "cudaMemPrefetchAsync", "cuMemPrefetchAsync"))]
    pub fn prefetch<T: Pod>(
        &self,
        buffer: &ManagedBuffer<T>,
        to: impl Into<MemoryLocation>,
    ) -> Result<()> {
        let (call, to, timeline) =
            (Call::here("Stream::prefetch"), to.into(), &self.inner.timeline);
        let (context, bytes) = (timeline.context, buffer.size_in_bytes());
        process::ensure_usable()?;
        if context.workarounds.waits_before_prefetches && bytes > 0 {
            // A capturing stream has been drained, so this returns at once there.
            timeline.wait(timeline.submitted(), Wait::forever(call))?;
        }
        self.submit(call, |work| {
            work.require_eager()?;
            let start = buffer.span().declare(work, Access::Read, Reach::AnyDevice)?;
            if bytes == 0 {
                return Ok(());
            }
            let _current = context.enter()?;
            // SAFETY: the range is managed memory that outlives the work, and keeps its contents.
            unsafe { ffi!(context, hipMemPrefetchAsync(start, bytes, to.raw(), work.raw())) }
                .map_err(|error| context.explain_refusal("this prefetch", error))
        })
    }
}
