//! Uploads from slices and downloads into them, through the stream's pinned staging memory.

use std::collections::VecDeque;
use std::mem::MaybeUninit;
use std::num::NonZero;
use std::{panic, thread};

use bytemuck::Pod;
use hip_sys::hipMemcpyKind;

use super::host_copy::copy_chunk;
use crate::base::sync::lock;
use crate::base::{Call, CanBlock, Element, Error, ErrorKind, Result, State, process};
use crate::buffer::Buffer;
use crate::memory::{CHUNK, Lease};
use crate::stream::Stream;
use crate::submit::{Submission, capture};
use crate::track::{Ticket, Wait};

/// One core cannot copy as fast as the bus, so a transfer gets a thread for each so many bytes.
const BYTES_PER_THREAD: usize = 4 << 20;
const MOST_THREADS: usize = 8;
/// Chunks that the device may be filling while a thread empties another. With more, the threads
/// would want more chunks than a stream keeps.
const READ_AHEAD: usize = 1;

impl<S: State> Stream<S> {
    /// Allocates a buffer, and enqueues copying `data` into it. See [`upload_into`](Self::upload_into).
    #[track_caller]
    #[doc(alias("hipMemcpyHtoD", "clone_htod", "memcpy_stod", "cuMemcpyHtoD"))]
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        let call = Call::here("Stream::upload");
        let buffer = self.allocate(call, data.len(), ())?;
        self.upload_bytes(call, bytemuck::cast_slice(data), &buffer).map(|()| buffer)
    }

    /// Enqueues copying `data` into a buffer of the same size.
    ///
    /// `data` has been read when this returns, so it can be changed or dropped at once. The call
    /// blocks while more than 32 MiB of uploads wait on the stream. A graph that captures it
    /// keeps a snapshot: to feed a graph new data, [`copy`](Self::copy) from a pinned buffer.
    ///
    /// On HIP, an upload into a view of the device's own host memory blocks until the stream has run it.
    #[track_caller]
    #[doc(alias(
        "hipMemcpy",
        "hipMemcpyHtoDAsync",
        "cudaMemcpy",
        "memcpy_htod",
        "cuMemcpyHtoDAsync"
    ))]
    pub fn upload_into<T: Element>(&self, data: &[T::Host], buffer: &Buffer<T>) -> Result<()> {
        let call = Call::here("Stream::upload_into");
        check_len(call, data.len(), buffer)?;
        self.upload_bytes(call, bytemuck::cast_slice(data), buffer)
    }

    /// Blocks until the work so far is done, and returns the buffer's contents. Cannot be captured.
    ///
    /// # Errors
    /// The failure of work that may have left garbage in the buffer, such as an aborted collective.
    #[track_caller]
    #[doc(alias(
        "hipMemcpyDtoH",
        "clone_dtoh",
        "memcpy_dtov",
        "cuMemcpyDtoH",
        "hipMemcpy",
        "cudaMemcpy"
    ))]
    pub fn download<T: Element>(&self, buffer: &Buffer<T>) -> Result<Vec<T::Host>>
    where
        S: CanBlock,
    {
        let bytes = buffer.size_in_bytes();
        let len = host_len(buffer);
        let mut data = Vec::<T::Host>::new();
        data.try_reserve_exact(len)
            .map_err(|_| Error::new(ErrorKind::OutOfMemory { requested: bytes, device: None }))?;
        // SAFETY: the vector has room for that many bytes, and nothing else borrows it.
        let room = unsafe { std::slice::from_raw_parts_mut(data.as_mut_ptr().cast(), bytes) };
        self.download_bytes(Call::here("Stream::download"), buffer, room)?;
        // SAFETY: all those bytes were written, and any bits are a valid `Pod`.
        unsafe { data.set_len(len) };
        Ok(data)
    }

    /// Like [`download`](Self::download), into a slice of the same size.
    #[track_caller]
    #[doc(alias("hipMemcpyDtoHAsync", "memcpy_dtoh", "cuMemcpyDtoHAsync"))]
    pub fn download_into<T: Element>(&self, buffer: &Buffer<T>, data: &mut [T::Host]) -> Result<()>
    where
        S: CanBlock,
    {
        let call = Call::here("Stream::download_into");
        check_len(call, data.len(), buffer)?;
        // SAFETY: these are the slice's own bytes. Only initialised ones are written, and any bits are
        // a valid `Pod`.
        let room =
            unsafe { std::slice::from_raw_parts_mut(data.as_mut_ptr().cast(), size_of_val(data)) };
        self.download_bytes(call, buffer, room)
    }

    pub(super) fn upload_bytes<T: Element>(
        &self,
        call: Call,
        data: &[u8],
        buffer: &Buffer<T>,
    ) -> Result<()> {
        process::ensure_usable()?;
        if self.must_bounce(buffer) {
            return self.bounce_upload(call, data, &buffer.to_bytes());
        }
        if data.is_empty() || self.is_capturing() {
            let is_done = self.submit(call, |work| {
                let to = work.write(buffer)?;
                let Some(capture) = work.capture.clone().filter(|_| !data.is_empty()) else {
                    return Ok(data.is_empty());
                };
                let from = capture.with_state(|state| state.resources.snapshot(data))?;
                // SAFETY: the sizes agree, and the graph keeps both the snapshot and the buffer.
                unsafe {
                    work.copy(from.cast(), to, data.len(), hipMemcpyKind::hipMemcpyHostToDevice)
                }
                .map(|()| true)
            })?;
            if is_done {
                return Ok(());
            }
        }
        let (stream, share) = (self.as_eager(), share_per_thread(data.len()));
        in_parallel(data.chunks(share).enumerate(), |(index, part)| {
            stream.upload_part(call, part, buffer, index * share)
        })
    }

    pub(super) fn download_bytes<T: Element>(
        &self,
        call: Call,
        buffer: &Buffer<T>,
        room: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        self.allow_host_wait(call)?;
        if room.is_empty() {
            let ticket = self.submit(call, |work| work.read(buffer).map(|_| work.ticket))?;
            return self.inner.timeline.wait(ticket, Wait::forever(call));
        }
        if self.must_bounce(buffer) {
            self.bounce_download(call, &buffer.to_bytes(), room)?;
        } else {
            let (stream, share) = (self.as_eager(), share_per_thread(room.len()));
            in_parallel(room.chunks_mut(share).enumerate(), |(index, part)| {
                stream.download_part(call, buffer, index * share, part)
            })?;
        }
        buffer.allocation.check_writes()
    }
}

