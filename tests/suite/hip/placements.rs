//! Copies and fills between all kinds of memory, whichever device each was allocated on.

use std::thread;
use std::time::Duration;

use rccl::hip::{
    Backend, Buffer, CaptureOptions, CaptureRule, Copy2d, Device, GraphExec, GraphUpdate, Result,
    Stream, VirtualBuffer, bytemuck, ext,
};

use super::idle_memory::{Limited, limited};
use super::{HOST_FILLS, foreign_host_memory, has_virtual_memory, instantiate, is_before_hip_7};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{
    MOMENT, assert_fails, assert_refused, assert_same, backend, eventually, hold, settle,
};

/// A quarter of a buffer. Each row then crosses the edge of a small page.
const WIDTH: usize = 5000;
const LEN: usize = 4 * WIDTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Work {
    Copy,
    Rectangle,
    Upload,
    Download,
    Fill,
    WideFill,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Eager,
    /// The work is a graph's only node. Each graph updates the executable of the one before.
    Updated,
    /// The graph also writes the work's input, and reads its output.
    Chained,
}

struct Placed {
    name: String,
    buffer: Buffer<u32>,
}

pub fn groups() -> Vec<Group> {
    let works = [Work::Copy, Work::Rectangle, Work::Upload, Work::Fill, Work::WideFill];
    let cases = works.into_iter().flat_map(|work| {
        [Mode::Eager, Mode::Updated, Mode::Chained].map(|mode| {
            let name = format!("{mode:?}_{work:?}").to_lowercase();
            Case::named(name, move || between_all_kinds(work, mode))
        })
    });
    vec![
        Group::new("hip::placements").cases(cases),
        Group::new("hip::placements::two_devices")
            .needs(Need::Devices(2))
            // Streams that share a hardware queue wait for each other.
            .env("GPU_MAX_HW_QUEUES", 24)
            .case(foreign_code_may_capture_pinned_memory_of_two_devices)
            .cases([("eager", false), ("captured", true)].map(|(mode, is_captured)| {
                Case::named(format!("{mode}::a_stalled_copy_holds_up_no_other_stream"), move || {
                    a_stalled_copy_holds_up_no_other_stream(is_captured)
                })
            }))
            .case(Case::new(a_guard_sees_all_of_a_large_copy_or_none).needs(HOST_FILLS))
            .case(Case::new(large_transfers_with_another_devices_host_memory).needs(HOST_FILLS)),
        Group::new("hip::placements::host_copies_on_hip")
            .needs(Need::Devices(2))
            .needs(HOST_FILLS)
            .needs(Need::NOT_NVIDIA)
            .env("GPU_MAX_HW_QUEUES", 24)
            .case(a_bounce_buffer_has_up_to_one_mebibyte)
            .case(a_bounce_buffer_is_scratch_of_a_shared_pool)
            .case(a_full_pool_names_the_bounce_buffer)
            .case(only_work_within_the_devices_own_host_memory_blocks),
    ]
}

