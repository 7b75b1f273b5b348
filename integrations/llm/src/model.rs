//! One rank's shard of a model, and its forward pass.
//!
//! Each block splits its first product by rows of the weights, and its second by columns. So one
//! all-reduce ends the block. The pass knows nothing of graphs: a capture records it as it is.

use std::ops::Range;

use anyhow::{Result, ensure};
use rccl::hip::{Buffer, Stream};
use rccl::{Communicator, ReduceOp};

use crate::checkpoint::{Checkpoint, Matrix};
use crate::config::Config;
use crate::gemm::Gemm;
use crate::kernels::{Attention, Kernels};
use crate::shard::Shard;

/// The most tokens that one pass takes.
pub(crate) const MOST_ROWS: usize = 128;

pub(crate) struct Model<'a> {
    pub(crate) config: &'a Config,
    pub(crate) stream: Stream,
    comm: Communicator,
    gemm: Gemm,
    kernels: Kernels,
    shape: Attention,
    embeddings: Matrix<'a>,
    layers: Vec<Layer>,
    final_norm: Buffer<f32>,
    head: Buffer<f32>,
    /// The cosine and sine for each position, and each pair of a head's elements.
    angles: Buffer<f32>,
    /// The inputs of a pass are on the device, so that one graph serves every step.
    hidden: Buffer<f32>,
    start: Buffer<u32>,
}

struct Layer {
    attention_norm: Buffer<f32>,
    qkv: Buffer<f32>,
    attention_out: Buffer<f32>,
    cache: Buffer<f32>,
    mlp_norm: Buffer<f32>,
    gate_and_up: Buffer<f32>,
    down: Buffer<f32>,
}

impl<'a> Model<'a> {
    /// `capacity` is the most tokens that it will see in all.
    pub(crate) fn load(
        comm: Communicator,
        config: &'a Config,
        checkpoint: &'a Checkpoint,
        capacity: usize,
    ) -> Result<Self> {
        let (shard, stream) =
            (Shard::new(config, comm.rank(), comm.size())?, comm.device().stream()?);
        let (width, vocabulary) = (config.hidden_size, config.vocab_size);
        let shape = Attention {
            heads: shard.heads.len().try_into()?,
            kv_heads: shard.kv_heads.len().try_into()?,
            head_dim: config.head_dim().try_into()?,
            capacity: capacity.try_into()?,
        };
        let layers = (0..config.num_hidden_layers).map(|index| {
            let matrix = |name: &str, shape: &[usize]| {
                checkpoint.matrix(&format!("model.layers.{index}.{name}.weight"), shape)
            };
            Layer::load(&stream, config, &shard, shape, matrix)
        });
        let layers = layers.collect::<Result<_>>()?;

        const EMBEDDINGS: &str = "model.embed_tokens.weight";
        let head = if config.tie_word_embeddings { EMBEDDINGS } else { "lm_head.weight" };
        let known_tokens = shard.tokens.start..shard.tokens.end.min(vocabulary);
        let mut head = checkpoint.matrix(head, &[vocabulary, width])?.rows(known_tokens);
        head.resize(shard.tokens.len() * width, 0.0);
        let frequencies = config.frequencies()?;
        let angles = (0..capacity).flat_map(|at| frequencies.iter().map(move |it| at as f32 * it));
        Ok(Self {
            gemm: Gemm::new(&stream)?,
            kernels: Kernels::load(&stream)?,
            embeddings: checkpoint.matrix(EMBEDDINGS, &[vocabulary, width])?,
            final_norm: stream
                .upload(&checkpoint.matrix("model.norm.weight", &[width])?.rows(0..1))?,
            head: stream.upload(&head)?,
            angles: stream.upload(&Vec::from_iter(angles.flat_map(|it| [it.cos(), it.sin()])))?,
            hidden: stream.alloc(MOST_ROWS * width)?,
            start: stream.alloc_zeroed(1)?,
            config,
            stream,
            comm,
            shape,
            layers,
        })
    }

    /// Sets the input of the next pass: these tokens, of which the first is at position `start`.
    pub(crate) fn feed(&self, tokens: &[u32], start: usize) -> Result<()> {
        ensure!(start + tokens.len() <= self.shape.capacity as usize, "the cache is full");
        let mut rows = Vec::new();
        for token in tokens.iter().map(|&token| token as usize) {
            let known = self.config.vocab_size;
            ensure!(token < known, "the tokenizer gave token {token}, but the model has {known}");
            rows.extend(self.embeddings.rows(token..token + 1));
        }
        self.stream.upload_into(&rows, &self.hidden.slice(..rows.len())?)?;
        Ok(self.stream.fill(&self.start, start as u32)?)
    }