impl Stream {
    fn upload_part<T: Element>(
        &self,
        call: Call,
        data: &[u8],
        buffer: &Buffer<T>,
        offset: usize,
    ) -> Result<()> {
        let total = buffer.size_in_bytes();
        for (index, chunk) in data.chunks(CHUNK).enumerate() {
            let lease = self.lease(call, chunk.len())?;
            // SAFETY: the lease is that large, and neither the device nor another thread is using it.
            unsafe { copy_chunk(chunk.as_ptr(), lease.start(), chunk.len(), total) };
            self.stage(call, &lease, data.len() > CHUNK, |work| {
                let to = work.write(buffer)?.wrapping_byte_add(offset + index * CHUNK);
                // SAFETY: the chunk lies within the buffer, and both it and the lease outlive the copy.
                unsafe {
                    work.copy(
                        lease.start().cast(),
                        to,
                        chunk.len(),
                        hipMemcpyKind::hipMemcpyHostToDevice,
                    )
                }
            })?;
        }
        Ok(())
    }

    fn download_part<T: Element>(
        &self,
        call: Call,
        buffer: &Buffer<T>,
        offset: usize,
        room: &mut [MaybeUninit<u8>],
    ) -> Result<()> {
        let total = buffer.size_in_bytes();
        let finish = |(lease, ticket, chunk): (Lease, Ticket, &mut [MaybeUninit<u8>])| {
            self.inner.timeline.wait(ticket, Wait::forever(call))?;
            // SAFETY: the copy into the lease, which is that large, is done.
            unsafe { copy_chunk(lease.start(), chunk.as_mut_ptr().cast(), chunk.len(), total) };
            Ok(())
        };
        let is_pipelined = room.len() > CHUNK;
        let mut in_flight = VecDeque::new();
        for (index, chunk) in room.chunks_mut(CHUNK).enumerate() {
            let lease = self.lease(call, chunk.len())?;
            let bytes = chunk.len();
            let ticket = self.stage(call, &lease, is_pipelined, |work| {
                let from = work.read(buffer)?.wrapping_byte_add(offset + index * CHUNK);
                // SAFETY: the chunk lies within the buffer, and both it and the lease outlive the copy.
                unsafe {
                    work.copy(
                        from,
                        lease.start().cast(),
                        bytes,
                        hipMemcpyKind::hipMemcpyDeviceToHost,
                    )
                }
            })?;
            if !is_pipelined {
                return finish((lease, ticket, chunk));
            }
            in_flight.push_back((lease, ticket, chunk));
            if in_flight.len() > READ_AHEAD {
                in_flight.pop_front().map_or(Ok(()), finish)?;
            }
        }
        in_flight.into_iter().try_for_each(finish)
    }

