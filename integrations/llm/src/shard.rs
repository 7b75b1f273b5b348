//! Which part of a model one rank holds.

use std::ops::Range;

use anyhow::{Result, ensure};

use crate::config::Config;

pub(crate) struct Shard {
    pub(crate) heads: Range<usize>,
    /// With more ranks than these heads, several ranks hold the same one.
    pub(crate) kv_heads: Range<usize>,
    pub(crate) intermediate: Range<usize>,
    /// All ranks have equally many, so the last ones may reach past the vocabulary.
    pub(crate) tokens: Range<usize>,
}

impl Shard {
    pub(crate) fn new(config: &Config, rank: usize, ranks: usize) -> Result<Self> {
        let (heads, kv_heads) = (config.num_attention_heads, config.kv_heads());
        let fits = |ranks: &usize| {
            heads.is_multiple_of(*ranks)
                && (kv_heads.is_multiple_of(*ranks) || ranks.is_multiple_of(kv_heads))
                && *ranks <= config.intermediate_size
        };
        ensure!(
            fits(&ranks),
            "{ranks} ranks do not divide the model's {heads} attention heads and {kv_heads} \
             key-value heads; use one of {:?}",
            Vec::from_iter((1..=heads).filter(fits))
        );
        let part = |total: usize| rank * total / ranks..(rank + 1) * total / ranks;
        let first_kv_head = part(kv_heads).start;
        Ok(Self {
            heads: part(heads),
            kv_heads: first_kv_head..first_kv_head + kv_heads.div_ceil(ranks),
            intermediate: part(config.intermediate_size),
            tokens: part(config.vocab_size.next_multiple_of(ranks)),
        })
    }
}
