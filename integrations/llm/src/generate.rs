//! Greedy decoding: the prompt runs eagerly, and each later step is one launch of a graph.

use std::fmt;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rccl::hip::CaptureOptions;

use crate::model::{MOST_ROWS, Model};

pub(crate) struct Timing {
    tokens: usize,
    /// The launches of the graph, with all that the host does between them.
    decoding: Duration,
}

/// Calls `emit` with each new token and the logits that chose it. Every rank gets the same ones.
pub(crate) fn greedily(
    model: &Model<'_>,
    prompt: &[u32],
    most_tokens: usize,
    mut emit: impl FnMut(u32, &[f32]) -> Result<()>,
) -> Result<Timing> {
    let (stream, mut logits) = (&model.stream, None);
    // The last token runs alone, so that BLAS has loaded the kernels of a step before the capture.
    let (earlier, last) = prompt.split_at(prompt.len().saturating_sub(1));
    let mut position = 0;
    for tokens in earlier.chunks(MOST_ROWS).chain(last.chunks(1)) {
        model.feed(tokens, position)?;
        // SAFETY: it has just been fed these tokens.
        logits = Some(unsafe { model.forward(tokens.len()) }?);
        position += tokens.len();
    }
    let mut values = stream.download(&logits.context("the prompt has no tokens")?)?;
    let mut capture = stream.clone().begin_capture(CaptureOptions::new())?;
    // SAFETY: it is fed one token before each launch.
    let logits = capture.with(|_| unsafe { model.forward(1) })?;
    let step = capture.end()?.instantiate()?;

    let (began, mut tokens) = (Instant::now(), 0);
    loop {
        let token = likeliest(&values)?;
        emit(token, &values)?;
        tokens += 1;
        if tokens == most_tokens || model.config.ends_text(token) {
            return Ok(Timing { tokens, decoding: began.elapsed() });
        }
        model.feed(&[token], position + tokens - 1)?;
        stream.launch_graph(&step)?;
        stream.download_into(&logits, &mut values)?;
    }
}

/// A tie goes to the first token, as in transformers.
fn likeliest(logits: &[f32]) -> Result<u32> {
    ensure!(
        logits.iter().all(|it| it.is_finite()),
        "a logit is not finite; are the weights damaged?"
    );
    let best = (0..).zip(logits).reduce(|best, next| if next.1 > best.1 { next } else { best });
    Ok(best.context("there are no logits")?.0)
}

impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The first token came from the prompt's pass.
        let rate = (self.tokens - 1) as f64 / self.decoding.as_secs_f64();
        write!(f, "generated {} tokens; decoding ran at {rate:.1} tokens a second", self.tokens)
    }
}