    fn lease(&self, call: Call, bytes: usize) -> Result<Lease> {
        let stream = &self.inner;
        stream.memory.staging.lease(
            &stream.device.inner.host,
            &stream.timeline,
            bytes,
            Wait::forever(call),
        )
    }

    /// Enqueues a copy that uses `lease`, and returns its ticket.
    fn stage<'env>(
        &'env self,
        call: Call,
        lease: &Lease,
        is_pipelined: bool,
        copy: impl FnOnce(&mut Submission<'env>) -> Result<()>,
    ) -> Result<Ticket> {
        self.submit(call, |work| {
            // No graph may refer to staging memory.
            capture::refuse_if_capturing(call, work.timeline())?;
            lease.used_by(work.ticket);
            if is_pipelined {
                work.mark_exactly();
            }
            copy(work).map(|()| work.ticket)
        })
    }
}

fn host_len<T: Element>(buffer: &Buffer<T>) -> usize {
    // No buffer can be made with a type that has no size.
    buffer.size_in_bytes() / size_of::<T::Host>()
}

fn check_len<T: Element>(call: Call, len: usize, buffer: &Buffer<T>) -> Result<()> {
    let needed = host_len(buffer);
    if len == needed {
        return Ok(());
    }
    let unit = if buffer.element_size() == size_of::<T::Host>() { "elements" } else { "bytes" };
    Err(call.bad_argument(format!("the slice has {len} {unit}, and the buffer {needed}")))
}

fn share_per_thread(bytes: usize) -> usize {
    let wanted = (bytes / BYTES_PER_THREAD).min(MOST_THREADS);
    let threads = if wanted > 1 {
        wanted.min(thread::available_parallelism().map_or(1, NonZero::get))
    } else {
        1
    };
    bytes.div_ceil(threads).next_multiple_of(CHUNK)
}

/// Runs `job` on every part. It starts a thread for each part after the first, as far as it can.
fn in_parallel<P>(
    mut parts: impl ExactSizeIterator<Item = P> + Send,
    job: impl Fn(P) -> Result<()> + Sync,
) -> Result<()> {
    let count = parts.len();
    if count <= 1 {
        return parts.try_for_each(job);
    }
    let parts = std::sync::Mutex::new(parts);
    let serve = || std::iter::from_fn(|| lock(&parts).next()).try_for_each(&job);
    thread::scope(|scope| {
        let spawn = |_| {
            thread::Builder::new().name("hip-transfer".to_owned()).spawn_scoped(scope, serve).ok()
        };
        let threads: Vec<_> = (1..count).filter_map(spawn).collect();
        threads.into_iter().fold(serve(), |outcome, thread| {
            outcome.and(thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload)))
        })
    })
}
