//! Copies and fills between all kinds of memory, whichever device each was allocated on.

use std::thread;
use std::time::Duration;

use rccl::hip::{
    Backend, Buffer, Copy2d, Device, GraphExec, GraphUpdate, Result, State, Stream, VirtualBuffer,
    ext,
};

use super::{has_virtual_memory, is_before_hip_7};
use crate::harness::{Case, Group, Need, Outcome};
use crate::support::{assert_fails, assert_same, backend};

/// A quarter of a buffer. Each row then crosses the edge of a small page.
const WIDTH: usize = 5000;
const LEN: usize = 4 * WIDTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Work {
    Copy,
    Rectangle,
    Upload,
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
    /// If it is host memory, the device that allocated it.
    host_home: Option<usize>,
}

pub fn groups() -> Vec<Group> {
    let works = [Work::Copy, Work::Rectangle, Work::Upload, Work::Fill, Work::WideFill];
    let cases = works.into_iter().flat_map(|work| {
        [Mode::Eager, Mode::Updated, Mode::Chained].map(|mode| {
            let name = format!("{mode:?}_{work:?}").to_lowercase();
            Case::named(name, move || between_all_kinds(work, mode))
        })
    });
    vec![Group::new("hip::placements").cases(cases).case(
        Case::new(foreign_code_may_capture_pinned_memory_of_two_devices).needs(Need::Devices(2)),
    )]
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
            let outcome = check(&stream, work, mode, [from, to], &mut exec);
            // The data of an upload or a wide fill is kept in pinned memory of the stream's device.
            let is_staged = matches!(work, Work::Upload | Work::WideFill);
            let from_home =
                if is_staged { Some(stream.device().ordinal()) } else { from.host_home };
            let is_mixed = from_home.zip(to.host_home).is_some_and(|(from, to)| from != to);
            if is_mixed && mode != Mode::Eager && backend() == Backend::Amd {
                assert_fails!(outcome, Unsupported, "host memory of devices");
            } else {
                outcome?;
            }
        }
    }
    Ok(())
}

/// Those in host memory are views of the stream's device.
fn all_kinds(stream: &Stream, devices: &[Device]) -> Result<Vec<Placed>> {
    let own = stream.device();
    let mut kinds = Vec::new();
    let mut add = |kind, home: &Device, buffer, is_host: bool| {
        let name = format!("{kind} memory of device {}", home.ordinal());
        kinds.push(Placed { name, buffer, host_home: is_host.then_some(home.ordinal()) });
    };
    add("fine-grained", own, own.alloc_fine_grained(LEN)?, false);
    if has_virtual_memory() {
        let mut pages = VirtualBuffer::with_page_size(own, LEN, 1)?;
        pages.resize(LEN)?;
        add("virtual", own, pages.buffer().clone(), false);
    }
    for home in devices {
        if home != own && own.can_access_peer(home)? {
            own.enable_peer_access(home)?;
        }
        add("ordinary", home, home.stream()?.alloc(LEN)?, false);
        // Before HIP 7, copies and fills refuse a view of host memory.
        if !is_before_hip_7() {
            add("pinned", home, home.alloc_pinned(LEN)?.device_view(own), true);
            add("registered", home, home.register_host(vec![0; LEN])?.device_view(own), true);
            add("managed", home, home.alloc_managed(LEN)?.device_view(own), true);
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
            let (graph, ()) = stream.clone().capture(|stream| work.enqueue(stream, from, to))?;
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
            let (graph, ()) = stream.clone().capture(|stream| {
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
        Work::Fill => vec![7; LEN],
        Work::WideFill => [7, 8].repeat(LEN / 2),
    };
    assert_same(&stream.download(&output)?, &expected);
    Ok(())
}

fn values() -> Vec<u32> {
    (1..).take(LEN).collect()
}

fn copy<S: State>(stream: &Stream<S>, from: &Buffer<u32>, to: &Buffer<u32>) -> Result<()> {
    if from.device() == to.device() { stream.copy(from, to) } else { stream.copy_peer(from, to) }
}

impl Work {
    fn enqueue<S: State>(
        self,
        stream: &Stream<S>,
        from: &Buffer<u32>,
        to: &Buffer<u32>,
    ) -> Result<()> {
        let shape = Copy2d::new(2, WIDTH).source_pitch(2 * WIDTH);
        match self {
            Self::Copy => copy(stream, from, to),
            Self::Rectangle if from.device() == to.device() => stream.copy_2d(from, to, shape),
            Self::Rectangle => stream.copy_2d_peer(from, to, shape),
            Self::Upload => stream.upload_into(&values(), to),
            Self::Fill => stream.fill(to, 7),
            Self::WideFill => stream.fill(&to.cast()?, [7_u32, 8]),
        }
    }
}
