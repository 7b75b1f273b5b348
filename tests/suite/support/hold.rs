//! Keeping a stream busy for as long as a test likes, on any back end.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{LazyLock, Mutex};
use std::{ptr, thread};

use rccl::hip::emulator::{self, StreamHold};
use rccl::hip::ext::{self, sys};
use rccl::hip::{Backend, Device, Function, LaunchConfig, Runtime, Stream};

use super::{Kernels, MOMENT, backend};
use crate::harness::Outcome;

const MOST_HOLDS: usize = 1024;

/// Releases its stream when dropped.
#[must_use]
pub enum Hold {
    Emulated(#[expect(dead_code, reason = "held for its destructor")] StreamHold),
    Spinning(&'static AtomicU32),
}

/// A device's `spin` kernel and flags. They are never freed, since that would wait for the device.
struct Spinner {
    kernel: Function,
    flags: std::slice::Iter<'static, AtomicU32>,
}

/// Makes the stream's later work wait until the result is dropped.
///
/// Load kernels first: CUDA may wait for an idle device to do that. AMD's streams share four
/// hardware queues, so with more streams than that, a hold can stall a second one.
pub fn hold(stream: &Stream) -> Outcome<Hold> {
    static SPINNERS: LazyLock<Mutex<HashMap<Device, Spinner>>> = LazyLock::new(Mutex::default);

    if backend() == Backend::Emulator {
        let held = ext::submit(stream, "hold", |work| Ok(emulator::hold_stream(work.raw_stream())));
        return Ok(Hold::Emulated(held??));
    }
    let mut spinners = SPINNERS.lock()?;
    let spinner = match spinners.entry(stream.device().clone()) {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(Spinner::new(stream.device())?),
    };
    let flag = spinner.flags.next().ok_or("the process has used all its holds")?;
    let address = flag.as_ptr().expose_provenance();
    // SAFETY: the kernel only reads the flag, which is pinned for good.
    unsafe { stream.kernel(&spinner.kernel).arg(address).launch(LaunchConfig::new(1, 1)) }?;
    Ok(Hold::Spinning(flag))
}

impl Spinner {
    fn new(device: &Device) -> Outcome<Self> {
        let kernel = Kernels::load(device)?.function("spin").clone();
        let allocate = ext::functions(Runtime::get()?).hipHostMalloc.ok_or("no hipHostMalloc")?;
        let _current = ext::make_current(device)?;
        let (mut start, bytes) = (ptr::null_mut(), MOST_HOLDS * size_of::<AtomicU32>());
        // SAFETY: the output is a live local, and then the start of that many bytes that stay pinned.
        let flags = unsafe {
            let status = allocate(&raw mut start, bytes, sys::hipHostMallocPortable);
            assert_eq!(status, sys::hipError_t::hipSuccess);
            start.cast::<u8>().write_bytes(0, bytes);
            std::slice::from_raw_parts(start.cast::<AtomicU32>(), MOST_HOLDS)
        };
        Ok(Self { kernel, flags: flags.iter() })
    }
}

impl Hold {
    /// Releases it a moment from now, by when the caller is blocked behind it.
    pub fn release_soon(self) {
        thread::spawn(move || {
            thread::sleep(MOMENT);
            drop(self);
        });
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        if let Self::Spinning(flag) = self {
            flag.store(1, Ordering::SeqCst);
        }
    }
}
