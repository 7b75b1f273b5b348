//! A range of reserved addresses, whose first pages have memory behind them.
//!
//! Each [`PageHold`] needs some of the first pages. The pages that no hold needs are unmapped in the
//! background. One that is needed again before that simply stays, so no address is mapped twice.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::{mem, ptr};

use hip_sys::{
    hipMemAccessDesc, hipMemAccessFlags, hipMemAllocationGranularity_flags, hipMemAllocationProp,
    hipMemAllocationType, hipMemGenericAllocationHandle_t, hipMemLocation, hipMemLocationType,
};

use super::address_reuse::{Allocating, AllocationHold};
use super::direct::allocate_direct;
use super::pool::Pool;
use super::work_wait::free_later;
use crate::base::sync::lock;
use crate::base::{Error, Result, process};
use crate::driver::{Context, Current, Handle, ffi};
use crate::track::{Usage, timelines_of, when_no_collective_runs};
use crate::worker::helper::OnDrop;

type Page = Handle<hipMemGenericAllocationHandle_t>;

pub(crate) struct VirtualRange {
    pool: &'static Pool,
    /// Its provenance is exposed.
    pub(crate) address: usize,
    size: usize,
    pub(crate) page_size: usize,
    /// The devices that get access to each page.
    users: Vec<&'static Context>,
    /// The mapped pages, in order.
    pages: Mutex<Vec<Page>>,
    /// Their number, for readers that must not wait for the driver.
    mapped: AtomicUsize,
    /// For each number of pages, how many holds need that many.
    holds: Mutex<BTreeMap<usize, usize>>,
}

/// Keeps the first pages of a range mapped.
pub(crate) struct PageHold {
    range: Arc<VirtualRange>,
    pages: usize,
}

fn location(context: &Context) -> hipMemLocation {
    hipMemLocation { type_: hipMemLocationType::hipMemLocationTypeDevice, id: context.raw() }
}

fn page_properties(context: &Context) -> hipMemAllocationProp {
    // SAFETY: it holds only numbers and a pointer. Their names differ between releases of HIP.
    let mut properties: hipMemAllocationProp = unsafe { mem::zeroed() };
    properties.type_ = hipMemAllocationType::hipMemAllocationTypePinned;
    properties.location = location(context);
    properties
}

impl VirtualRange {
    /// What the size of a page must be a multiple of.
    pub(crate) fn granularity(context: &Context) -> Result<usize> {
        let _current = context.enter()?;
        let (mut bytes, properties) = (0, page_properties(context));
        let least = hipMemAllocationGranularity_flags::hipMemAllocationGranularityMinimum;
        // SAFETY: both pointers are to live locals.
        unsafe {
            ffi!(
                context,
                hipMemGetAllocationGranularity(&raw mut bytes, &raw const properties, least)
            )
        }?;
        Ok(bytes.max(1))
    }

    /// Reserves at least `bytes`, and at least one page.
    pub(crate) fn reserve(
        pool: &'static Pool,
        bytes: usize,
        page_size: usize,
        users: Vec<&'static Context>,
    ) -> Result<Arc<Self>> {
        let context = pool.context;
        let no_room = || {
            Error::out_of_memory(bytes, Some(context.ordinal))
                .with_note("there is no free range of that many addresses")
        };
        let size = bytes.max(1).checked_next_multiple_of(page_size).ok_or_else(no_room)?;
        let (_allocating, _current) = (Allocating::begin(), context.enter()?);
        let mut start = ptr::null_mut();
        // Huge pages need aligned addresses.
        let alignment = 1 << page_size.trailing_zeros().min(21);
        // SAFETY: the output is a live local, and the driver chooses the address.
        unsafe {
            ffi!(context, hipMemAddressReserve(&raw mut start, size, alignment, ptr::null_mut(), 0))
        }
        .map_err(|error| {
            use hip_sys::hipError_t as E;
            // CUDA calls a size that is past its address space invalid.
            let is_too_large =
                [E::hipErrorOutOfMemory, E::hipErrorInvalidValue].map(|code| error.has_code(code));
            if is_too_large.contains(&true) { no_room() } else { error }
        })?;
        let (pages, mapped, holds) = Default::default();
        let address = start.expose_provenance();
        Ok(Arc::new(Self { pool, address, size, page_size, users, pages, mapped, holds }))
    }

    pub(crate) fn mapped_bytes(&self) -> usize {
        self.mapped.load(Ordering::Relaxed) * self.page_size
    }