/// HIP puts some of these copies on the null stream of device 0, where one would wait for another.
fn a_stalled_copy_holds_up_no_other_stream(is_captured: bool) -> Outcome {
    let devices = &Device::all()?[..2];
    let streams = [devices[1].stream()?, devices[1].stream()?];
    let [stalled, free] = &streams;
    let sides = |stream| Outcome::Ok([all_kinds(stream, devices)?, all_kinds(stream, devices)?]);
    let (stalled_sides, free_sides) = (sides(stalled)?, sides(free)?);
    let is_local = |index: usize| free_sides[0][index].buffer.device() == free.device();
    let kinds = || 0..free_sides[0].len();
    let pairs = kinds().flat_map(|from| kinds().map(move |to| [from, to]));
    for [from, to] in pairs.filter(|pair| pair.iter().copied().any(is_local)) {
        let works: &[Work] = match from == to {
            true => &[
                Work::Copy,
                Work::Rectangle,
                Work::Upload,
                Work::Download,
                Work::Fill,
                Work::WideFill,
            ],
            false => &[Work::Copy, Work::Rectangle],
        };
        for work in works.iter().filter(|&&work| !is_captured || work != Work::Download) {
            eprintln!("{work:?} from {} to {}", free_sides[0][from].name, free_sides[1][to].name);
            let enqueue = |stream: &Stream, [sources, destinations]: &[Vec<Placed>; 2]| {
                work.enqueue(stream, &sources[from].buffer, &destinations[to].buffer)
            };
            let capture = |stream, sides| {
                is_captured.then(|| instantiate(stream, |_| enqueue(stream, sides))).transpose()
            };
            let execs = [capture(stalled, &stalled_sides)?, capture(free, &free_sides)?];
            let run = |stream: &Stream, sides, exec: &Option<GraphExec>| {
                exec.as_ref()
                    .map_or_else(|| enqueue(stream, sides), |it| stream.launch_graph(it))?;
                stream.synchronize()
            };
            // A first call may load code, which must not wait for a hold.
            run(free, &free_sides, &execs[1])?;
            thread::scope(|scope| {
                let held = hold(stalled)?;
                let first = scope.spawn(|| run(stalled, &stalled_sides, &execs[0]));
                thread::sleep(Duration::from_millis(2));
                let second = scope.spawn(|| run(free, &free_sides, &execs[1]));
                eventually("the free stream finished", || second.is_finished());
                drop(held);
                Outcome::Ok(first.join().unwrap().and(second.join().unwrap())?)
            })?;
        }
    }
    Ok(())
}

/// The elements are aligned more strictly than a buffer of the device can be.
fn a_guard_sees_all_of_a_large_copy_or_none() -> Outcome {
    #[derive(Clone, Copy)]
    #[repr(C, align(4096))]
    struct Page([u8; 4096]);
    // SAFETY: it is only bytes.
    unsafe impl bytemuck::Zeroable for Page {}
    // SAFETY: as above.
    unsafe impl bytemuck::Pod for Page {}

    let (stream, other) = (Device::new(0)?.stream()?, Device::new(1)?);
    let pages = |value| other.register_host(vec![Page([value; 4096]); 1000]);
    let (sources, destination) = ([pages(1)?, pages(2)?], pages(0)?);
    let view = destination.device_view(stream.device());
    thread::scope(|scope| {
        let copies = scope.spawn(|| {
            for source in sources.iter().cycle().take(40) {
                while let Err(error) = stream.copy(source, &view) {
                    assert_fails!(Err::<(), _>(error), InvalidState, "guard");
                }
            }
        });
        while !copies.is_finished() {
            let ends = destination.read().map(|pages| [pages[0].0[0], pages[999].0[4095]])?;
            assert_eq!(ends[0], ends[1]);
            thread::sleep(Duration::from_micros(50));
        }
        Outcome::Ok(())
    })?;
    assert_eq!(destination.read()?[500].0, [2; 4096]);
    Ok(())
}

