//! The core of a small framework.

use std::sync::{Arc, RwLock};

use rccl::Result;
use rccl::hip::{Buffer, DType, Dyn, Stream};

use crate::support::numbers;

pub trait Module: Send + Sync {
    fn forward(&self, input: &Tensor) -> Result<Tensor>;
}

pub struct Sequential(pub Vec<Box<dyn Module>>);

impl Module for Sequential {
    fn forward(&self, input: &Tensor) -> Result<Tensor> {
        self.0.iter().try_fold(input.clone(), |x, layer| layer.forward(&x))
    }
}

pub struct Storage {
    bytes: Buffer<u8>,
    stream: Stream,
}

#[derive(Clone)]
pub struct Tensor {
    storage: Arc<RwLock<Storage>>,
    offset: usize,
    pub len: usize,
    pub dtype: DType,
}

impl Tensor {
    pub fn new(stream: &Stream, dtype: DType, values: &[f64]) -> Result<Self> {
        Ok(Self::of(stream, &numbers::upload(stream, dtype, values)?))
    }

    /// One of the same type, on the same stream.
    pub fn empty(&self, len: usize) -> Result<Self> {
        let stream = self.stream();
        Ok(Self::of(&stream, &stream.alloc_dyn(self.dtype, len)?))
    }

    fn of(stream: &Stream, buffer: &Buffer<Dyn>) -> Self {
        let storage = Storage { bytes: buffer.to_bytes(), stream: stream.clone() };
        Self {
            storage: Arc::new(storage.into()),
            offset: 0,
            len: buffer.len(),
            dtype: buffer.dtype(),
        }
    }

    pub fn narrow(&self, start: usize, len: usize) -> Self {
        Self { offset: self.offset + start, len, ..self.clone() }
    }

    /// All of its storage.
    pub fn base(&self) -> Self {
        let len = self.storage.read().unwrap().bytes.len() / self.dtype.size();
        Self { offset: 0, len, ..self.clone() }
    }

    pub fn stream(&self) -> Stream {
        self.storage.read().unwrap().stream.clone()
    }

    pub fn view(&self) -> Result<Buffer<Dyn>> {
        let all = self.storage.read().unwrap().bytes.cast_dyn(self.dtype)?;
        all.slice(self.offset..self.offset + self.len)
    }

    pub fn to_vec(&self) -> Result<Vec<f64>> {
        numbers::download(&self.stream(), &self.view()?)
    }
}
