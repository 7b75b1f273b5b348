//! A model's weights in safetensors files.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use memmap2::Mmap;
use rccl::hip::half::{bf16, f16};
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use serde::Deserialize;

use crate::hub::{Source, read_json};

pub(crate) struct Checkpoint(Vec<Part>);

struct Part {
    path: PathBuf,
    bytes: Mmap,
    metadata: Metadata,
    /// Where the tensors begin.
    start: usize,
}

#[derive(Deserialize)]
struct Index {
    weight_map: HashMap<String, String>,
}

/// A row-major matrix in a file. A vector is one row.
pub(crate) struct Matrix<'a> {
    bytes: &'a [u8],
    columns: usize,
    dtype: Dtype,
}

impl Checkpoint {
    pub(crate) fn open(source: &Source) -> Result<Self> {
        if let Some(path) = source.optional_file("model.safetensors")? {
            return Ok(Self(vec![Part::open(&path)?]));
        }
        let index = source.optional_file("model.safetensors.index.json")?;
        let index =
            index.context("the model has no model.safetensors, and no index of its parts")?;
        let names = BTreeSet::from_iter(read_json::<Index>(&index)?.weight_map.into_values());
        names.iter().map(|name| Part::open(&source.file(name)?)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn matrix(&self, name: &str, shape: &[usize]) -> Result<Matrix<'_>> {
        let found = self.0.iter().find_map(|part| Some((part, part.metadata.info(name)?)));
        let (part, info) = found.with_context(|| format!("the model's files have no {name}"))?;
        let path = part.path.display();
        ensure!(
            info.shape == shape,
            "{name} in {path} has the shape {:?}, but config.json implies {shape:?}",
            info.shape
        );
        if !matches!(info.dtype, Dtype::F32 | Dtype::F16 | Dtype::BF16) {
            bail!("{name} in {path} is of {}, not of F32, F16 or BF16", info.dtype);
        }
        let bytes = &part.bytes[part.start..][info.data_offsets.0..info.data_offsets.1];
        Ok(Matrix { bytes, columns: shape[shape.len() - 1], dtype: info.dtype })
    }
}

impl Part {
    fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        // SAFETY: nothing changes a model's files while it runs.
        let bytes = unsafe { Mmap::map(&file) };
        let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
        let (header, metadata) = SafeTensors::read_metadata(&bytes).with_context(|| {
            format!("{} is damaged, or is not a safetensors file", path.display())
        })?;
        Ok(Self { path: path.to_owned(), bytes, metadata, start: size_of::<u64>() + header })
    }
}

impl Matrix<'_> {
    pub(crate) fn rows(&self, rows: Range<usize>) -> Vec<f32> {
        self.block(rows, 0..self.columns)
    }

    pub(crate) fn block(&self, rows: Range<usize>, columns: Range<usize>) -> Vec<f32> {
        let size = self.dtype.bitsize() / 8;
        let mut values = Vec::with_capacity(rows.len() * columns.len());
        for row in rows {
            let bytes = &self.bytes[(row * self.columns + columns.start) * size..];
            let bytes = &bytes[..columns.len() * size];
            let pairs = bytes.as_chunks().0.iter().copied();
            match self.dtype {
                Dtype::BF16 => values.extend(pairs.map(|it| bf16::from_le_bytes(it).to_f32())),
                Dtype::F16 => values.extend(pairs.map(|it| f16::from_le_bytes(it).to_f32())),
                _ => values.extend(bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)),
            }
        }
        values
    }
}
