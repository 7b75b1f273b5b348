//! A model's `config.json`.

use std::f32::consts::TAU;
use std::num::NonZero;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use crate::hub::{Source, read_json};

/// No size may be larger, so that products of a few of them cannot overflow.
const LARGEST_SIZE: usize = 1 << 20;

#[derive(Deserialize)]
pub(crate) struct Config {
    pub(crate) hidden_size: usize,
    pub(crate) intermediate_size: usize,
    pub(crate) num_hidden_layers: usize,
    pub(crate) num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    pub(crate) vocab_size: usize,
    pub(crate) max_position_embeddings: usize,
    pub(crate) rms_norm_eps: f32,
    #[serde(default)]
    pub(crate) tie_word_embeddings: bool,
    eos_token_id: Option<Tokens>,
    rope_theta: Option<f32>,
    rope_scaling: Option<Rope>,
    /// Transformers 5 writes this instead of the two fields before it.
    rope_parameters: Option<Rope>,
    hidden_act: Option<String>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
}

#[derive(Deserialize)]
struct Kind {
    model_type: String,
}

#[derive(Deserialize)]
struct Generation {
    eos_token_id: Option<Tokens>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "a token's number, or a list of them")]
enum Tokens {
    One(u32),
    Many(Vec<u32>),
}

#[derive(Deserialize)]
struct Rope {
    rope_type: Option<String>,
    #[serde(rename = "type")]
    old_type: Option<String>,
    rope_theta: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<NonZero<u32>>,
}

impl Config {
    pub(crate) fn read(source: &Source) -> Result<Self> {
        let path = source.file("config.json")?;
        let Kind { model_type } = read_json(&path)?;
        ensure!(model_type == "llama", "the model's type is {model_type:?}, not \"llama\"");
        let mut config: Self = read_json(&path)?;
        config.check().with_context(|| format!("cannot use {}", path.display()))?;
        if let Some(path) = source.optional_file("generation_config.json")? {
            let Generation { eos_token_id } = read_json(&path)?;
            config.eos_token_id = eos_token_id.or(config.eos_token_id);
        }
        Ok(config)
    }

    fn check(&self) -> Result<()> {
        let check = |name: &str, size: usize| {
            ensure!(
                (1..=LARGEST_SIZE).contains(&size),
                "{name} is {size}, not 1 to {LARGEST_SIZE}"
            );
            Ok(())
        };
        check("hidden_size", self.hidden_size)?;
        check("intermediate_size", self.intermediate_size)?;
        check("num_hidden_layers", self.num_hidden_layers)?;
        check("num_attention_heads", self.num_attention_heads)?;
        check("num_key_value_heads", self.kv_heads())?;
        check("head_dim", self.head_dim())?;
        check("vocab_size", self.vocab_size)?;
        ensure!(self.head_dim().is_multiple_of(2), "head_dim is odd");
        ensure!(
            self.num_attention_heads.is_multiple_of(self.kv_heads()),
            "num_key_value_heads does not divide num_attention_heads"
        );
        let activation = self.hidden_act.as_deref().unwrap_or("silu");
        ensure!(
            activation == "silu",
            "hidden_act is {activation:?}, and only \"silu\" is supported"
        );
        ensure!(!self.attention_bias && !self.mlp_bias, "biases are not supported");
        self.frequencies().map(drop)
    }

    pub(crate) fn kv_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    pub(crate) fn head_dim(&self) -> usize {
        self.head_dim.unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    pub(crate) fn ends_text(&self, token: u32) -> bool {
        self.eos_token_id.as_ref().is_some_and(|tokens| match tokens {
            Tokens::One(end) => *end == token,
            Tokens::Many(ends) => ends.contains(&token),
        })
    }

    /// The angle by which each pair of a head's elements turns from one position to the next.
    pub(crate) fn frequencies(&self) -> Result<Vec<f32>> {
        let rope = self.rope_scaling.as_ref().or(self.rope_parameters.as_ref());
        let base = rope.and_then(|rope| rope.rope_theta).or(self.rope_theta).unwrap_or(10_000.0);
        let dim = self.head_dim();
        let plain = (0..dim).step_by(2).map(|index| base.powf(index as f32 / dim as f32).recip());
        plain.map(|frequency| rope.map_or(Ok(frequency), |rope| rope.scale(frequency))).collect()
    }
}

impl Rope {
    fn scale(&self, frequency: f32) -> Result<f32> {
        let factor = || self.factor.context("the rope scaling has no factor");
        Ok(match self.rope_type.as_deref().or(self.old_type.as_deref()).unwrap_or("default") {
            "default" => frequency,
            "linear" => frequency / factor()?,
            "llama3" => {
                let low = self.low_freq_factor.context("low_freq_factor is missing")?;
                let high = self.high_freq_factor.context("high_freq_factor is missing")?;
                let context = (self.original_max_position_embeddings)
                    .context("original_max_position_embeddings is missing")?;
                // Pairs that turn often within the original context keep their frequency.
                let turns = context.get() as f32 * frequency / TAU;
                let kept = ((turns - low) / (high - low)).clamp(0.0, 1.0);
                frequency * (kept + (1.0 - kept) / factor()?)
            }
            other => bail!("the rope type {other:?} is not supported"),
        })
    }
}
