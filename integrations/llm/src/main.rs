//! Tensor-parallel inference of a Llama-architecture model, on AMD, NVIDIA or the emulator.

mod checkpoint;
mod config;
mod gemm;
mod generate;
mod hub;
mod kernels;
mod model;
mod shard;
mod twins;

use std::fs::File;
use std::io::{self, Write};
use std::num::NonZero;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::OnceLock;
use std::thread;

use anyhow::{Context, Error, Result, anyhow, ensure};
use clap::Parser;
use rccl::hip::{Device, Runtime};
use rccl::{Communicator, Job};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use tokenizers::{DecodeOptions, EncodeOptions, Tokenizer};

use crate::checkpoint::Checkpoint;
use crate::config::Config;
use crate::hub::Source;
use crate::model::Model;
use crate::shard::Shard;

/// An `f32` holds no later position exactly.
const MOST_POSITIONS: usize = 1 << 24;

/// Continues a prompt greedily. The text goes to standard output, and all else to standard error.
#[derive(Parser)]
struct Arguments {
    /// The text to continue
    #[arg(long, allow_hyphen_values = true)]
    prompt: String,
    /// A folder, or OWNER/NAME on the Hugging Face hub
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: PathBuf,
    /// How many devices share the model [default: 1, or the launcher's ranks]
    #[arg(long)]
    ranks: Option<NonZero<usize>>,
    /// The most tokens to generate
    #[arg(long, default_value = "32")]
    tokens: NonZero<usize>,
    /// Also writes the tokens, and each step's logits, to this safetensors file
    #[arg(long, value_name = "FILE")]
    logits: Option<PathBuf>,
}

/// What all ranks of this process share.
struct Task {
    arguments: Arguments,
    config: Config,
    checkpoint: Checkpoint,
    tokenizer: Tokenizer,
    prompt: Vec<u32>,
    output: File,
}

fn main() -> ExitCode {
    let outcome = run(Arguments::parse());
    outcome.inspect_err(|error| eprintln!("error: {error:#}")).map_or(1, |()| 0).into()
}

fn run(arguments: Arguments) -> Result<()> {
    // The GPU libraries print their notices to standard output.
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(io::stderr())?;

    let job_size = Job::detect()?.map(|job| job.size());
    let ranks = arguments.ranks.map(NonZero::get).or(job_size).unwrap_or(1);
    if let Some(size) = job_size {
        ensure!(size == ranks, "--ranks is {ranks}, but the launcher has started {size}");
    }
    let task = Task::prepare(arguments, ranks, output)?;
    eprintln!("back end: {}", Runtime::builder().fall_back_to_emulator().init()?);
    twins::register();
    if job_size.is_some() {
        return task.run(Communicator::from_env()?);
    }
    let devices = Device::all()?;
    let devices = devices.get(..ranks).with_context(|| {
        format!("{ranks} ranks need a device each, and there are {}", devices.len())
    })?;
    let comms = Communicator::init_all(devices)?;
    // The other ranks' errors only follow from the first.
    let first_error = OnceLock::new();
    thread::scope(|scope| {
        for comm in comms {
            let (task, first_error) = (&task, &first_error);
            scope.spawn(move || {
                task.run(comm.clone()).map_err(|error| drop(first_error.set(error)))
            });
        }
    });
    first_error.into_inner().map_or(Ok(()), Err)
}

impl Task {
    /// The cheap checks come before the download of the weights.
    fn prepare(arguments: Arguments, ranks: usize, output: File) -> Result<Self> {
        let source = Source::find(&arguments.model)?;
        let config = Config::read(&source)?;
        Shard::new(&config, 0, ranks)?;
        let path = source.file("tokenizer.json")?;
        let tokenizer = (tokenizers::from_file(&path).map_err(Error::from_boxed))
            .with_context(|| format!("cannot read {}", path.display()))?;
        let encoded = tokenizer.encode(&*arguments.prompt, &EncodeOptions::default()).wait();
        let prompt = encoded.map_err(Error::from_boxed)?[0].ids().to_vec();
        ensure!(!prompt.is_empty(), "the prompt has no tokens");
        let (given, wanted, most) =
            (prompt.len(), arguments.tokens, config.max_position_embeddings.min(MOST_POSITIONS));
        ensure!(
            given.saturating_add(wanted.get()) <= most,
            "the prompt's {given} tokens and {wanted} new ones exceed the model's limit of {most}"
        );
        let checkpoint = Checkpoint::open(&source)?;
        Ok(Self { arguments, config, checkpoint, tokenizer, prompt, output })
    }

    fn run(&self, comm: Communicator) -> Result<()> {
        let (is_first, wanted) = (comm.rank() == 0, self.arguments.tokens.get());
        if is_first {
            eprintln!("loading {} layers on {} ranks", self.config.num_hidden_layers, comm.size());
        }
        let model = Model::load(comm, &self.config, &self.checkpoint, self.prompt.len() + wanted)?;
        let mut text = self.tokenizer.decode_stream(self.prompt.clone(), DecodeOptions::default());
        let (mut tokens, mut all_logits) = (self.prompt.clone(), Vec::new());
        let timing = generate::greedily(&model, &self.prompt, wanted, |token, logits| {
            if is_first {
                let piece = text.step(&[token]).map_err(Error::from_boxed)?.unwrap_or_default();
                (&self.output).write_all(piece.as_bytes()).context("cannot print the text")?;
                tokens.push(token);
                all_logits.extend(self.arguments.logits.iter().flat_map(|_| logits));
            }
            Ok(())
        })?;
        if is_first {
            writeln!(&self.output).context("cannot print the text")?;
            eprintln!("{timing}");
            if let Some(path) = &self.arguments.logits {
                write_logits(path, &tokens, &all_logits, self.config.vocab_size)?;
            }
        }
        Ok(())
    }
}

fn write_logits(path: &Path, tokens: &[u32], logits: &[f32], vocabulary: usize) -> Result<()> {
    let shape = vec![logits.len() / vocabulary, vocabulary];
    let tensors = [
        ("tokens", TensorView::new(Dtype::U32, vec![tokens.len()], bytemuck::cast_slice(tokens))?),
        ("logits", TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(logits))?),
    ];
    let metadata = [("format_version".to_owned(), "1".to_owned())].into();
    safetensors::serialize_to_file(tensors, Some(metadata), path)
        .map_err(|cause| anyhow!("cannot write {}: {cause}", path.display()))
}
