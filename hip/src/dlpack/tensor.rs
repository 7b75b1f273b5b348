//! A buffer with a shape.

use crate::base::{Call, Dyn, Numeric, Result};
use crate::buffer::Buffer;

/// No framework has more dimensions, so a larger number is a sign of a damaged struct.
pub(super) const MOST_DIMENSIONS: usize = 64;

/// A contiguous, row-major tensor in device memory. Clones share that memory.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub(super) buffer: Buffer<Dyn>,
    pub(super) shape: Vec<usize>,
    pub(super) is_read_only: bool,
}

impl Tensor {
    /// Gives `buffer` a shape, which must have exactly its elements. An empty shape is a scalar.
    #[track_caller]
    pub fn new<T: Numeric>(buffer: &Buffer<T>, shape: &[usize]) -> Result<Self> {
        let call = Call::here("Tensor::new");
        let (len, found) = (count_elements(call, shape)?, buffer.len());
        if len != found {
            return Err(call.bad_argument(format!(
                "the shape {shape:?} has {len} elements, and the buffer {found}"
            )));
        }
        Ok(Self { buffer: buffer.to_dyn(), shape: shape.to_vec(), is_read_only: false })
    }

    /// Its elements, for reading.
    pub fn buffer(&self) -> &Buffer<Dyn> {
        &self.buffer
    }

    /// Its elements, for work that writes to them.
    ///
    /// # Errors
    /// If the producer marked the tensor as read-only.
    #[track_caller]
    pub fn writable_buffer(&self) -> Result<&Buffer<Dyn>> {
        if self.is_read_only {
            return Err(
                Call::here("Tensor::writable_buffer").bad_argument("the tensor is read-only")
            );
        }
        Ok(&self.buffer)
    }

    /// The length of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Whether the producer marked it as read-only.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }
}

/// It also checks that every length and stride of the shape fits DLPack's integers.
pub(super) fn count_elements(call: Call, shape: &[usize]) -> Result<usize> {
    if shape.len() > MOST_DIMENSIONS {
        let found = shape.len();
        return Err(
            call.bad_argument(format!("{found} dimensions are more than {MOST_DIMENSIONS}"))
        );
    }
    let bound =
        shape.iter().try_fold(1_i64, |all, &len| all.checked_mul(len.max(1).try_into().ok()?));
    bound
        .map(|_| shape.iter().product())
        .ok_or_else(|| call.bad_argument(format!("the shape {shape:?} has too many elements")))
}

/// The strides of a row-major tensor, whose shape has been checked.
pub(super) fn row_major_strides(shape: &[usize]) -> Vec<i64> {
    let stride =
        |axis: usize| shape[axis + 1..].iter().map(|&len: &usize| len.max(1) as i64).product();
    (0..shape.len()).map(stride).collect()
}