/// They are larger than a bounce buffer, and than the pool's limit.
fn large_transfers_with_another_devices_host_memory() -> Outcome {
    const LARGE: usize = 3 * 400_001;
    let Limited(own) = &limited(4 << 20)?;
    let (stream, [from, to]) = (own.stream()?, foreign_views(LARGE)?);
    let values = Vec::from_iter((1..).take(LARGE));
    let rectangles = [(2, LARGE / 2 - 1), (70, LARGE / 70 - 3)].map(|(rows, width)| {
        Copy2d::new(rows, width).source_pitch(width + 1).destination_pitch(width + 2)
    });
    for is_captured in [false, true] {
        let run = |work: &dyn Fn(&Stream) -> Result<()>| {
            if is_captured {
                stream.launch_graph(&instantiate(&stream, |_| work(&stream))?)?;
            } else {
                work(&stream)?;
            }
            let found = stream.download(&to)?;
            Outcome::Ok(settle().map(|()| found)?)
        };
        let copied =
            run(&|stream| stream.upload_into(&values, &from).and(stream.copy(&from, &to)))?;
        assert_same(&copied, &values);
        for shape in rectangles {
            let mut expected = [7, 8, 9].repeat(LARGE / 3);
            assert_same(&run(&|stream| stream.fill(&to.cast()?, [7_u32, 8, 9]))?, &expected);
            for row in 0..shape.rows {
                expected[row * shape.destination_pitch..][..shape.width]
                    .copy_from_slice(&values[row * shape.source_pitch..][..shape.width]);
            }
            assert_same(&run(&|stream| stream.copy_2d(&from, &to, shape))?, &expected);
        }
    }
    assert_fails!(stream.copy(&from, &from), InvalidArgument, "overlap");
    assert_fails!(stream.copy(&from, &to.slice(1..)?), InvalidArgument, "elements");
    Ok(())
}

/// Two views, for device 0, of host memory that device 1 allocated.
fn foreign_views(len: usize) -> Result<[Buffer<u32>; 2]> {
    let view = || foreign_host_memory(&Device::new(0)?, len).map(Option::unwrap);
    Ok([view()?, view()?])
}

/// Each part is copied into the buffer, and out of it.
fn a_bounce_buffer_has_up_to_one_mebibyte() -> Outcome {
    let (mut stream, most) = (Device::new(0)?.stream()?, (1 << 20) / size_of::<u32>());
    for (len, parts) in [(most, 1), (most + 1, 2)] {
        let [from, to] = foreign_views(len)?;
        let (graph, ()) = stream.capture(|stream| stream.copy(&from, &to))?;
        assert_eq!(graph.node_count()?, 2 * parts);
    }
    Ok(())
}

fn a_full_pool_names_the_bounce_buffer() -> Outcome {
    let Limited(own) = &limited(2 << 20)?;
    let (stream, [from, to]) = (own.stream()?, foreign_views(LEN)?);
    let all = stream.alloc::<u8>(2 << 20)?;
    assert_fails!(stream.copy(&from, &to), OutOfMemory, "Stream::copy needs a buffer");
    assert_fails!(stream.download(&to), OutOfMemory, "another device allocated");
    drop(all);
    stream.upload_into(&values(), &from)?;
    stream.copy(&from, &to)?;
    assert_same(&stream.download(&to)?, &values());
    Ok(())
}

fn only_work_within_the_devices_own_host_memory_blocks() -> Outcome {
    let (devices, stream) = (&Device::all()?[..2], Device::new(1)?.stream()?);
    let (sources, destinations) = (all_kinds(&stream, devices)?, all_kinds(&stream, devices)?);
    let is_own_host = |side: &Placed| {
        ["pinned", "registered", "managed"]
            .map(|kind| format!("{kind} memory of device 1"))
            .contains(&side.name)
    };
    let is_local = |side: &&Placed| side.buffer.device() == stream.device();
    for work in [Work::Copy, Work::Rectangle, Work::Upload, Work::Fill, Work::WideFill] {
        let has_source = matches!(work, Work::Copy | Work::Rectangle);
        for from in sources.iter().filter(is_local).take(if has_source { usize::MAX } else { 1 }) {
            for to in destinations.iter().filter(is_local) {
                let blocks =
                    is_own_host(to) && work != Work::Fill && (!has_source || is_own_host(from));
                let enqueue = || work.enqueue(&stream, &from.buffer, &to.buffer);
                // A first call may load code, which must not wait for a hold.
                enqueue()?;
                thread::scope(|scope| {
                    let (held, call) = (hold(&stream)?, scope.spawn(enqueue));
                    let what = format!("{work:?} from {} to {} returned", from.name, to.name);
                    if blocks {
                        thread::sleep(MOMENT);
                        assert!(!call.is_finished(), "{what}");
                    } else {
                        eventually(&what, || call.is_finished());
                    }
                    drop(held);
                    Outcome::Ok(call.join().unwrap()?)
                })?;
            }
        }
    }
    Ok(())
}

