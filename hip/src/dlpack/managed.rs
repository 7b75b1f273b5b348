//! The owner of a DLPack struct.

use std::ffi::{CStr, c_void};
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use dlpack_ffi::{DLManagedTensor, DLManagedTensorVersioned};

/// Which of DLPack's two structs a pointer is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Abi {
    /// `DLManagedTensorVersioned`, for consumers whose `max_version` is at least 1.0.
    Versioned,
    /// `DLManagedTensor`, which cannot mark a tensor as read-only.
    Legacy,
}

impl Abi {
    /// The name of a Python capsule that holds this struct.
    pub const fn capsule_name(self) -> &'static CStr {
        match self {
            Self::Versioned => c"dltensor_versioned",
            Self::Legacy => c"dltensor",
        }
    }

    /// The name that a consumer gives the capsule when it takes the struct.
    pub const fn used_capsule_name(self) -> &'static CStr {
        match self {
            Self::Versioned => c"used_dltensor_versioned",
            Self::Legacy => c"used_dltensor",
        }
    }
}

/// Owns a DLPack struct. Dropping it calls the producer's deleter.
#[derive(Debug)]
#[doc(alias("DLManagedTensor", "DLManagedTensorVersioned"))]
pub struct ManagedTensor {
    pub(super) raw: NonNull<c_void>,
    abi: Abi,
    release: Option<fn(Self)>,
}

// SAFETY: `from_raw` is promised that any thread may read the struct and call its deleter.
unsafe impl Send for ManagedTensor {}

impl ManagedTensor {
    /// Takes over a struct.
    ///
    /// # Safety
    /// `raw` must point to a struct of that kind, which the caller owns. The struct and the memory
    /// that it describes must be valid until its deleter is called, which may be on any thread.
    /// Until then, no Rust reference may point into that memory.
    pub unsafe fn from_raw(raw: NonNull<c_void>, abi: Abi) -> Self {
        Self { raw, abi, release: None }
    }

    /// Makes dropping it pass it to `release`, which drops it on a thread of its choice.
    ///
    /// A binding for Python needs this. A producer's deleter may take the interpreter's lock, and a
    /// background thread that waits for that while Python shuts down aborts the process.
    #[must_use]
    pub fn released_by(mut self, release: fn(Self)) -> Self {
        self.release = Some(release);
        self
    }

    /// Which struct it is.
    pub fn abi(&self) -> Abi {
        self.abi
    }

    /// Gives up the struct. Whoever takes it must call its deleter once.
    #[must_use = "the tensor leaks unless its deleter is called"]
    pub fn into_raw(self) -> NonNull<c_void> {
        ManuallyDrop::new(self).raw
    }
}

impl Drop for ManagedTensor {
    fn drop(&mut self) {
        if let Some(release) = self.release {
            return release(Self { raw: self.raw, abi: self.abi, release: None });
        }
        // SAFETY: we own the struct. Every major version keeps the deleter in the same place.
        unsafe {
            match self.abi {
                Abi::Versioned => {
                    let raw = self.raw.cast::<DLManagedTensorVersioned>().as_ptr();
                    (*raw).deleter.into_iter().for_each(|delete| delete(raw));
                }
                Abi::Legacy => {
                    let raw = self.raw.cast::<DLManagedTensor>().as_ptr();
                    (*raw).deleter.into_iter().for_each(|delete| delete(raw));
                }
            }
        }
    }
}
