//! The README's verdict is what a job prints.

use std::time::Duration;

use rccl::ReduceOp::Sum;
use rccl::hip::{Backend, Device, Runtime};
use rccl::{Communicator, Group, Result};

/// The words of a line, with a blank for each source line, host, process id and age.
fn fixed_words(line: &str) -> Vec<&str> {
    let words = Vec::from_iter(line.split(' '));
    let varies = |index: usize| {
        let rest = &words[index..];
        rest[0].contains(".rs:")
            || matches!(rest, [_, "pid", ..] | [_, "s", "ago"])
            || words[..index].ends_with(&["pid"])
    };
    (0..words.len()).map(|index| if varies(index) { "_" } else { words[index] }).collect()
}

#[test]
fn the_readme_quotes_a_real_verdict() -> Result<()> {
    Runtime::builder().backend(Backend::Emulator).init()?;
    let comms = Communicator::init_all(&Device::all()?[..2])?;
    let streams = [comms[0].device().stream()?, comms[1].device().stream()?];
    let buffers = [streams[0].upload(&[1.0_f32; 4])?, streams[1].upload(&[2.0_f32; 4])?];
    for _ in 0..2 {
        let mut group = Group::new();
        for rank in 0..2 {
            group.all_reduce_in_place(&comms[rank], &streams[rank], &buffers[rank], Sum)?;
        }
        group.launch()?;
        streams.iter().try_for_each(|stream| stream.synchronize())?;
    }
    comms[0].set_timeout(Duration::from_secs(2))?;
    comms[0].all_reduce_in_place(&streams[0], &buffers[0], Sum)?;
    // This is how `main` prints the error that it returns.
    let printed = format!("Error: {:?}", streams[0].download(&buffers[0]).unwrap_err());

    let mut blocks = include_str!("../README.md").split("```text\n");
    let block = blocks.find(|block| block.starts_with("Error: ")).unwrap();
    let quoted = Vec::from_iter(block.split_once("```").unwrap().0.lines().map(fixed_words));
    assert_eq!(quoted, Vec::from_iter(printed.lines().take(2).map(fixed_words)), "{printed}");
    Ok(())
}