/// The first graph's bounce buffer is the only memory in the pool, so the second one reuses it.
fn a_bounce_buffer_is_scratch_of_a_shared_pool() -> Outcome {
    let (device, [from, to]) = (Device::new(0)?, foreign_views(LEN)?);
    let (mut first, mut second, pool) = (device.stream()?, device.stream()?, device.graph_pool());
    let shared = || CaptureOptions::new().pool(&pool);
    let (bouncing, ()) = first.capture_with(shared(), |stream| stream.copy(&from, &to))?;
    let (filling, sevens) = second.capture_with(shared(), |stream| stream.upload(&[7_u32; LEN]))?;
    let (bouncing, filling) = (bouncing.instantiate()?, filling.instantiate()?);
    let kept = second.alloc(LEN)?;
    first.upload_into(&values(), &from)?;

    let held = hold(&second)?;
    second.launch_graph(&filling)?;
    second.copy(&sevens, &kept)?;
    held.release_soon();
    first.launch_graph(&bouncing)?;
    assert_refused(second.download(&sevens), CaptureRule::GraphBufferNotValid);
    assert_same(&first.download(&to)?, &values());
    assert_same(&second.download(&kept)?, &[7; LEN]);
    Ok(())
}

fn foreign_code_may_capture_pinned_memory_of_two_devices() -> Outcome {
    let (own, other) = (Device::new(0)?, Device::new(1)?);
    let (first, second) = (own.alloc_pinned::<u32>(1)?, other.alloc_pinned::<u32>(1)?);
    let (_graph, addresses) = own.stream()?.capture(|stream| {
        ext::submit(stream, "foreign", |work| Ok([work.pinned(&first)?, work.pinned(&second)?]))
    })?;
    assert_eq!(addresses.map(|address| address.addr()), [first.address(), second.address()]);
    Ok(())
}

fn between_all_kinds(work: Work, mode: Mode) -> Outcome {
    let devices: Vec<_> = Device::all()?.into_iter().take(2).collect();
    // HIP falls back on device 0 in places, so the last shows more.
    let stream = devices[devices.len() - 1].stream()?;
    let (sources, destinations) = (all_kinds(&stream, &devices)?, all_kinds(&stream, &devices)?);
    let has_source = matches!(work, Work::Copy | Work::Rectangle);
    let is_remote = |side: &Placed| side.buffer.device() != stream.device();
    let mut exec = None;
    for from in sources.iter().take(if has_source { usize::MAX } else { 1 }) {
        for to in destinations.iter().filter(|to| !is_remote(to) || has_source && !is_remote(from))
        {
            eprintln!("from {} to {}", from.name, to.name);
            check(&stream, work, mode, [from, to], &mut exec)?;
        }
    }
    Ok(())
}

/// Those in host memory are views of the stream's device.
fn all_kinds(stream: &Stream, devices: &[Device]) -> Result<Vec<Placed>> {
    let own = stream.device();
    let mut kinds = Vec::new();
    let mut add = |kind, home: &Device, buffer| {
        let name = format!("{kind} memory of device {}", home.ordinal());
        kinds.push(Placed { name, buffer });
    };
    add("fine-grained", own, own.alloc_fine_grained(LEN)?);
    if has_virtual_memory() {
        let mut pages = VirtualBuffer::with_page_size(own, LEN, 1)?;
        pages.resize(LEN)?;
        add("virtual", own, pages.buffer().clone());
    }
    for home in devices {
        if home != own && own.can_access_peer(home)? {
            own.enable_peer_access(home)?;
        }
        add("ordinary", home, home.stream()?.alloc(LEN)?);
        // Before HIP 7, copies and fills refuse a view of host memory.
        if !is_before_hip_7() {
            add("pinned", home, home.alloc_pinned(LEN)?.device_view(own));
            add("registered", home, home.register_host(vec![0; LEN])?.device_view(own));
            add("managed", home, home.alloc_managed(LEN)?.device_view(own));
        }
    }
    Ok(kinds)
}

