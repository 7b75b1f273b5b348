//! Fills and copies, each run at once and from a graph.

use std::fmt::Debug;
use std::fs;
use std::time::Duration;

use rccl::hip::{self, Backend, Copy2d, DType, Pod, Stream};

use super::instantiate;
use crate::harness::{Case, Group, Machine, Need, Outcome};
use crate::support::{assert_fails, assert_same, device, hold};

const PAST_32_BITS: usize = (1 << 32) + 4096;

pub fn groups() -> Vec<Group> {
    let both_ways = |name: &str, test: fn(Way) -> Outcome| {
        [Way::Eager, Way::Captured]
            .map(|way| Case::named(format!("{way:?}::{name}"), move || test(way)))
    };
    vec![
        Group::new("hip::huge")
            .env("NULLGPU_MEMORY_MIB", 16 << 10)
            // Without a GPU, the host has to fault in and copy 8 GiB.
            .deadline(Duration::from_secs(300))
            .case(views_reach_past_32_bits)
            .case(
                Case::new(lengths_pass_32_bits)
                    .needs(Need::That("12 GiB of free memory", has_room)),
            ),
        Group::new("hip::transfers")
            .cases(both_ways("fills_of_every_width", fills_of_every_width))
            .cases(both_ways("copies_in_every_direction", copies_in_every_direction))
            .cases(both_ways("rectangles_in_every_direction", rectangles_in_every_direction))
            .cases(both_ways("zero_lengths_do_nothing", zero_lengths_do_nothing))
            .case(large_slices_go_in_chunks)
            .case(uploads_are_read_before_they_return)
            .case(run_time_types_move_as_bytes)
            .case(bad_copies_are_refused),
    ]
}

#[derive(Clone, Copy, Debug)]
enum Way {
    Eager,
    Captured,
}

impl Way {
    fn run(self, stream: &Stream, work: impl FnOnce() -> hip::Result<()>) -> Outcome {
        match self {
            Self::Eager => work()?,
            Self::Captured => stream.launch_graph(&instantiate(stream, |_| work())?)?,
        }
        Ok(())
    }
}

fn pattern(len: usize) -> Vec<u8> {
    let period: Vec<u8> = (1..=251).collect();
    let mut bytes = period.repeat(len / period.len() + 1);
    bytes.truncate(len);
    bytes
}

fn fills_of_every_width(way: Way) -> Outcome {
    fn check<T: Pod + PartialEq + Debug>(
        way: Way,
        stream: &Stream,
        value: T,
        skew: usize,
    ) -> Outcome {
        for (start, len) in [(0, 1), (0, 64), (1, 1), (1, 2), (3, 37), (5, 10_001)] {
            let bytes = skew + (start + len + 3) * size_of::<T>();
            let mut expected = pattern(bytes);
            let whole = stream.upload(&expected)?;
            let part = whole.slice(skew..)?.cast::<T>()?.slice(start..start + len)?;
            way.run(stream, || stream.fill(&part, value))?;
            let filled = hip::bytemuck::bytes_of(&value).repeat(len);
            expected[skew + start * size_of::<T>()..][..filled.len()].copy_from_slice(&filled);
            assert!(
                stream.download(&whole)? == expected,
                "{len} of {value:?} at {start}, skew {skew}"
            );
        }
        Ok(())
    }
    let stream = device()?.stream()?;
    check(way, &stream, 0xfe_u8, 0)?;
    check(way, &stream, 0xfedc_u16, 0)?;
    check(way, &stream, 0xfedc_ba98_u32, 0)?;
    check(way, &stream, 0xfedc_fedc_u32, 0)?;
    check(way, &stream, 0_u32, 0)?;
    check(way, &stream, -1.5_f64, 0)?;
    check(way, &stream, 0x8765_4321_8765_4321_u64, 0)?;
    check(way, &stream, [1_u8, 2, 3], 0)?;
    check(way, &stream, [1_u8, 2, 3, 4], 1)?;
    check(way, &stream, [1_u32, 2, 3, 4], 0)
}

fn copies_in_every_direction(way: Way) -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    for (start, len) in [(0, 1), (0, 4096), (1, 3), (7, 100_001)] {
        let (range, size) = (start..start + len, start + len + 5);
        let (input, output) = (device.alloc_pinned::<u8>(size)?, device.alloc_pinned::<u8>(size)?);
        input.write()?.copy_from_slice(&pattern(size));
        let (first, second) = (stream.alloc::<u8>(len + 2)?.slice(2..)?, stream.alloc::<u8>(len)?);
        way.run(&stream, || {
            stream.copy(&input.slice(range.clone())?, &first)?;
            stream.copy(&first, &second)?;
            stream.copy(&second, &output.slice(range.clone())?)
        })?;
        let expected = [&vec![0; start], &pattern(size)[range], &[0; 5]].concat();
        assert_same(&output.read()?, &expected);
    }
    Ok(())
}

