//! Moving and setting memory. Every copy and fill is asynchronous and names its stream: HIP's
//! synchronous ones invalidate every capture in the process.

mod bounce;
mod copy;
mod fill;
mod host_copy;
mod shape;
mod slices;
mod strided;

pub use shape::Copy2d;
