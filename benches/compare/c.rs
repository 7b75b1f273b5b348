//! The work done by the loops of `benches/c/baseline.c`.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr;

use rccl::hip::{self, Backend, Buffer, Element, Runtime};

use crate::cases::{ALLOCATION, Calls, Direction, GROUPED, LARGE, LAYERS, LONG, Work};
use crate::measure::Runner;
use crate::safe::{Fixture, payload};
use crate::support::{GRAPH_NODES, LEN, Outcome};

type Raw = *mut c_void;

#[link(name = "baseline", kind = "static")]
unsafe extern "C" {
    fn baseline_open_runtime(path: *const c_char, is_cuda: c_int) -> *const c_char;
    fn baseline_open_collectives(path: *const c_char) -> *const c_char;
    fn baseline_keep_pool_warm(device: c_int) -> c_int;
    fn baseline_synchronize(stream: Raw) -> c_int;
    fn baseline_launch(
        times: usize,
        stream: Raw,
        kernel: Raw,
        sum: Raw,
        a: Raw,
        b: Raw,
        len: c_int,
    ) -> c_int;
    fn baseline_copy(
        times: usize,
        stream: Raw,
        direction: c_int,
        to: Raw,
        from: Raw,
        bytes: usize,
    ) -> c_int;
    fn baseline_allocate(times: usize, stream: Raw, bytes: usize) -> c_int;
    fn baseline_all_reduce(
        times: usize,
        stream: Raw,
        comm: Raw,
        to: Raw,
        from: Raw,
        lens: *const usize,
        records_events: c_int,
    ) -> c_int;
    fn baseline_group(
        times: usize,
        stream: Raw,
        comm: Raw,
        parts: Raw,
        count: usize,
        len: usize,
    ) -> c_int;
    fn baseline_keep_busy(times: usize, stream: Raw, kernel: Raw, micros: c_int) -> c_int;
    fn baseline_instantiate(graph: Raw) -> c_int;
    fn baseline_destroy_instance() -> c_int;
    fn baseline_begin_capture(stream: Raw) -> c_int;
    fn baseline_update_and_run(stream: Raw, exec: Raw) -> c_int;
    fn baseline_launch_graph(times: usize, stream: Raw, exec: Raw) -> c_int;
    fn baseline_decode(
        layers: usize,
        stream: Raw,
        kernel: Raw,
        input: Raw,
        weights: Raw,
        len: c_int,
    ) -> c_int;
}

pub struct C<'a> {
    fixture: &'a Fixture,
    slice: Vec<u8>,
    pinned_address: usize,
    /// How many operations it has done.
    done: usize,
}

impl<'a> C<'a> {
    /// No other runner may be running.
    pub fn new(fixture: &'a Fixture) -> Outcome<Self> {
        let runtime = Runtime::get()?;
        let is_cuda = c_int::from(runtime.backend() == Backend::Nvidia);
        // SAFETY: the path is a C string that names the loaded runtime, and no loop is running.
        open(runtime.library_path(), |path| unsafe { baseline_open_runtime(path, is_cuda) })?;
        if fixture.comm.is_some() {
            // SAFETY: as above, for the collectives library.
            open(rccl::Library::get()?.path(), |path| unsafe { baseline_open_collectives(path) })?;
        }
        let device = fixture.rig.stream.device();
        let _current = hip::ext::make_current(device)?;
        if matches!(fixture.work, Work::Allocate | Work::Decode) {
            // SAFETY: the runtime's functions have been found.
            check(unsafe { baseline_keep_pool_warm(device.ordinal().try_into()?) })?;
        }
        let pinned_address = fixture.pinned.write()?.as_mut_ptr().expose_provenance();
        Ok(Self { fixture, slice: payload(fixture.work), pinned_address, done: 0 })
    }
}

