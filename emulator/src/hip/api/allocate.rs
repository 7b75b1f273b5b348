//! Allocation and release of device and pinned memory, and sharing it between processes.

use std::ffi::c_uint;
use std::sync::Arc;

use hip_sys::hipIpcMemHandle_t;

use crate::base::machine::machine;
use crate::base::violation::ViolationKind::{DoubleFree, UseAfterFree};
use crate::ffi::{Handle, Out};
use crate::hip::device;
use crate::hip::error::{E, INVALID, Outcome, require, store};
use crate::hip::state::{Restriction, blocking, state};
use crate::memory::{self, Allocation, FileLocation, Kind, Mapping};

/// Starts an IPC handle, and carries the version of its format.
const IPC_MAGIC: u64 = u64::from_le_bytes(*b"hipemu01");
const LAZY_PEER_ACCESS: c_uint = 1;

pub(super) fn allocate(kind: Kind, out: Out<Handle>, size: usize) -> Outcome {
    let out = out.required(INVALID)?;
    out.set(Handle::NULL);
    let device = device::current()?;
    state().restrict(Restriction::Memory)?;
    if size > 0 {
        out.set(Handle(memory::allocate(kind, device, size, &[]).ok_or(E::hipErrorOutOfMemory)?));
    }
    Ok(())
}

pub(super) fn release(kind: Kind, Handle(address): Handle) -> Outcome {
    state().restrict(Restriction::Memory)?;
    if address == 0 {
        return Ok(());
    }
    let found = memory::find(address);
    match found.filter(|found| found.is_live() && found.kind == kind && found.address() == address)
    {
        Some(allocation) => {
            blocking::wait_before_free(allocation.device);
            allocation.free();
            Ok(())
        }
        None => {
            DoubleFree.refuse(INVALID, format!("no live {kind:?} memory starts at {address:#x}"))
        }
    }
}

pub(crate) fn malloc(out: Out<Handle>, size: usize) -> Outcome {
    allocate(Kind::Device, out, size)
}

pub(crate) fn free(pointer: Handle) -> Outcome {
    let is_managed = memory::find(pointer.0).is_some_and(|found| found.kind == Kind::Managed);
    release(if is_managed { Kind::Managed } else { Kind::Device }, pointer)
}

/// All memory is coherent here.
pub(super) fn malloc_with_flags(out: Out<Handle>, size: usize, flags: c_uint) -> Outcome {
    const FINE_GRAINED: c_uint = 1;
    const UNCACHED: c_uint = 3;
    require(matches!(flags, 0 | FINE_GRAINED | UNCACHED), INVALID)?;
    malloc(out, size)
}

/// # Safety
/// The range stays valid and writable until it is unregistered.
pub(super) unsafe fn host_register(Handle(host): Handle, size: usize, flags: c_uint) -> Outcome {
    let device = device::current()?;
    state().restrict(Restriction::Memory)?;
    require(size > 0 && flags < 16 && memory::is_mapped(host, size), INVALID)?;
    let is_new = memory::find_registered(host, size).is_none() && memory::find(host).is_none();
    require(is_new, E::hipErrorHostMemoryAlreadyRegistered)?;
    let mapping = Mapping::new(size).map_err(|_| E::hipErrorOutOfMemory)?;
    memory::register(Kind::Registered(host), device, size, mapping);
    Ok(())
}

pub(super) fn host_unregister(Handle(host): Handle) -> Outcome {
    let found = memory::find_registered(host, 1).ok_or(E::hipErrorHostMemoryNotRegistered)?;
    release(Kind::Registered(host), Handle(found.address()))
}

pub(super) fn host_device_pointer(out: Out<Handle>, host: Handle, flags: c_uint) -> Outcome {
    require(flags == 0, INVALID)?;
    match memory::find_registered(host.0, 1).map(|found| (found.kind, found.address())) {
        Some((Kind::Registered(start), seen_at)) => store(out, Handle(seen_at + (host.0 - start))),
        _ => {
            require(containing(host)?.kind == Kind::Pinned, INVALID).and_then(|()| store(out, host))
        }
    }
}

pub(super) fn host_malloc(out: Out<Handle>, size: usize, _flags: c_uint) -> Outcome {
    allocate(Kind::Pinned, out, size)
}

pub(super) fn address_reuse(pointer: Handle) -> Outcome {
    release(Kind::Pinned, pointer)
}

pub(super) fn containing(Handle(address): Handle) -> Outcome<Arc<Allocation>> {
    match memory::find(address).filter(|found| address - found.address() < found.size) {
        Some(allocation) if allocation.is_live() => Ok(allocation),
        Some(_) => UseAfterFree.refuse(INVALID, format!("{address:#x} has been freed")),
        None => Err(INVALID),
    }
}

pub(super) fn address_range(base: Out<Handle>, size: Out<usize>, pointer: Handle) -> Outcome {
    let allocation = containing(pointer)?;
    base.set(Handle(allocation.address()));
    size.set(allocation.size);
    Ok(())
}

/// As on CUDA, the handle stands for the whole allocation, wherever in it `pointer` points.
pub(super) fn ipc_export(out: Out<hipIpcMemHandle_t>, pointer: Handle) -> Outcome {
    let allocation = containing(pointer)?;
    require(allocation.kind == Kind::Device, INVALID)?;
    let FileLocation { process, descriptor, offset } = allocation.mapping.location;
    let words =
        [IPC_MAGIC, process.into(), descriptor as u64, offset, allocation.size as u64, 0, 0, 0];
    store(out, hipIpcMemHandle_t { reserved: bytemuck::cast(words) })
}

pub(super) fn ipc_open(out: Out<Handle>, handle: hipIpcMemHandle_t, flags: c_uint) -> Outcome {
    let out = out.required(INVALID)?;
    let [magic, process, descriptor, offset, size, ..]: [u64; 8] = bytemuck::cast(handle.reserved);
    let expected_flags = if machine().hip_version.0 < 6 { 0 } else { LAZY_PEER_ACCESS };
    require(magic == IPC_MAGIC && flags == expected_flags, INVALID)?;
    let location = FileLocation { process: process as u32, descriptor: descriptor as i32, offset };
    require(location.process != std::process::id(), E::hipErrorInvalidContext)?;
    let mapping = Mapping::open(location, size as usize).map_err(|error| {
        log::warn!("opening memory of process {process}: {error}");
        INVALID
    })?;
    out.set(Handle(memory::register(Kind::Imported, device::current()?, size as usize, mapping)));
    Ok(())
}

pub(super) fn ipc_close(pointer: Handle) -> Outcome {
    release(Kind::Imported, pointer)
}