    /// Maps the first `pages` pages, which must lie in the range. After a failure, those that it has
    /// mapped are given back.
    pub(crate) fn hold(self: &Arc<Self>, pages: usize) -> Result<PageHold> {
        let hold = self.hold_mapped(pages);
        // Once the lock has been free, no page below the hold is still being unmapped.
        let missing = pages.saturating_sub(lock(&self.pages).len()) * self.page_size;
        if missing > self.pool.context.properties()?.total_memory {
            return Err(self.pool.out_of_memory(missing));
        }
        allocate_direct(self.pool, missing, || self.map_up_to(pages)).map(|()| hold)
    }

    /// A hold of pages that another hold has now. It never waits for the driver.
    pub(crate) fn hold_mapped(self: &Arc<Self>, pages: usize) -> PageHold {
        *lock(&self.holds).entry(pages).or_default() += 1;
        PageHold { range: Arc::clone(self), pages }
    }

    fn start_of(&self, page: usize) -> *mut c_void {
        ptr::with_exposed_provenance_mut(self.address + page * self.page_size)
    }

    /// The device is entered.
    fn map_up_to(&self, count: usize) -> Result<()> {
        let (context, size) = (self.pool.context, self.page_size);
        let properties = page_properties(context);
        let flags = hipMemAccessFlags::hipMemAccessFlagsProtReadWrite;
        let grant = |user: &&Context| hipMemAccessDesc { location: location(user), flags };
        let grants: Vec<_> = self.users.iter().map(grant).collect();
        let mut pages = lock(&self.pages);
        while pages.len() < count {
            let (start, mut page) = (self.start_of(pages.len()), ptr::null_mut());
            // SAFETY: the pointers are to live locals. The page lies in our range and is not mapped,
            // and after a failure nothing has used it.
            unsafe {
                ffi!(context, hipMemCreate(&raw mut page, size, &raw const properties, 0))?;
                ffi!(context, hipMemMap(start, size, 0, page, 0))
                    .and_then(|()| {
                        ffi!(context, hipMemSetAccess(start, size, grants.as_ptr(), grants.len()))
                            .inspect_err(|_| warn_of_leak(ffi!(context, hipMemUnmap(start, size))))
                    })
                    .inspect_err(|_| warn_of_leak(ffi!(context, hipMemRelease(page))))?;
            }
            pages.push(Handle(page));
            self.mapped.store(pages.len(), Ordering::Relaxed);
        }
        Ok(())
    }

    fn needed(&self) -> usize {
        lock(&self.holds).last_key_value().map_or(0, |(&pages, _)| pages)
    }

    /// Unmaps the pages that no hold needs. It may wait for the whole device.
    fn trim(&self) -> Result<()> {
        let context = self.pool.context;
        let _current = context.enter()?;
        loop {
            // Locked for each page, so that growing can take over at any point.
            let mut pages = lock(&self.pages);
            let Some(last) = pages.len().checked_sub(1).filter(|&last| last >= self.needed())
            else {
                return Ok(());
            };
            // SAFETY: we mapped the page, and the work of every hold that had it is done.
            unsafe { ffi!(context, hipMemUnmap(self.start_of(last), self.page_size)) }?;
            let page = pages.remove(last);
            // SAFETY: it is ours, and no longer mapped.
            let released = unsafe { ffi!(context, hipMemRelease(page.get())) };
            self.mapped.store(last, Ordering::Relaxed);
            released?;
        }
    }

    fn release_hold(self: Arc<Self>, pages: usize) {
        let mut holds = lock(&self.holds);
        match holds.get_mut(&pages) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(holds.remove(&pages)),
        }
        drop(holds);
        if self.needed() < self.mapped.load(Ordering::Relaxed) {
            free_later(self.pool.context, move || warn_of_leak(self.trim()));
        }
    }
}

impl Drop for PageHold {
    fn drop(&mut self) {
        let (range, pages) = (Arc::clone(&self.range), self.pages);
        if !process::is_running() {
            return mem::forget(range);
        }
        // A kernel that was given a shorter view may reach these pages by their address.
        let streams = range.users.iter().flat_map(|context| timelines_of(context)).collect();
        Usage::all_of(streams).keep(OnDrop::new(move || range.release_hold(pages)));
    }
}

impl Drop for VirtualRange {
    fn drop(&mut self) {
        if *self.mapped.get_mut() > 0 {
            // Unmapping failed, and was logged then.
            return;
        }
        let (context, start, size) = (self.pool.context, Handle(self.start_of(0)), self.size);
        when_no_collective_runs(context, move || {
            let _hold = context.workarounds.forgets_reservations_late.then(AllocationHold::begin);
            // SAFETY: we reserved the range, and none of it is mapped.
            let free =
                |_current: Current| unsafe { ffi!(context, hipMemAddressFree(start.get(), size)) };
            warn_of_leak(context.enter().and_then(free));
        });
    }
}

fn warn_of_leak(outcome: Result<()>) {
    if let Err(error) = outcome {
        log::warn!("leaking virtual memory: {error}");
    }
}
