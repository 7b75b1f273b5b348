//! Giving a tensor to another framework.

use std::ptr::{self, NonNull};
use std::sync::Mutex;

use dlpack_ffi::{
    DLManagedTensor, DLManagedTensorVersioned, DLPACK_FLAG_BITMASK_READ_ONLY, DLPACK_MAJOR_VERSION,
    DLPACK_MINOR_VERSION, DLPackVersion, DLTensor,
};

use super::managed::{Abi, ManagedTensor};
use super::names::{name_of, type_of};
use super::tensor::{Tensor, row_major_strides};
use crate::base::sync::lock;
use crate::base::{Call, CaptureRule, Dyn, Result, process};
use crate::buffer::Buffer;
use crate::device::Device;
use crate::driver::{Context, ffi};
use crate::external::{self, ExternalStream};
use crate::memory::{Allocating, free_host, free_later};
use crate::stream::Stream;

/// Buffers whose deleter has been called, and that their consumers' work may still use.
static RETURNED: Mutex<Vec<Buffer<Dyn>>> = Mutex::new(Vec::new());

/// The stream that the `stream` argument of `__dlpack__` names, or `None` for -1, which asks for no
/// ordering. Python's `None` is the default stream.
///
/// # Safety
/// As for [`ExternalStream::new`], with the number as the handle.
#[track_caller]
pub unsafe fn consumer_stream(
    device: &Device,
    number: Option<i64>,
) -> Result<Option<ExternalStream>> {
    let number = number.unwrap_or(0);
    match usize::try_from(number) {
        // SAFETY: promised by the caller.
        Ok(handle) => Ok(Some(unsafe {
            ExternalStream::new(device, ptr::with_exposed_provenance_mut(handle))
        })),
        Err(_) if number == -1 => Ok(None),
        Err(_) => {
            Err(Call::here("dlpack::consumer_stream")
                .bad_argument(format!("{number} names no stream")))
        }
    }
}

/// What a consumer is given a pointer to. `managed` points into the lists.
#[repr(C)]
struct Exported<M> {
    managed: M,
    buffer: Buffer<Dyn>,
    _lists: [Vec<i64>; 2],
}

impl Tensor {
    /// Shares the memory with a consumer, whose stream is made to wait for the work so far on
    /// `stream`. It does not wait for the device, and cannot be captured.
    ///
    /// A consumer may call the deleter while its own work still runs, on any of its streams. So the
    /// memory is reused only after a background thread has waited for the whole device.
    ///
    /// # Errors
    /// - The failure of work that may have left garbage in the buffer.
    /// - If a stream is capturing, or is of another device.
    /// - If the tensor is read-only, and `abi` cannot say so.
    /// - If it is a view of pinned or managed memory, whose guards could not keep the consumer out.
    #[track_caller]
    #[doc(alias("to_dlpack", "__dlpack__"))]
    pub fn export(
        &self,
        stream: &Stream,
        consumer: Option<&ExternalStream>,
        abi: Abi,
    ) -> Result<ManagedTensor> {
        let call = Call::here("Tensor::export");
        if self.is_read_only && abi == Abi::Legacy {
            return Err(call
                .bad_argument("the tensor is read-only, which only DLPack 1.0 and later can say"));
        }
        if let Some(memory) = self.buffer.allocation.guarded() {
            memory.check_writes()?;
            return Err(call
                .bad_argument("a view of pinned or managed memory cannot be exported")
                .with_note("copy it to a buffer of the device first"));
        }
        if let Some(consumer) = consumer {
            let (found, own) = (consumer.device().ordinal(), self.buffer.device().ordinal());
            if found != own {
                return Err(call.bad_argument(format!(
                    "the tensor is on device {own}, but the consumer's stream is on device {found}"
                )));
            }
            if consumer.is_capturing()? {
                return Err(call.violates(CaptureRule::OutsideDependency, None));
            }
        }
        stream.submit(call, |work| {
            work.require_eager()?;
            work.read(&self.buffer)?;
            // SAFETY: the submission keeps our stream open, and the consumer's is live.
            consumer.map_or(Ok(()), |consumer| unsafe {
                external::order(work.context(), work.raw(), consumer.raw)
            })
        })?;
        Ok(self.describe(abi))
    }

    fn describe(&self, abi: Abi) -> ManagedTensor {
        let mut shape: Vec<_> = self.shape.iter().map(|&len| len as i64).collect();
        let mut strides = row_major_strides(&self.shape);
        let dl_tensor = DLTensor {
            data: self.buffer.pointer(),
            device: name_of(self.buffer.device()),
            ndim: shape.len() as i32,
            dtype: type_of(self.buffer.dtype()),
            shape: shape.as_mut_ptr(),
            strides: strides.as_mut_ptr(),
            byte_offset: 0,
        };
        let (buffer, _lists, manager_ctx) =
            (self.buffer.clone(), [shape, strides], ptr::null_mut());
        let raw = match abi {
            Abi::Versioned => {
                let managed = DLManagedTensorVersioned {
                    version: DLPackVersion {
                        major: DLPACK_MAJOR_VERSION,
                        minor: DLPACK_MINOR_VERSION,
                    },
                    manager_ctx,
                    deleter: Some(delete),
                    flags: if self.is_read_only { DLPACK_FLAG_BITMASK_READ_ONLY.into() } else { 0 },
                    dl_tensor,
                };
                NonNull::from(Box::leak(Box::new(Exported { managed, buffer, _lists }))).cast()
            }
            Abi::Legacy => {
                let managed = DLManagedTensor { dl_tensor, manager_ctx, deleter: Some(delete) };
                NonNull::from(Box::leak(Box::new(Exported { managed, buffer, _lists }))).cast()
            }
        };
        // SAFETY: it starts with a struct of that kind, and owns all that the struct describes.
        // That is not guarded memory, so no reference points into it.
        unsafe { ManagedTensor::from_raw(raw, abi) }
    }
}

/// # Safety
/// `managed` is the first field of a leaked `Exported<M>`, which is not used again.
unsafe extern "C" fn delete<M>(managed: *mut M) {
    if !process::is_running() {
        return;
    }
    // SAFETY: promised by the caller.
    let Exported { buffer, .. } = *unsafe { Box::from_raw(managed.cast::<Exported<M>>()) };
    let device = buffer.device().clone();
    let mut returned = lock(&RETURNED);
    let is_first = returned.iter().rev().all(|other| *other.device() != device);
    returned.push(buffer);
    drop(returned);
    if is_first {
        free_later(device.inner.context, move || release_returned(&device));
    }
}

fn release_returned(device: &Device) {
    let due: Vec<_> = lock(&RETURNED).extract_if(.., |buffer| buffer.device() == device).collect();
    if let Err(error) = await_device(device.inner.context) {
        log::warn!("leaking {} exported tensors, which may still be in use: {error}", due.len());
        std::mem::forget(due);
    }
}

/// Blocks until the work of every library on the device is done. A free does that, and unlike
/// `hipDeviceSynchronize` it harms no capture.
fn await_device(context: &Context) -> Result<()> {
    let _current = context.enter()?;
    let mut block = ptr::null_mut();
    // SAFETY: the output is a live local, and nothing else knows the block.
    unsafe {
        let allocating = Allocating::begin();
        if ffi!(context, hipMalloc(&raw mut block, 1)).is_ok() {
            drop(allocating);
            return ffi!(context, hipFree(block));
        }
        ffi!(context, hipHostMalloc(&raw mut block, 1, 0))?;
        drop(allocating);
        free_host(context, block, || ffi!(context, hipHostFree(block)))
    }
}
