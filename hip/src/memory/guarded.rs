//! Memory that both the host and the device use, such as pinned memory. They never use it at once.

use std::mem;
use std::sync::Arc;

use crate::base::sync::{Mutex, lock};
use crate::base::{Result, process};
use crate::track::{Access, Marker, Ticket, Timeline, Usage};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GuardKind {
    Shared,
    Exclusive,
}

/// How a piece of work uses guarded memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum GuardedUse {
    Device(Access),
    /// A host closure borrows it mutably, so no other work may use it meanwhile.
    Closure,
}

impl GuardedUse {
    /// The use that covers both.
    pub(crate) fn merge(self, other: Self) -> Self {
        if self == Self::Closure || other == Self::Device(Access::Read) { self } else { other }
    }
}

pub(crate) struct GuardedMemory {
    /// Whether the driver moves it between the host and the devices.
    pub(crate) is_managed: bool,
    /// The ordinal of the device that allocated or registered it.
    pub(crate) home: usize,
    users: Mutex<Users>,
}

/// Guards and transfers register under one lock, so whichever comes second sees the first.
struct Users {
    readers: usize,
    has_writer: bool,
    /// Addresses that foreign code holds, whose work is not in `transfers` yet.
    loans: usize,
    transfers: Usage,
    /// Those of `transfers` that are host closures.
    closures: Usage,
    /// Taken on drop.
    owner: Option<Box<dyn Send + Sync>>,
}

impl GuardedMemory {
    /// `owner` keeps the memory valid. It is dropped after the last transfer, on any thread, so its
    /// destructor must not block or call the driver.
    pub(crate) fn new(
        owner: impl Send + Sync + 'static,
        home: usize,
        is_managed: bool,
    ) -> Arc<Self> {
        let users = Users {
            readers: 0,
            has_writer: false,
            loans: 0,
            transfers: Usage::default(),
            closures: Usage::default(),
            owner: Some(Box::new(owner)),
        };
        Arc::new(Self { is_managed, home, users: Mutex::new(users) })
    }

    /// Claims the memory for `ticket`, and returns the work of other streams that must come first.
    /// Returns `None` if a guard is open, or if a closure could run beside a loan's work.
    pub(crate) fn begin_transfer(
        &self,
        timeline: &Arc<Timeline>,
        ticket: Ticket,
        kind: GuardedUse,
    ) -> Option<Vec<Marker>> {
        let users = &mut *lock(&self.users);
        if users.readers > 0 || users.has_writer {
            return None;
        }
        let (rivals, access) = match kind {
            GuardedUse::Device(access) => (&users.closures, access),
            GuardedUse::Closure if users.loans > 0 => return None,
            GuardedUse::Closure => (&users.transfers, Access::Write),
        };
        let earlier = rivals.unfinished().filter(|rival| !rival.is_on(timeline)).collect();
        users.transfers.note(timeline, ticket, access);
        if kind == GuardedUse::Closure {
            users.closures.note(timeline, ticket, access);
        }
        Some(earlier)
    }

    /// Keeps guards and closures out until `end_loan`. Call it before claiming the memory, which
    /// fails if a guard is open already.
    pub(crate) fn begin_loan(&self) {
        lock(&self.users).loans += 1;
    }

    /// `used_until` covers the foreign work, unless there was none.
    pub(crate) fn end_loan(&self, used_until: Option<(&Arc<Timeline>, Ticket)>) {
        let mut users = lock(&self.users);
        if let Some((timeline, ticket)) = used_until {
            users.transfers.note(timeline, ticket, Access::Write);
        }
        users.loans -= 1;
    }

    pub(crate) fn is_on_loan(&self) -> bool {
        lock(&self.users).loans > 0
    }

    /// Refuses new transfers, and returns the earlier ones to wait for. Returns `None` if an open
    /// guard or a loan conflicts with this one.
    pub(crate) fn open_guard(&self, kind: GuardKind) -> Option<Usage> {
        let mut users = lock(&self.users);
        match kind {
            _ if users.has_writer || users.loans > 0 => return None,
            GuardKind::Shared => users.readers += 1,
            GuardKind::Exclusive if users.readers > 0 => return None,
            GuardKind::Exclusive => users.has_writer = true,
        }
        Some(users.transfers.snapshot())
    }

    pub(crate) fn close_guard(&self, kind: GuardKind) {
        if !process::is_running() {
            return;
        }
        let mut users = lock(&self.users);
        match kind {
            GuardKind::Shared => users.readers -= 1,
            GuardKind::Exclusive => users.has_writer = false,
        }
    }

    pub(crate) fn check_writes(&self) -> Result<()> {
        lock(&self.users).transfers.check_writes()
    }
}

impl Drop for Users {
    fn drop(&mut self) {
        let owner = self.owner.take();
        if process::is_running() { self.transfers.keep(owner) } else { mem::forget(owner) }
    }
}