fn check(
    stream: &Stream,
    work: Work,
    mode: Mode,
    sides: [&Placed; 2],
    exec: &mut Option<GraphExec>,
) -> Result<()> {
    let [from, to] = sides.map(|side| &side.buffer);
    let is_special = match work {
        Work::Rectangle if sides.iter().all(|side| side.name.starts_with("ordinary")) => true,
        Work::Rectangle | Work::Copy if from.device() != stream.device() => true,
        _ => to.device() != stream.device(),
    };
    let values = values();
    let (input, zeros) = (stream.upload(&values)?, stream.upload(&[0; LEN])?);
    let output = stream.duplicate(&zeros)?;
    copy(stream, &zeros, from)?;
    match mode {
        Mode::Eager => {}
        Mode::Updated => {
            let (graph, ()) = stream.clone().capture(|_| work.enqueue(stream, from, to))?;
            match exec {
                Some(exec) => {
                    let update = exec.update(&graph)?;
                    if is_special && backend() == Backend::Amd {
                        assert_eq!(update, GraphUpdate::Rebuilt);
                    }
                }
                None => *exec = Some(graph.instantiate()?),
            }
        }
        Mode::Chained => {
            let (graph, ()) = stream.clone().capture(|_| {
                copy(stream, &input, from)?;
                work.enqueue(stream, from, to)?;
                copy(stream, to, &output)
            })?;
            *exec = Some(graph.instantiate()?);
        }
    }
    // Work that does not wait for its turn then finds the wrong input.
    stream.run_once_on_host(|| thread::sleep(Duration::from_millis(1)))?;
    copy(stream, &zeros, to)?;
    if mode != Mode::Chained {
        copy(stream, &input, from)?;
    }
    match exec {
        Some(exec) => stream.launch_graph(exec)?,
        None => work.enqueue(stream, from, to)?,
    }
    if mode != Mode::Chained {
        copy(stream, to, &output)?;
    }
    let expected = match work {
        Work::Copy | Work::Upload => values,
        Work::Rectangle => {
            [&values[..WIDTH], &values[2 * WIDTH..3 * WIDTH], &[0; 2 * WIDTH]].concat()
        }
        Work::Download => unreachable!("it cannot be captured"),
        Work::Fill => vec![7; LEN],
        Work::WideFill => [7, 8].repeat(LEN / 2),
    };
    assert_same(&stream.download(&output)?, &expected);
    Ok(())
}

fn values() -> Vec<u32> {
    (1..).take(LEN).collect()
}

fn copy(stream: &Stream, from: &Buffer<u32>, to: &Buffer<u32>) -> Result<()> {
    if from.device() == to.device() { stream.copy(from, to) } else { stream.copy_peer(from, to) }
}

impl Work {
    fn enqueue(self, stream: &Stream, from: &Buffer<u32>, to: &Buffer<u32>) -> Result<()> {
        let shape = Copy2d::new(2, WIDTH).source_pitch(2 * WIDTH);
        match self {
            Self::Copy => copy(stream, from, to),
            Self::Rectangle if from.device() == to.device() => stream.copy_2d(from, to, shape),
            Self::Rectangle => stream.copy_2d_peer(from, to, shape),
            Self::Upload => stream.upload_into(&values(), to),
            Self::Download => stream.download(to).map(drop),
            Self::Fill => stream.fill(to, 7),
            Self::WideFill => stream.fill(&to.cast()?, [7_u32, 8]),
        }
    }
}
