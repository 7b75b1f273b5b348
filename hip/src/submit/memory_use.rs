//! Declaring the memory that work uses, and waiting for that memory's other users.

use std::collections::BTreeSet;
use std::panic::Location;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::capture::GraphResources;
use super::operand::{Operand, Reach};
use super::submission::Submission;
use crate::base::sync::{Deadline, lock, poll_until};
use crate::base::{CaptureRule, Error, Result};
use crate::device::Device;
use crate::memory::{Claim, GraphAllocation, GuardedMemory, GuardedUse};
use crate::track::{Access, Marker, Ticket, Timeline, has_live_failure, unfinished_collective};

/// How long to wait for another thread's submission, where that could be waiting for this one.
const OTHER_THREAD_TIMEOUT: Duration = Duration::from_secs(1);

impl Submission<'_> {
    /// Declares that the work uses `operand`, which then outlives the work or the graph.
    #[inline]
    pub(crate) fn declare(
        &mut self,
        operand: Operand<'_>,
        access: Access,
        reach: Reach,
    ) -> Result<()> {
        let (timeline, allocation) = (self.timeline(), operand.allocation);
        // This stream was healthy when the submission began, so only other users can have left
        // garbage.
        let may_hold_garbage = has_live_failure() && allocation.has_other_users();
        if self.capture.is_some() || may_hold_garbage || !allocation.is_home_stream(timeline) {
            return self.declare_slow_path(operand, access, reach);
        }
        allocation.note_use(timeline, self.ticket, access);
        Ok(())
    }

    /// For all but an eager use of pooled memory on its home stream.
    #[inline(never)]
    fn declare_slow_path(
        &mut self,
        operand: Operand<'_>,
        access: Access,
        reach: Reach,
    ) -> Result<()> {
        let Operand { allocation, device } = operand;
        device.map_or(Ok(()), |device| self.check_reach(device, reach))?;
        let may_be_copied = matches!(reach, Reach::OwnDevice | Reach::AnyDevice);
        if may_be_copied && operand.home() != Some(self.device().ordinal()) {
            self.note_special_copy()?;
        }
        if let Some(memory) = allocation.guarded() {
            if may_be_copied && device.is_some() {
                self.require_host_fills("a `device_view` in a fill, a copy or a library call")?;
            }
            return self.use_guarded(memory, GuardedUse::Device(access));
        }
        if has_live_failure() {
            allocation.check_writes()?;
        }
        let timeline = self.timeline();
        if let Some(capture) = &self.capture {
            return capture.use_allocation(self.call, timeline, allocation, access);
        }
        if let Some(captured) = allocation.graph_allocation() {
            self.use_graph_buffer(captured)?;
        }
        allocation.note_first_user(timeline);
        if let Some(earlier) = allocation.unfinished_earlier_use()
            && !allocation.is_home_stream(timeline)
            && !allocation.is_used_by(timeline)
        {
            self.follow_earlier_owner(earlier)?;
        }
        allocation.note_use(timeline, self.ticket, access);
        Ok(())
    }

    /// See `Workarounds::rebuilds_special_copies`. Outside a capture it does nothing.
    pub(crate) fn note_special_copy(&self) -> Result<()> {
        let Some(capture) = &self.capture else { return Ok(()) };
        capture.with_state(|state| {
            state.resources.has_special_copy = true;
            Ok(())
        })
    }

    /// See `Workarounds::refuses_host_fills`.
    pub(crate) fn require_host_fills(&self, what: &'static str) -> Result<()> {
        let context = self.context();
        if context.workarounds.refuses_host_fills {
            return Err(Error::unsupported(what, "HIP 7", context.driver.describe())
                .with_note("use a kernel, or copy to and from a buffer of the device"));
        }
        Ok(())
    }

    fn check_reach(&self, device: &Device, reach: Reach) -> Result<()> {
        let own = self.device();
        let advice = match reach {
            _ if device == own => return Ok(()),
            Reach::AnyDevice => return Ok(()),
            Reach::EnabledPeers if own.inner.peers[device.ordinal()].load(Ordering::Acquire) => {
                return Ok(());
            }
            Reach::EnabledPeers => "call Device::enable_peer_access first",
            Reach::OwnDevice | Reach::Lent => "Stream::copy_peer moves data between devices",
        };
        let problem = format!(
            "a buffer is on device {}, but the stream is on device {}",
            device.ordinal(),
            own.ordinal()
        );
        Err(self.call.bad_argument(problem).with_note(advice))
    }

    /// Claims memory that the host also uses. In a capture, each launch claims it instead.
    pub(crate) fn use_guarded(
        &mut self,
        memory: &Arc<GuardedMemory>,
        kind: GuardedUse,
    ) -> Result<()> {
        if let Some(capture) = &self.capture {
            capture
                .require_own(self.call, "its replays could not be kept from the host's guards")?;
            return capture.use_guarded(self.call, self.timeline(), memory, kind);
        }
        if has_live_failure() {
            memory.check_writes()?;
        }
        let Some(earlier) = memory.begin_transfer(self.timeline(), self.ticket, kind) else {
            return Err(self.call.bad_state(if kind == GuardedUse::Closure && memory.is_on_loan() {
                "a `DevicePtr` of host memory that its closure uses exists; drop that first"
            } else {
                "a guard of a pinned or managed buffer that it uses is open; drop the guard first"
            }));
        };
        for rival in &earlier {
            if !poll_until(Deadline::after(OTHER_THREAD_TIMEOUT), || rival.is_enqueued()) {
                return Err(self.call.bad_state(
                    "a host closure shares memory with work that another thread is still enqueuing",
                ));
            }
            self.come_after(rival)?;
        }
        Ok(())
    }

    /// Whether this work is already known to run after `source`.
    fn is_after(&self, source: &Marker) -> bool {
        source.is_on(self.timeline())
            || source.has_ended()
            || self.timeline().has_waited_for(&source.timeline, source.ticket)
    }

    /// Waits for the work that may use a buffer's memory under an earlier owner.
    fn follow_earlier_owner(&self, earlier: &Marker) -> Result<()> {
        if self.is_after(earlier) {
            return Ok(());
        }
        if earlier.timeline.is_behind_collective(earlier.ticket) {
            self.warn_of_wait(&earlier.timeline);
        }
        self.wait_for(earlier)
    }

    #[cold]
    fn warn_of_wait(&self, home: &Timeline) {
        static WARNED: Mutex<BTreeSet<&Location<'static>>> = Mutex::new(BTreeSet::new());
        let (name, location) = (self.call.name, self.call.location);
        if lock(&WARNED).contains(location) {
            return;
        }
        if let Some(collective) = unfinished_collective(home.context) {
            lock(&WARNED).insert(location);
            log::warn!(
                "{name} at {location} waits for another stream, where {collective}: its buffer \
                 reuses memory that was in use behind that collective. If the collective needs this \
                 work, they deadlock; allocate the buffer on the stream that uses it"
            );
        }
    }

    fn come_after(&mut self, source: &Marker) -> Result<()> {
        if source.is_on(self.timeline()) || source.has_ended() {
            return Ok(());
        }
        // Ignore a failure that is already known: it affects this work only through its buffers.
        // Inherit even if we have waited for `source` before, since a wait for an earlier owner
        // inherits nothing.
        drop(self.guard.inherit_dependencies(self.ticket, source));
        if self.is_after(source) { Ok(()) } else { self.wait_for(source) }
    }

    /// Puts the work after the launch that filled a graph's buffer, and before any that overwrites it.
    fn use_graph_buffer(&mut self, captured: &GraphAllocation) -> Result<()> {
        let not_valid = || self.call.violates(CaptureRule::GraphBufferNotValid, None);
        let launch = captured.begin_use(self.timeline(), self.ticket).ok_or_else(not_valid)?;
        let is_enqueued = || launch.is_enqueued();
        if !is_enqueued() && !poll_until(Deadline::after(OTHER_THREAD_TIMEOUT), is_enqueued) {
            return Err(not_valid().with_note("another thread is launching its graph"));
        }
        self.come_after(&launch)
    }

    /// Makes a graph launch wait for all other users of its memory. Call it after appending the
    /// launch to its pool's order.
    #[inline]
    pub(crate) fn claim_graph_memory<'a>(
        &mut self,
        resources: &'a GraphResources,
    ) -> Result<Claim<'a>> {
        for captured in
            resources.borrowed.iter().filter_map(|allocation| allocation.graph_allocation())
        {
            self.use_graph_buffer(captured)?;
        }
        for earlier in resources.footprint.earlier_owners().iter().flat_map(|all| &all.0) {
            self.follow_earlier_owner(earlier)?;
        }
        let claim = resources.footprint.claim(self.timeline(), self.ticket);
        if !claim.after.0.is_empty() || !claim.lent_to.is_empty() {
            self.follow_uses(&claim, resources)?;
        }
        Ok(claim)
    }

    #[inline(never)]
    fn follow_uses(&mut self, claim: &Claim<'_>, resources: &GraphResources) -> Result<()> {
        for last_use in &claim.after.0 {
            if last_use.is_on(self.timeline()) {
                continue;
            }
            // Another thread may still be enqueuing that use.
            poll_until(Deadline::NEVER, || last_use.is_enqueued() || resources.check().is_err());
            resources.check()?;
            self.come_after(last_use)?;
        }
        for user in &claim.lent_to {
            if !Arc::ptr_eq(user, self.timeline()) {
                let ticket = self.ticket_for_foreign_work(user)?;
                self.come_after(&Marker::new(user, ticket))?;
            }
        }
        Ok(())
    }

    fn ticket_for_foreign_work(&self, user: &Timeline) -> Result<Ticket> {
        let Some(mut guard) = user.lock_enqueue_within(Deadline::after(OTHER_THREAD_TIMEOUT))
        else {
            return Err(self.call.bad_state(
                "the launch would overwrite a buffer whose `DevicePtr` is in use on a stream that another \
                 thread is holding; drop that pointer first",
            ));
        };
        let takes_work = !user.is_closed() && !user.is_capturing();
        Ok(if takes_work { guard.next_ticket() } else { user.submitted() })
    }
}