    /// Enqueues a pass, and returns the logits that follow its last token.
    ///
    /// # Safety
    /// Whenever the pass runs, the last call of [`feed`](Self::feed) has given it at least `rows` tokens.
    pub(crate) unsafe fn forward(&self, rows: usize) -> Result<Buffer<f32>> {
        let Self { kernels, config, .. } = self;
        let (width, epsilon) = (config.hidden_size, config.rms_norm_eps);
        let x = self.hidden.slice(..rows * width)?;
        for layer in &self.layers {
            let qkv =
                self.project(&kernels.rms_norm(&x, &layer.attention_norm, epsilon)?, &layer.qkv)?;
            // SAFETY: both were made for this shape, and `feed` has checked the position.
            let attended = unsafe {
                kernels.attention(self.shape, &qkv, &layer.cache, &self.angles, &self.start)
            }?;
            self.add_product(&x, &attended, &layer.attention_out)?;
            let normed = kernels.rms_norm(&x, &layer.mlp_norm, epsilon)?;
            let gated = kernels
                .swiglu(&self.project(&normed, &layer.gate_and_up)?, layer.down.len() / width)?;
            self.add_product(&x, &gated, &layer.down)?;
        }
        let last = kernels.rms_norm(&x.slice((rows - 1) * width..)?, &self.final_norm, epsilon)?;
        let own = self.project(&last, &self.head)?;
        let logits = self.stream.alloc(own.len() * self.comm.size())?;
        self.comm.all_gather(&self.stream, &own, &logits)?;
        Ok(logits.slice(..config.vocab_size)?)
    }

    fn project(&self, x: &Buffer<f32>, weights: &Buffer<f32>) -> Result<Buffer<f32>> {
        let width = self.config.hidden_size;
        let out = self.stream.alloc(x.len() / width * (weights.len() / width))?;
        self.gemm.linear(&out, x, weights, width, 0.0).map(|()| out)
    }

    /// Adds every rank's product to `x`. Only the first rank keeps what `x` had, so it counts once.
    fn add_product(
        &self,
        x: &Buffer<f32>,
        input: &Buffer<f32>,
        weights: &Buffer<f32>,
    ) -> Result<()> {
        let kept = if self.comm.rank() == 0 { 1.0 } else { 0.0 };
        self.gemm.linear(x, input, weights, weights.len() / self.config.hidden_size, kept)?;
        Ok(self.comm.all_reduce_in_place(&self.stream, x, ReduceOp::Sum)?)
    }
}

impl Layer {
    fn load<'a>(
        stream: &Stream,
        config: &Config,
        shard: &Shard,
        shape: Attention,
        matrix: impl Fn(&str, &[usize]) -> Result<Matrix<'a>>,
    ) -> Result<Self> {
        let (width, inner, dim) = (config.hidden_size, config.intermediate_size, config.head_dim());
        let elements = |heads: &Range<usize>| heads.start * dim..heads.end * dim;
        let (queries, keys) = (config.num_attention_heads * dim, config.kv_heads() * dim);
        let norm = |name| anyhow::Ok(stream.upload(&matrix(name, &[width])?.rows(0..1))?);
        let rows = |name, all, own| anyhow::Ok(matrix(name, &[all, width])?.rows(own));
        let columns = |name, all, own| {
            anyhow::Ok(stream.upload(&matrix(name, &[width, all])?.block(0..width, own))?)
        };
        let qkv = [
            rows("self_attn.q_proj", queries, elements(&shard.heads))?,
            rows("self_attn.k_proj", keys, elements(&shard.kv_heads))?,
            rows("self_attn.v_proj", keys, elements(&shard.kv_heads))?,
        ];
        let gate_and_up = [
            rows("mlp.gate_proj", inner, shard.intermediate.clone())?,
            rows("mlp.up_proj", inner, shard.intermediate.clone())?,
        ];
        Ok(Self {
            attention_norm: norm("input_layernorm")?,
            qkv: stream.upload(&qkv.concat())?,
            attention_out: columns("self_attn.o_proj", queries, elements(&shard.heads))?,
            cache: stream.alloc(shape.cache_len())?,
            mlp_norm: norm("post_attention_layernorm")?,
            gate_and_up: stream.upload(&gate_and_up.concat())?,
            down: columns("mlp.down_proj", inner, shard.intermediate.clone())?,
        })
    }
}
