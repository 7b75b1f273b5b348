//! Numbers of any type, as `f64` on the host.

use rccl::hip::half::{bf16, f16};
use rccl::hip::{
    Buffer, DType, Dyn, F8E4M3, F8E4M3Fnuz, F8E5M2, F8E5M2Fnuz, Result, Stream, bytemuck,
};

macro_rules! conversions {
    (casts: $($cast:ident $native:ty),*; small: $($small:ident $type:ty),*) => {
        /// Floats round to the nearest, and integers towards zero.
        pub fn encode(dtype: DType, values: &[f64]) -> Vec<u8> {
            let mut bytes = Vec::new();
            values.iter().for_each(|&value| match dtype {
                $(DType::$cast => bytes.extend((value as $native).to_ne_bytes()),)*
                $(DType::$small => bytes.extend(bytemuck::bytes_of(&<$type>::from_f32(value as f32))),)*
                _ => panic!("no conversion to {dtype}"),
            });
            bytes
        }

        pub fn decode(dtype: DType, bytes: &[u8]) -> Vec<f64> {
            let value = |bytes| match dtype {
                $(DType::$cast => bytemuck::pod_read_unaligned::<$native>(bytes) as f64,)*
                $(DType::$small => bytemuck::pod_read_unaligned::<$type>(bytes).to_f32().into(),)*
                _ => panic!("no conversion from {dtype}"),
            };
            bytes.chunks(dtype.size()).map(value).collect()
        }
    };
}

conversions! {
    casts: I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64;
    small: F16 f16, BF16 bf16, F8E4M3 F8E4M3, F8E5M2 F8E5M2, F8E4M3Fnuz F8E4M3Fnuz, F8E5M2Fnuz F8E5M2Fnuz
}

pub fn upload(stream: &Stream, dtype: DType, values: &[f64]) -> Result<Buffer<Dyn>> {
    stream.upload(&encode(dtype, values))?.cast_dyn(dtype)
}

pub fn download(stream: &Stream, buffer: &Buffer<Dyn>) -> Result<Vec<f64>> {
    Ok(decode(buffer.dtype(), &stream.download(&buffer.to_bytes())?))
}

pub fn is_unsigned(dtype: DType) -> bool {
    matches!(dtype, DType::U8 | DType::U16 | DType::U32 | DType::U64)
}

pub fn is_integer(dtype: DType) -> bool {
    is_unsigned(dtype) || matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64)
}

/// The type holds every whole number up to this one.
pub fn exact_up_to(dtype: DType) -> u64 {
    match dtype {
        DType::F8E5M2 | DType::F8E5M2Fnuz => 8,
        DType::F8E4M3 | DType::F8E4M3Fnuz => 16,
        DType::BF16 => 256,
        DType::F16 => 2048,
        DType::F32 => 1 << 24,
        _ => (1 << (8 * dtype.size() - 1).min(50)) - 1,
    }
}