fn rectangles_in_every_direction(way: Way) -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    // The last row ends where the buffer does, short of a whole pitch.
    let extent = |rows: usize, width: usize, pitch: usize| (rows - 1) * pitch + width;
    let shapes =
        [(3, 2, 5, 4), (4, 3, 3, 7), (4, 3, 8, 3), (1, 5, 9, 6), (5, 4, 4, 4), (70, 129, 131, 257)];
    for (rows, width, from_pitch, to_pitch) in shapes {
        let shape = Copy2d::new(rows, width).source_pitch(from_pitch).destination_pitch(to_pitch);
        let values: Vec<u16> = (1..).take(1 + extent(rows, width, from_pitch)).collect();
        let mut expected = vec![0; 3 + extent(rows, width, to_pitch)];
        for row in 0..rows {
            expected[3 + row * to_pitch..][..width]
                .copy_from_slice(&values[1 + row * from_pitch..][..width]);
        }
        let (source, pinned_source) = (stream.upload(&values)?, device.alloc_pinned(values.len())?);
        pinned_source.write()?.copy_from_slice(&values);
        let targets = [stream.alloc_zeroed(expected.len())?, stream.alloc_zeroed(expected.len())?];
        let pinned_target = device.alloc_pinned(expected.len())?;
        way.run(&stream, || {
            stream.copy_2d(&source.slice(1..)?, &targets[0].slice(3..)?, shape)?;
            stream.copy_2d(&pinned_source.slice(1..)?, &targets[1].slice(3..)?, shape)?;
            stream.copy_2d(&source.slice(1..)?, &pinned_target.slice(3..)?, shape)
        })?;
        println!("{shape:?}");
        assert_same(&stream.download(&targets[0])?, &expected);
        assert_same(&stream.download(&targets[1])?, &expected);
        assert_same(&pinned_target.read()?, &expected);
    }
    Ok(())
}

fn zero_lengths_do_nothing(way: Way) -> Outcome {
    let (device, stream) = (device()?, device()?.stream()?);
    let (whole, pinned) = (stream.upload(&[1_u64, 2])?, device.alloc_pinned::<u64>(0)?);
    let (view, empty) = (whole.slice(2..)?, stream.alloc::<u64>(0)?);
    way.run(&stream, || {
        assert!(stream.upload::<u64>(&[])?.is_empty() && stream.alloc_zeroed::<u64>(0)?.is_empty());
        stream.upload_into(&[], &view)?;
        stream.fill(&view, 0x0102_0304_0506_0708)?;
        stream.zero(&empty)?;
        stream.copy(&empty, &view)?;
        stream.copy(&pinned, &empty)?;
        stream.copy(&view, &pinned)?;
        stream.copy_2d(&whole, &whole, Copy2d::new(0, 1))?;
        stream.copy_2d(&whole, &empty, Copy2d::new(9, 0).source_pitch(usize::MAX))
    })?;
    assert_eq!((stream.download(&empty)?, stream.download(&whole)?), (vec![], vec![1, 2]));
    assert!(pinned.read()?.is_empty() && empty.chunks(1)?.is_empty());
    Ok(())
}

fn large_slices_go_in_chunks() -> Outcome {
    let stream = device()?.stream()?;
    // Around one staging chunk, and past all the staging memory, which takes several threads.
    for len in [(2 << 20) - 1, 2 << 20, (2 << 20) + 1, (7 << 20) + 3, (70 << 20) + 5] {
        let data = pattern(len);
        let buffer = stream.upload(&data)?;
        assert!(stream.download(&buffer)? == data, "{len} bytes");
        // A round trip would hide the same wrong offset in both directions.
        assert_eq!(stream.download(&buffer.slice(len - 9..)?)?, data[len - 9..]);
        let mut shifted = vec![0; len - 1];
        stream.download_into(&buffer.slice(1..)?, &mut shifted)?;
        assert!(shifted == data[1..], "{len} bytes, shifted");
    }
    Ok(())
}

fn uploads_are_read_before_they_return() -> Outcome {
    let stream = device()?.stream()?;
    let held = hold(&stream)?;
    let mut data = vec![0_u32; 50_000];
    let mut buffers = Vec::new();
    for value in 0..40 {
        data.fill(value);
        buffers.push(stream.upload(&data)?);
    }
    // This one is too large to stage at once, so it must wait its turn.
    held.release_soon();
    let large = pattern(40 << 20);
    assert!(stream.download(&stream.upload(&large)?)? == large);
    for (value, buffer) in (0..).zip(&buffers) {
        assert!(stream.download(buffer)? == vec![value; data.len()], "upload {value}");
    }
    Ok(())
}

