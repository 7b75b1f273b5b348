//! Sharing device memory with other processes of the same machine.

use std::sync::{Arc, Mutex, Weak};
use std::{fmt, ptr};

use hip_sys::hipIpcMemHandle_t;

use super::device::Buffer;
use crate::base::sync::lock;
use crate::base::{Call, Element, Error, Result};
use crate::device::Device;
use crate::driver::{Handle, ffi};
use crate::memory::{Allocating, Allocation, AllocationHold};
use crate::track::when_no_collective_runs;

const MAGIC: [u8; 4] = *b"HIPM";
const FORMAT: u32 = 1;

type RawHandle = [u8; 64];

/// The driver maps an allocation once per process, however many buffers lie in it.
static MAPPINGS: Mutex<Vec<(RawHandle, usize, Weak<Mapping>)>> = Mutex::new(Vec::new());

/// Names a [`Buffer`] to another process on this machine. It does not keep the buffer alive.
///
/// As bytes it is `HIPM`, the format version 1 as a `u32`, the offset and size as `u64`s, all
/// little-endian, and the driver's 64-byte handle.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
#[doc(alias("hipIpcMemHandle_t", "cudaIpcMemHandle_t", "CUipcMemHandle"))]
pub struct IpcHandle {
    raw: RawHandle,
    offset: usize,
    size: usize,
}

impl IpcHandle {
    /// The number of bytes in its stored form.
    pub const LEN: usize = 88;

    /// Its stored form, to send by any means.
    pub fn to_bytes(&self) -> [u8; Self::LEN] {
        let mut bytes = [0; Self::LEN];
        let (offset, size) = ((self.offset as u64).to_le_bytes(), (self.size as u64).to_le_bytes());
        bytes.copy_from_slice(
            &[&MAGIC[..], &FORMAT.to_le_bytes(), &offset, &size, &self.raw].concat(),
        );
        bytes
    }

    /// Reads what [`to_bytes`](Self::to_bytes) wrote.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let call = Call::here("IpcHandle::from_bytes");
        let not_a_handle = || not_a_handle(call, bytes);
        let rest = read_format(call, bytes, MAGIC, FORMAT)?;
        let read = || {
            let (offset, rest) = rest.split_first_chunk()?;
            let (size, raw) = rest.split_first_chunk()?;
            let [offset, size] =
                [offset, size].map(|number| usize::try_from(u64::from_le_bytes(*number)).ok());
            Some(Self { raw: raw.try_into().ok()?, offset: offset?, size: size? })
        };
        read().ok_or_else(not_a_handle)
    }
}

fn not_a_handle(call: Call, bytes: &[u8]) -> Error {
    call.bad_argument(format!("these {} bytes are not an IPC handle of this kind", bytes.len()))
}

/// Checks the magic and the format version that start a stored handle, and returns the rest.
pub(crate) fn read_format(call: Call, bytes: &[u8], magic: [u8; 4], known: u32) -> Result<&[u8]> {
    let (format, rest) = bytes
        .strip_prefix(&magic)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or_else(|| not_a_handle(call, bytes))?;
    let format = u32::from_le_bytes(*format);
    if format != known {
        return Err(call.bad_argument(format!(
            "the handle has format {format}, and this release reads format {known}"
        )));
    }
    Ok(rest)
}

impl fmt::Debug for IpcHandle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("IpcHandle")
            .field("offset", &self.offset)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

impl<T: Element> Buffer<T> {
    /// A handle with which another process can map this buffer. Does not block.
    ///
    /// Keep the buffer until that process is done with it. The driver shares the whole pool segment,
    /// so give handles only to processes that you trust.
    #[doc(alias("hipIpcGetMemHandle", "cudaIpcGetMemHandle", "cuIpcGetMemHandle"))]
    pub fn export_ipc(&self) -> Result<IpcHandle> {
        let context = self.device().context()?;
        if self.is_empty() {
            return Ok(IpcHandle { raw: [0; 64], offset: 0, size: 0 });
        }
        if self.allocation.guarded().is_some() || self.allocation.is_virtual() {
            return Err(Call::here("Buffer::export_ipc")
                .bad_argument("a view of pinned, managed or virtual memory cannot be exported"));
        }
        let _current = context.enter()?;
        let (mut base, mut size) = (ptr::null_mut(), 0);
        let mut raw = hipIpcMemHandle_t { reserved: [0; 64] };
        // SAFETY: the buffer is live device memory, and the outputs are live locals.
        unsafe {
            ffi!(context, hipMemGetAddressRange(&raw mut base, &raw mut size, self.pointer()))?;
            ffi!(context, hipIpcGetMemHandle(&raw mut raw, base)).map_err(with_advice)?;
        }
        Ok(IpcHandle {
            raw: bytemuck::cast(raw.reserved),
            offset: self.address() - base.addr(),
            size: self.size_in_bytes(),
        })
    }
}

