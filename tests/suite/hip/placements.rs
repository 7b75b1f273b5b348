//! Copies and fills between all kinds of memory, whichever device each was allocated on.

use std::thread;
use std::time::Duration;

use rccl::hip::{Buffer, Copy2d, Device, Result, State, Stream, VirtualBuffer};

use super::{has_virtual_memory, is_before_hip_7};
use crate::harness::{Case, Group, Outcome};
use crate::support::assert_same;

/// A quarter of a buffer. Each row then crosses the edge of a small page.
const WIDTH: usize = 5000;
const LEN: usize = 4 * WIDTH;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Work {
    Copy,
    Rectangle,
    Fill,
}

pub fn groups() -> Vec<Group> {
    let cases = [Work::Copy, Work::Rectangle, Work::Fill].into_iter().flat_map(|work| {
        [("eager", false), ("captured", true)].map(|(mode, is_captured)| {
            let name = format!("{mode}_{work:?}").to_lowercase();
            Case::named(name, move || between_all_kinds(work, is_captured))
        })
    });
    vec![Group::new("hip::placements").cases(cases)]
}

fn between_all_kinds(work: Work, is_captured: bool) -> Outcome {
    let devices: Vec<_> = Device::all()?.into_iter().take(2).collect();
    // HIP falls back on device 0 in places, so the last shows more.
    let stream = devices[devices.len() - 1].stream()?;
    let (sources, destinations) = (all_kinds(&stream, &devices)?, all_kinds(&stream, &devices)?);
    for (from, source) in sources.iter().take(if work == Work::Fill { 1 } else { usize::MAX }) {
        for (to, destination) in &destinations {
            let is_remote = |buffer: &Buffer<u32>| buffer.device() != stream.device();
            if !is_remote(destination) || !is_remote(source) && work != Work::Fill {
                eprintln!("from {from} to {to}");
                check(&stream, work, source, destination, is_captured)?;
            }
        }
    }
    Ok(())
}

/// Named buffers. Those in host memory are views of the stream's device.
fn all_kinds(stream: &Stream, devices: &[Device]) -> Outcome<Vec<(String, Buffer<u32>)>> {
    let own = stream.device();
    let mut kinds = vec![("fine-grained".to_owned(), own.alloc_fine_grained(LEN)?)];
    if has_virtual_memory() {
        let mut pages = VirtualBuffer::with_page_size(own, LEN, 1)?;
        pages.resize(LEN)?;
        kinds.push(("virtual".to_owned(), pages.buffer().clone()));
    }
    for owner in devices {
        if owner != own && own.can_access_peer(owner)? {
            own.enable_peer_access(owner)?;
        }
        let owned = [
            ("memory", owner.stream()?.alloc(LEN)?),
            ("pinned memory", owner.alloc_pinned(LEN)?.device_view(own)),
            ("registered memory", owner.register_host(vec![0; LEN])?.device_view(own)),
            ("managed memory", owner.alloc_managed(LEN)?.device_view(own)),
        ];
        let ordinal = owner.ordinal();
        let named = owned.map(|(kind, buffer)| (format!("{kind} of device {ordinal}"), buffer));
        // Before HIP 7, copies and fills refuse a view of host memory.
        kinds.extend(named.into_iter().take(if is_before_hip_7() { 1 } else { usize::MAX }));
    }
    Ok(kinds)
}

fn check(
    stream: &Stream,
    work: Work,
    source: &Buffer<u32>,
    destination: &Buffer<u32>,
    is_captured: bool,
) -> Outcome {
    let values: Vec<_> = (1..).take(LEN).collect();
    let (input, zeros) = (stream.upload(&values)?, stream.upload(&[0; LEN])?);
    copy(stream, &zeros, source)?;
    let mut exec = None;
    if is_captured {
        let (graph, ()) =
            stream.clone().capture(|stream| work.enqueue(stream, source, destination))?;
        exec.insert(graph.instantiate()?).update(&graph)?;
    }
    // Work that does not wait for its turn then finds the wrong input.
    stream.run_once_on_host(|| thread::sleep(Duration::from_millis(1)))?;
    copy(stream, &zeros, destination)?;
    copy(stream, &input, source)?;
    match &exec {
        Some(exec) => stream.launch_graph(exec)?,
        None => work.enqueue(stream, source, destination)?,
    }
    copy(stream, destination, &input)?;
    let expected = match work {
        Work::Copy => values,
        Work::Rectangle => {
            [&values[..WIDTH], &values[2 * WIDTH..3 * WIDTH], &[0; 2 * WIDTH]].concat()
        }
        Work::Fill => vec![7; LEN],
    };
    assert_same(&stream.download(&input)?, &expected);
    Ok(())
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
            Self::Fill => stream.fill(to, 7),
        }
    }
}