impl Runner for C<'_> {
    fn enqueue(&mut self, times: usize) -> Outcome {
        let Fixture { work, rig, large, .. } = self.fixture;
        let _current = hip::ext::make_current(rig.stream.device())?;
        let (stream, kernel, len) = (rig.stream.as_raw(), rig.kernel.as_raw(), LEN as c_int);
        let [sum, a, b] = [&rig.sum, &rig.a, &rig.b].map(raw);
        let [source, destination] = large.each_ref().map(raw);
        let pinned = ptr::with_exposed_provenance_mut(self.pinned_address);
        let slice = self.slice.as_mut_ptr().cast();
        let (wide, numbers) = (raw(&self.fixture.wide), self.done..self.done + times);
        self.done = numbers.end;
        // SAFETY: every handle is live, and each range has the size that is given. Nothing else uses
        // them, or drops them, until `wait` has returned.
        check(unsafe {
            let copy = |direction: Direction, to, from, bytes| {
                baseline_copy(times, stream, direction as c_int, to, from, bytes)
            };
            match *work {
                Work::Launch | Work::Threads => {
                    baseline_launch(times, stream, kernel, sum, a, b, len)
                }
                Work::SmallCopy => copy(Direction::OnDevice, sum, a, rig.a.size_in_bytes()),
                Work::Allocate => baseline_allocate(times, stream, ALLOCATION),
                Work::AllReduce { calls: Calls::Grouped, .. } => self
                    .fixture
                    .comm()?
                    .with_raw(|comm| baseline_group(times, stream, comm, wide, GROUPED, LEN))?,
                Work::AllReduce { calls, .. } => {
                    let lens: Vec<_> = numbers.map(|number| calls.len_of(number)).collect();
                    let varies = matches!(calls, Calls::Changing | Calls::Growing);
                    let (to, from) = if varies { (wide, wide) } else { (sum, a) };
                    let records = (calls == Calls::Watched).into();
                    self.fixture.comm()?.with_raw(|comm| {
                        baseline_all_reduce(times, stream, comm, to, from, lens.as_ptr(), records)
                    })?
                }
                Work::Recapture => {
                    let exec = self.fixture.graph()?.as_raw()?;
                    for _ in numbers {
                        check(baseline_begin_capture(stream))?;
                        check(baseline_launch(GRAPH_NODES, stream, kernel, sum, a, b, len))?;
                        check(baseline_update_and_run(stream, exec))?;
                    }
                    0
                }
                Work::Instantiate => baseline_instantiate(self.fixture.captured()?.as_raw()?),
                Work::LongKernel => {
                    baseline_keep_busy(times, stream, self.fixture.busy()?.as_raw(), LONG)
                }
                Work::Graph { .. } | Work::Branches => {
                    baseline_launch_graph(times, stream, self.fixture.graph()?.as_raw()?)
                }
                Work::Decode => baseline_decode(times * LAYERS, stream, kernel, a, b, len),
                Work::LargeCopy(way @ Direction::ToDevice) => copy(way, destination, pinned, LARGE),
                Work::LargeCopy(way @ Direction::ToHost) => copy(way, pinned, source, LARGE),
                Work::LargeCopy(way @ Direction::OnDevice) => copy(way, destination, source, LARGE),
                Work::Upload => copy(Direction::ToDevice, destination, slice, LARGE),
                Work::Download => copy(Direction::ToHost, slice, source, LARGE),
            }
        })
    }

    fn wait(&mut self) -> Outcome {
        let stream = &self.fixture.rig.stream;
        let _current = hip::ext::make_current(stream.device())?;
        if self.fixture.work == Work::Instantiate {
            // SAFETY: the executable was never launched.
            check(unsafe { baseline_destroy_instance() })?;
        }
        // SAFETY: the stream is live.
        check(unsafe { baseline_synchronize(stream.as_raw()) })
    }
}

fn raw<T: Element>(buffer: &Buffer<T>) -> Raw {
    ptr::with_exposed_provenance_mut(buffer.address())
}

fn check(status: c_int) -> Outcome {
    if status == 0 { Ok(()) } else { Err(format!("a call from C gave status {status}").into()) }
}

fn open(path: Option<&Path>, find_all: impl FnOnce(*const c_char) -> *const c_char) -> Outcome {
    let path = path.ok_or("C needs a shared library to call, which the emulator is not")?;
    let missing = find_all(CString::new(path.as_os_str().as_bytes())?.as_ptr());
    if missing.is_null() {
        return Ok(());
    }
    // SAFETY: it is a string literal of `baseline.c`.
    Err(format!("{} lacks {:?}", path.display(), unsafe { CStr::from_ptr(missing) }).into())
}
