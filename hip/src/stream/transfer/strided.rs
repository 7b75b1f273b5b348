//! Uploads of a rectangle from a slice.

use bytemuck::Pod;

use super::shape::Copy2d;
use crate::base::{Call, Result, State};
use crate::buffer::{AsSpan, Buffer};
use crate::memory::CHUNK;
use crate::stream::Stream;
use crate::submit::Reach;

impl<S: State> Stream<S> {
    /// Enqueues copying a rectangle of `data` into `buffer`, such as some columns of a matrix. Only
    /// those elements are read. It blocks and is captured as [`upload_into`](Self::upload_into) is.
    ///
    /// ```
    /// # hip::Runtime::builder().fall_back_to_emulator().init()?;
    /// let stream = hip::Device::new(0)?.stream()?;
    /// let (matrix, shard) = ([1, 2, 3, 4, 5, 6, 7, 8], stream.alloc(4)?);
    /// stream.upload_2d(&matrix[2..], &shard, hip::Copy2d::new(2, 2).source_pitch(4))?;
    /// assert_eq!(stream.download(&shard)?, [3, 4, 7, 8]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    #[track_caller]
    #[doc(alias("hipMemcpy2D", "cudaMemcpy2D"))]
    pub fn upload_2d<T: Pod>(&self, data: &[T], buffer: &Buffer<T>, shape: Copy2d) -> Result<()> {
        let call = Call::here("Stream::upload_2d");
        let Copy2d { rows, width, source_pitch, destination_pitch } = shape;
        let data = &data[..shape.extent(call, "source", source_pitch, data.len())?];
        let extent = shape.extent(call, "destination", destination_pitch, buffer.len())?;
        if data.len() == extent && extent == rows * width {
            return self.upload_bytes(call, bytemuck::cast_slice(data), &buffer.slice(..extent)?);
        }
        let rows_at_once = (CHUNK / (width * size_of::<T>())).max(1);
        let mut packed = Vec::new();
        for (index, part) in data.chunks(rows_at_once.saturating_mul(source_pitch)).enumerate() {
            packed.clear();
            part.chunks(source_pitch).for_each(|row| packed.extend_from_slice(&row[..width]));
            let rows = packed.len() / width;
            let target = buffer.slice(index * rows_at_once * destination_pitch..)?;
            if rows == 1 || destination_pitch == width {
                let target = target.slice(..packed.len())?;
                self.upload_bytes(call, bytemuck::cast_slice(&packed), &target)?;
            } else {
                let (packed, size) = (bytemuck::cast_slice(&packed), size_of::<T>());
                let shape =
                    Copy2d::new(rows, width * size).destination_pitch(destination_pitch * size);
                let (scratch, target) =
                    (self.scratch(call, packed.len(), "for the packed rows")?, target.to_bytes());
                self.upload_bytes(call, packed, &scratch)?;
                self.copy_rectangle(call, scratch.span(), target.span(), shape, Reach::OwnDevice)?;
            }
        }
        Ok(())
    }
}
