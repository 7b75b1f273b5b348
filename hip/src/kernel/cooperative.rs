//! Launches whose blocks all run at once, so that they can wait for one another.

use super::{Function, Launch, LaunchConfig};
use crate::base::{Call, Result};
use crate::driver::Attribute;

impl Function {
    /// The largest grid of such blocks that [`Launch::launch_cooperative`] takes.
    ///
    /// # Errors
    /// [`Unsupported`](crate::ErrorKind::Unsupported) if the device has no cooperative launches.
    pub fn max_cooperative_blocks(
        &self,
        threads_per_block: usize,
        shared_bytes: usize,
    ) -> Result<usize> {
        let context = self.device().context()?;
        context.require(Attribute::CooperativeLaunch, "a cooperative launch")?;
        let per_unit = self.max_active_blocks(threads_per_block, shared_bytes)?;
        Ok(per_unit * self.0.limits.multiprocessor_count)
    }
}

impl Launch<'_> {
    /// Like [`launch`](Self::launch), for a kernel that synchronises its whole grid, as
    /// `cooperative_groups::this_grid().sync()` does.
    ///
    /// # Errors
    /// [`InvalidArgument`](crate::ErrorKind::InvalidArgument) if the grid has more than
    /// [`Function::max_cooperative_blocks`]. [`Unsupported`](crate::ErrorKind::Unsupported) in a
    /// capture before HIP 7.2, which would run the kernel at once. The capture is not harmed.
    ///
    /// # Safety
    /// As for `launch`.
    #[track_caller]
    #[doc(alias(
        "hipModuleLaunchCooperativeKernel",
        "hipLaunchCooperativeKernel",
        "cudaLaunchCooperativeKernel",
        "cuLaunchCooperativeKernel"
    ))]
    pub unsafe fn launch_cooperative(&self, config: LaunchConfig) -> Result<()> {
        let (call, function) = (Call::here("Launch::launch_cooperative"), self.function);
        let (grid, block) = config.check_axes(call, function.0.limits)?;
        let threads = config.block.x * config.block.y * config.block.z;
        function.0.check_threads(call, threads)?;
        let most = function.max_cooperative_blocks(threads, config.shared_bytes)?;
        let blocks: u128 = grid.into_iter().map(u128::from).product();
        if blocks > most as u128 {
            return Err(call
                .bad_argument(format!(
                    "the device can run {most} blocks of {} at once, not {blocks}, if each has \
                     {threads} threads and {} bytes of dynamic shared memory",
                    function.name(),
                    config.shared_bytes
                ))
                .with_note("size the grid with Function::max_cooperative_blocks"));
        }
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.enqueue::<true>(grid, block, config.shared_bytes) }
    }
}
