//! What a capture must know of a cooperative launch.

use super::submission::Submission;
use crate::base::{Error, Result};

impl Submission<'_> {
    /// Fails if the work is being captured, and the driver would not record a cooperative launch.
    pub(crate) fn declare_cooperative(&self) -> Result<()> {
        let (Some(capture), context) = (&self.capture, self.context()) else { return Ok(()) };
        if context.workarounds.refuses_cooperative_captures {
            let (what, found) = ("capturing a cooperative launch", context.driver.describe());
            return Err(Error::unsupported(what, "HIP 7.2 or later", found));
        }
        capture.with_state(|state| {
            state.resources.has_cooperative_launch = true;
            Ok(())
        })
    }
}
