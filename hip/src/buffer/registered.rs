//! Pinning host memory that the program already has.

use std::ffi::c_void;
use std::ptr;

use bytemuck::Pod;

use super::pinned::PinnedBuffer;
use super::view::byte_size;
use crate::base::{Call, Error, Result};
use crate::device::Device;
use crate::driver::{Context, Handle, ffi};
use crate::memory::{Allocating, GuardedMemory};
use crate::track::when_no_collective_runs;
use crate::worker::helper::OnDrop;

impl Device {
    /// Pins the elements of `owner` where they are, such as those of a `Vec` or of a writable
    /// mapping of a file. Works during a capture.
    ///
    /// After the last view, transfer and graph, the memory is unpinned and `owner` is dropped, on a
    /// background thread. If this call fails, `owner` is dropped too.
    ///
    /// ```
    /// # hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// let device = hip::Device::new(0)?;
    /// let stream = device.stream()?;
    /// let host = device.register_host(vec![1_u32, 2, 3])?;
    /// let numbers = stream.alloc(host.len())?;
    /// stream.copy(&host, &numbers)?;
    /// assert_eq!(stream.download(&numbers)?, [1, 2, 3]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the memory is pinned already, or would pass the limit of `ulimit -l`.
    #[doc(alias(
        "hipHostRegister",
        "hipHostUnregister",
        "cudaHostRegister",
        "cudaHostUnregister",
        "cuMemHostRegister"
    ))]
    pub fn register_host<T: Pod, O: AsMut<[T]> + Send + 'static>(
        &self,
        owner: O,
    ) -> Result<PinnedBuffer<T>> {
        let (call, context) = (Call::here("Device::register_host"), self.context()?);
        // A box that moves would invalidate the borrow of its contents.
        let owner = Owner(Handle(Box::into_raw(Box::new(owner))));
        // SAFETY: the box is live, and nothing else touches it until it is dropped.
        let elements = unsafe { &mut *owner.0.get() }.as_mut();
        let (len, start) = (elements.len(), elements.as_mut_ptr().cast::<c_void>());
        let (bytes, host_address) =
            (byte_size(call, len, size_of::<T>())?, start.expose_provenance());

        let (memory, address) = if bytes == 0 {
            (GuardedMemory::new(OnDrop::dropping(owner), self.ordinal(), false), host_address)
        } else {
            let _current = context.enter()?;
            // SAFETY: the elements are ours alone for as long as the registration has their owner.
            let registration =
                unsafe { Registration::new(context, start, bytes, Box::new(owner)) }?;
            let mut seen_at = ptr::null_mut();
            // SAFETY: the memory is registered, and the output is a live local.
            unsafe { ffi!(context, hipHostGetDevicePointer(&raw mut seen_at, start, 0)) }?;
            (GuardedMemory::new(registration, self.ordinal(), false), seen_at.expose_provenance())
        };
        // SAFETY: the elements were a mutable slice, whose owner `memory` keeps and never uses.
        Ok(unsafe { PinnedBuffer::new(memory, address, host_address, len) })
    }
}

/// A box whose contents are borrowed.
struct Owner<O: Send>(Handle<*mut O>);

impl<O: Send> Drop for Owner<O> {
    fn drop(&mut self) {
        // SAFETY: it came from `Box::into_raw`, and the borrow has ended.
        drop(unsafe { Box::from_raw(self.0.get()) });
    }
}

/// Drop it only when no work uses the memory.
struct Registration {
    context: &'static Context,
    start: Handle<*mut c_void>,
    /// Taken on drop.
    owner: Option<OnDrop>,
}

impl Registration {
    /// # Safety
    /// `owner` keeps the range valid and writable. The device is entered.
    unsafe fn new(
        context: &'static Context,
        start: *mut c_void,
        bytes: usize,
        owner: Box<dyn Send>,
    ) -> Result<Self> {
        const FLAGS: u32 = hip_sys::hipHostRegisterPortable | hip_sys::hipHostRegisterMapped;
        let _allocating = Allocating::begin();
        // SAFETY: the caller vouches for the range.
        unsafe { ffi!(context, hipHostRegister(start, bytes, FLAGS)) }.map_err(|error| {
            if error.has_code(hip_sys::hipError_t::hipErrorOutOfMemory) {
                Error::out_of_memory(bytes, None)
            } else {
                context.explain_refusal("registering this host memory", error)
            }
            .with_note("the memory must not be pinned already, and counts against `ulimit -l`")
        })?;
        Ok(Self { context, start: Handle(start), owner: Some(OnDrop::dropping(owner)) })
    }
}

impl Drop for Registration {
    fn drop(&mut self) {
        let (context, start, owner) = (self.context, Handle(self.start.0), self.owner.take());
        when_no_collective_runs(context, move || {
            // SAFETY: we registered it, and no work uses it.
            let unpinned = context
                .enter()
                .and_then(|_current| unsafe { ffi!(context, hipHostUnregister(start.get())) });
            if let Err(error) = unpinned {
                // The driver would take later memory at these addresses for the old pages.
                log::warn!("leaking registered memory: {error}");
                std::mem::forget(owner);
            }
        });
    }
}