impl Buffer<u8> {
    /// Maps a buffer that another process exported. [`cast`](Self::cast) gives it a type.
    ///
    /// It is unmapped in the background, after its last view and use here.
    ///
    /// # Safety
    /// `handle` must come unchanged from [`export_ipc`](Self::export_ipc), since the driver trusts it.
    /// The exporter must keep its buffer for as long as this process uses the memory.
    #[doc(alias(
        "hipIpcOpenMemHandle",
        "cudaIpcOpenMemHandle",
        "hipIpcCloseMemHandle",
        "cuIpcOpenMemHandle",
        "cudaIpcCloseMemHandle"
    ))]
    pub unsafe fn import_ipc(device: &Device, handle: &IpcHandle) -> Result<Self> {
        if handle.size == 0 {
            return Ok(Self::new(device, Allocation::foreign(()), 0, 0, ()));
        }
        // SAFETY: the caller vouches for the handle.
        let mapping = unsafe { Mapping::find_or_open(device, handle.raw) }?;
        let start = mapping.base.0.cast::<u8>().wrapping_add(handle.offset);
        // SAFETY: the exporter's buffer lies there in the mapping, which the new buffer now owns.
        unsafe { Self::from_raw_parts(device, start, handle.size, mapping) }
    }
}

struct Mapping {
    device: Device,
    base: Handle<*mut std::ffi::c_void>,
}

impl Mapping {
    /// # Safety
    /// `raw` came from `hipIpcGetMemHandle`, for memory that is still allocated.
    unsafe fn find_or_open(device: &Device, raw: RawHandle) -> Result<Arc<Self>> {
        let context = device.context()?;
        let mut mappings = lock(&MAPPINGS);
        mappings.retain(|(_, _, mapping)| mapping.strong_count() > 0);
        let mut known = mappings
            .iter()
            .filter(|(known, ordinal, _)| *known == raw && *ordinal == context.ordinal);
        if let Some(mapping) = known.find_map(|(_, _, mapping)| mapping.upgrade()) {
            return Ok(mapping);
        }
        let (_allocating, _current) = (Allocating::begin(), context.enter()?);
        let flags = context.workarounds.ipc_open_flags;
        let mut base = ptr::null_mut();
        let handle = hipIpcMemHandle_t { reserved: bytemuck::cast(raw) };
        // SAFETY: the caller vouches for the handle, and the output is a live local.
        unsafe { ffi!(context, hipIpcOpenMemHandle(&raw mut base, handle, flags)) }.map_err(
            |error| {
                with_advice(error)
                    .with_note("a handle cannot be opened by the process that exported it")
            },
        )?;
        let mapping = Arc::new(Self { device: device.clone(), base: Handle(base) });
        mappings.push((raw, context.ordinal, Arc::downgrade(&mapping)));
        Ok(mapping)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        let (context, base) = (self.device.inner.context, Handle(self.base.0));
        when_no_collective_runs(context, move || {
            let _hold = context.workarounds.forgets_imports_late.then(AllocationHold::begin);
            // SAFETY: we opened it, and the last buffer in it has been dropped and is done.
            let closed = context
                .enter()
                .and_then(|_current| unsafe { ffi!(context, hipIpcCloseMemHandle(base.get())) });
            if let Err(error) = closed {
                log::warn!("leaking imported memory: {error}");
            }
        });
    }
}

fn with_advice(error: Error) -> Error {
    error.with_note(
        "on AMD, try HSA_ENABLE_IPC_MODE_LEGACY=0 in both processes, and also =1; `rccl doctor` \
         tests IPC",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn format_1_reads_back_and_anything_else_is_refused() {
        let stored =
            [&b"HIPM\x01\0\0\0"[..], &256_u64.to_le_bytes(), &12_u64.to_le_bytes(), &[7; 64]]
                .concat();
        let handle = IpcHandle::from_bytes(&stored).unwrap();
        assert_eq!(handle, IpcHandle { raw: [7; 64], offset: 256, size: 12 });
        assert_eq!(handle.to_bytes()[..], stored);
        assert!((0..stored.len()).all(|len| IpcHandle::from_bytes(&stored[..len]).is_err()));
        let newer = [&b"HIPM\x02"[..], &stored[5..]].concat();
        assert!(IpcHandle::from_bytes(&newer).unwrap_err().to_string().contains("format 2"));
    }
}
