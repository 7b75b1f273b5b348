//! The bytes of a buffer, without the cost of counting a reference.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::Deref;

use super::device::Buffer;
use crate::base::Element;

/// What [`Buffer::to_bytes`] gives, but borrowed until it is [made owned](Self::into_owned).
#[derive(Debug)]
pub struct ByteView<'a>(Kind, PhantomData<&'a ()>);

#[derive(Debug)]
enum Kind {
    Borrowed(ManuallyDrop<Buffer<u8>>),
    Owned(Buffer<u8>),
}

impl<'a> ByteView<'a> {
    /// Borrows the bytes of `buffer`.
    #[inline]
    pub fn of<T: Element>(buffer: &'a Buffer<T>) -> Self {
        // SAFETY: the result is lent out only by reference, and only while `buffer` is borrowed.
        Self(Kind::Borrowed(unsafe { buffer.to_uncounted_bytes() }), PhantomData)
    }

    /// The same bytes, kept alive by the result.
    #[inline]
    pub fn into_owned(self) -> ByteView<'static> {
        let owned = match self.0 {
            Kind::Borrowed(bytes) => Buffer::clone(&bytes),
            Kind::Owned(bytes) => bytes,
        };
        ByteView(Kind::Owned(owned), PhantomData)
    }
}

impl Clone for ByteView<'_> {
    fn clone(&self) -> Self {
        Self(Kind::Owned(Buffer::clone(self)), PhantomData)
    }
}

impl Deref for ByteView<'_> {
    type Target = Buffer<u8>;

    #[inline]
    fn deref(&self) -> &Buffer<u8> {
        match &self.0 {
            Kind::Borrowed(bytes) => bytes,
            Kind::Owned(bytes) => bytes,
        }
    }
}
