//! Launching the kernels of `kernels.hip`.

use anyhow::Result;
use bytemuck::{Pod, Zeroable};
use rccl::hip::{Buffer, LaunchConfig, Module, Stream};

/// As in `kernels.hip`.
pub(crate) const PARTIAL_SUMS: usize = 32;

/// The shape of one rank's attention.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Attention {
    pub(crate) heads: u32,
    pub(crate) kv_heads: u32,
    pub(crate) head_dim: u32,
    /// How many positions the cache has room for.
    pub(crate) capacity: u32,
}

impl Attention {
    pub(crate) fn sizes(self) -> [usize; 4] {
        [self.heads, self.kv_heads, self.head_dim, self.capacity].map(|size| size as usize)
    }

    pub(crate) fn qkv_width(self) -> usize {
        let [heads, kv_heads, head_dim, _] = self.sizes();
        (heads + 2 * kv_heads) * head_dim
    }

    pub(crate) fn cache_len(self) -> usize {
        let [_, kv_heads, head_dim, capacity] = self.sizes();
        capacity * 2 * kv_heads * head_dim
    }
}

pub(crate) struct Kernels {
    stream: Stream,
    module: Module,
}

/// Launches a thread for each of `n` results. The kernel's first parameter is `n`.
macro_rules! launch {
    ($kernels:ident, $name:ident, $n:expr $(, $argument:expr)*) => {{
        let (function, n): (_, usize) = ($kernels.module.function(stringify!($name))?, $n);
        $kernels.stream.kernel(&function).arg(n)$(.arg($argument))*.launch(LaunchConfig::for_len(n))?
    }};
}

impl Kernels {
    pub(crate) fn load(stream: &Stream) -> Result<Self> {
        let code = stream.device().compile(include_str!("kernels.hip"))?;
        // SAFETY: this is the compiler's output.
        let module = unsafe { Module::load(stream.device(), &code) }?;
        Ok(Self { stream: stream.clone(), module })
    }

    pub(crate) fn rms_norm(
        &self,
        x: &Buffer<f32>,
        weights: &Buffer<f32>,
        epsilon: f32,
    ) -> Result<Buffer<f32>> {
        let (rows, width) = (x.len() / weights.len(), u32::try_from(weights.len())?);
        let sums = self.stream.alloc::<f32>(rows * PARTIAL_SUMS)?;
        let out = self.stream.alloc(rows * weights.len())?;
        // SAFETY: each buffer has that many rows.
        unsafe {
            launch!(self, sum_squares, sums.len(), &sums, x, width);
            launch!(self, rms_norm, out.len(), &out, x, &sums, weights, width, epsilon);
        }
        Ok(out)
    }

    /// Appends the rows of `qkv` to the cache at `start`, and attends to all that it then holds.
    ///
    /// # Safety
    /// `cache` and `angles` have the shape's capacity, and `start` leaves room in it for the rows.
    pub(crate) unsafe fn attention(
        &self,
        shape: Attention,
        qkv: &Buffer<f32>,
        cache: &Buffer<f32>,
        angles: &Buffer<f32>,
        start: &Buffer<u32>,
    ) -> Result<Buffer<f32>> {
        let (rows, [heads, _, head_dim, capacity]) = (qkv.len() / shape.qkv_width(), shape.sizes());
        let scores = self.stream.alloc::<f32>(rows * heads * capacity)?;
        let out = self.stream.alloc(rows * heads * head_dim)?;
        let pairs = rows * shape.qkv_width() / 2;
        // SAFETY: each buffer has that many rows, and the caller vouches for the positions.
        unsafe {
            launch!(self, rotate_and_cache, pairs, qkv, cache, angles, start, shape);
            launch!(self, score, scores.len(), &scores, qkv, cache, start, shape);
            launch!(self, attend, out.len(), &out, &scores, cache, start, shape);
        }
        Ok(out)
    }

    pub(crate) fn swiglu(&self, x: &Buffer<f32>, width: usize) -> Result<Buffer<f32>> {
        let out = self.stream.alloc(x.len() / (2 * width) * width)?;
        // SAFETY: `x` has two elements for each result.
        unsafe { launch!(self, swiglu, out.len(), &out, x, u32::try_from(width)?) };
        Ok(out)
    }
}