fn run_time_types_move_as_bytes() -> Outcome {
    let stream = device()?.stream()?;
    for &dtype in DType::ALL {
        let (from, bytes) = (stream.alloc_dyn(dtype, 5)?, pattern(5 * dtype.size()));
        let to = stream.alloc_like(&from, 2)?;
        stream.upload_into(&bytes, &from)?;
        stream.copy(&from.slice(3..)?, &to)?;
        assert_eq!((to.dtype(), &stream.download(&to)?[..]), (dtype, &bytes[3 * dtype.size()..]));
    }
    let (floats, integers) = (stream.alloc_dyn(DType::F32, 2)?, stream.alloc_dyn(DType::I32, 2)?);
    assert_fails!(stream.copy(&floats, &integers), InvalidArgument, "f32", "i32");
    assert_fails!(stream.upload_into(&[0; 2], &floats), InvalidArgument, "2 bytes", "8");
    Ok(())
}

fn bad_copies_are_refused() -> Outcome {
    let stream = device()?.stream()?;
    let (four, three) = (stream.upload(&[1_u32, 2, 3, 4])?, stream.upload(&[5_u32, 6, 7])?);
    let pinned = || stream.device().alloc_pinned::<u32>(3);
    assert_fails!(stream.copy(&four, &three), InvalidArgument, "has 4 elements", "destination 3");
    assert_fails!(stream.copy(&four.slice(..3)?, &four.slice(1..)?), InvalidArgument, "overlap");
    assert_fails!(stream.copy(&pinned()?, &pinned()?), InvalidArgument, "host memory");
    assert_fails!(stream.upload_into(&[0; 5], &four), InvalidArgument, "5 elements");
    assert_fails!(stream.download_into(&four, &mut [0; 3]), InvalidArgument, "3 elements");
    let rectangle = |shape| stream.copy_2d(&four, &three, shape);
    assert_fails!(rectangle(Copy2d::new(2, 2)), InvalidArgument, "need 4", "destination has 3");
    assert_fails!(
        rectangle(Copy2d::new(1, 2).source_pitch(1)),
        InvalidArgument,
        "less than the width"
    );
    assert_fails!(
        rectangle(Copy2d::new(3, 1).source_pitch(usize::MAX / 2 + 1)),
        InvalidArgument,
        "source has 4"
    );
    assert_eq!(
        (stream.download(&four)?, stream.download(&three)?),
        (vec![1, 2, 3, 4], vec![5, 6, 7])
    );
    Ok(())
}

fn views_reach_past_32_bits() -> Outcome {
    let stream = device()?.stream()?;
    let huge = stream.alloc::<u8>(PAST_32_BITS)?;
    let (low, high) = (huge.slice(..4)?, huge.slice(1 << 32..)?.slice(..4)?);
    stream.upload_into(&[1, 2, 3, 4], &low)?;
    stream.fill(&high, 9)?;
    assert_eq!((stream.download(&low)?, stream.download(&high)?), (vec![1, 2, 3, 4], vec![9; 4]));
    // No driver takes this pitch.
    let (gathered, far_apart) = (stream.alloc::<u8>(4)?, Copy2d::new(2, 2).source_pitch(1 << 32));
    stream.copy_2d(&huge, &gathered, far_apart)?;
    assert_eq!(stream.download(&gathered)?, [1, 2, 9, 9]);
    Ok(())
}

/// Without a GPU, the memory that is written comes from the host.
fn has_room(machine: &Machine) -> bool {
    const NEEDED: usize = 12 << 30;
    let number = |path, prefix| -> Option<usize> {
        let text = fs::read_to_string(path).ok()?;
        text.lines()
            .find_map(|line| line.strip_prefix(prefix))?
            .split_whitespace()
            .next()?
            .parse()
            .ok()
    };
    if machine.backend() != Backend::Emulator && !machine.has_stand_in_devices() {
        let properties = hip::Device::new(0).and_then(|device| device.properties());
        return properties.is_ok_and(|properties| properties.total_memory >= NEEDED);
    }
    number("/proc/meminfo", "MemAvailable:").is_some_and(|kibibytes| kibibytes << 10 >= NEEDED)
        && number("/sys/fs/cgroup/memory.max", "").is_none_or(|limit| limit >= NEEDED)
}

fn lengths_pass_32_bits() -> Outcome {
    let stream = device()?.stream()?;
    let (from, to) = (stream.alloc::<u8>(PAST_32_BITS)?, stream.alloc::<u8>(PAST_32_BITS)?);
    for (way, value) in [(Way::Eager, 1), (Way::Captured, 2)] {
        way.run(&stream, || stream.fill(&from, value).and(stream.copy(&from, &to)))?;
        for index in [0, 4096, 1 << 31, (1 << 32) - 1, 1 << 32, PAST_32_BITS - 1] {
            assert_eq!(
                stream.download(&to.slice(index..=index)?)?,
                [value],
                "{way:?}, byte {index}"
            );
        }
    }
    Ok(())
}
