//! A portable matrix product: by rocBLAS on AMD, by cuBLAS on NVIDIA, and on the host for the
//! emulator. It works in a capture too. The file stands alone, so that you can copy it.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use libloading::Library;
use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{Backend, Buffer, Device, Error, Runtime, Stream, ext};

/// With a workspace of ours, the library allocates nothing in a capture.
const WORKSPACE_BYTES: usize = 32 << 20;

type Handle = *mut c_void;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    *const f32, *const f32, c_int, *const f32, c_int, *const f32, *mut f32, c_int,
) -> c_int;

/// The two libraries differ only in their names and constants.
struct Vendor {
    files: &'static [&'static str],
    create: &'static str,
    set_stream: &'static str,
    set_workspace: &'static str,
    sgemm: &'static str,
    destroy: &'static str,
    plain: c_int,
    transposed: c_int,
}

const ROCBLAS: Vendor = Vendor {
    files: &["librocblas.so.5", "librocblas.so.4", "/opt/rocm/lib/librocblas.so"],
    create: "rocblas_create_handle",
    set_stream: "rocblas_set_stream",
    set_workspace: "rocblas_set_workspace",
    sgemm: "rocblas_sgemm",
    destroy: "rocblas_destroy_handle",
    plain: 111,
    transposed: 112,
};

const CUBLAS: Vendor = Vendor {
    files: &["libcublas.so.13", "libcublas.so.12"],
    create: "cublasCreate_v2",
    set_stream: "cublasSetStream_v2",
    set_workspace: "cublasSetWorkspace_v2",
    sgemm: "cublasSgemm_v2",
    destroy: "cublasDestroy_v2",
    plain: 0,
    transposed: 1,
};

/// Multiplies on one stream.
pub(crate) struct Gemm {
    stream: Stream,
    blas: Option<Arc<Blas>>,
}

/// A library's handle, which is bound to the stream.
struct Blas {
    vendor: &'static Vendor,
    device: Device,
    handle: usize,
    sgemm: Sgemm,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    workspace: Buffer<u8>,
}

impl Gemm {
    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        let blas = match Runtime::get()?.backend() {
            Backend::Amd => Some(Blas::new(&ROCBLAS, stream)?),
            Backend::Nvidia => Some(Blas::new(&CUBLAS, stream)?),
            _ => None,
        };
        Ok(Self { stream: stream.clone(), blas: blas.map(Arc::new) })
    }

    /// Sets `out` to `x` times the transpose of `weights`, plus `beta` times `out`. All are
    /// row-major, and the rows of both factors have `inner` elements.
    pub(crate) fn linear(
        &self,
        out: &Buffer<f32>,
        x: &Buffer<f32>,
        weights: &Buffer<f32>,
        inner: usize,
        beta: f32,
    ) -> Result<()> {
        let whole_rows = |matrix: &Buffer<f32>| {
            let rows =
                matrix.len().checked_div(inner).filter(|_| matrix.len().is_multiple_of(inner));
            rows.with_context(|| format!("{} elements are not rows of {inner}", matrix.len()))
        };
        let (rows, columns) = (whole_rows(x)?, whole_rows(weights)?);
        ensure!(out.len() == rows * columns, "the product has {rows} by {columns} elements");
        let (m, n, k) = (columns.try_into()?, rows.try_into()?, inner.try_into()?);
        Ok(ext::submit(&self.stream, "Gemm::linear", |work| {
            let (x, weights) = (work.read(x)?.cast::<f32>(), work.read(weights)?.cast::<f32>());
            let out = work.write(out)?.cast::<f32>();
            let Some(blas) = &self.blas else {
                let matrices = [out, x.cast_mut(), weights.cast_mut()].map(Ptr::from);
                return emulate(work.raw_stream(), matrices, [rows, columns, inner], beta);
            };
            work.write(&blas.workspace)?;
            work.retain(Arc::clone(blas) as _);
            let (handle, &Vendor { plain, transposed, .. }) = (blas.handle(), blas.vendor);
            // BLAS is column-major, so it computes the transpose of the product.
            // SAFETY: the handle is bound to this stream, which is locked, and the sizes were checked.
            let status = unsafe {
                (blas.sgemm)(
                    handle, transposed, plain, m, n, k, &1.0, weights, k, x, k, &beta, out, m,
                )
            };
            check(blas.vendor.sgemm, status)
        })?)
    }
}

fn check(function: &'static str, status: c_int) -> rccl::Result<()> {
    if status == 0 { Ok(()) } else { Err(Error::library(function, status, "a BLAS error", None)) }
}

impl Blas {
    fn new(vendor: &'static Vendor, stream: &Stream) -> Result<Self> {
        type Create = unsafe extern "C" fn(*mut Handle) -> c_int;
        type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> c_int;
        type SetWorkspace = unsafe extern "C" fn(Handle, *mut c_void, usize) -> c_int;

        let (device, workspace) = (stream.device().clone(), stream.alloc(WORKSPACE_BYTES)?);
        let _current = ext::make_current(&device)?;
        // SAFETY: the vendor's library is trusted, it is never unloaded, and these are its signatures.
        // The workspace is kept with the handle.
        unsafe {
            let library = vendor.files.iter().find_map(|file| Library::new(file).ok());
            let library =
                library.with_context(|| format!("cannot load any of {:?}", vendor.files))?;
            let library = Box::leak(Box::new(library));
            let sgemm = *library.get(vendor.sgemm.as_bytes())?;
            let destroy = *library.get(vendor.destroy.as_bytes())?;
            let mut handle = ptr::null_mut();
            check(
                vendor.create,
                library.get::<Create>(vendor.create.as_bytes())?(&raw mut handle),
            )?;
            let start = ptr::with_exposed_provenance_mut(workspace.address());
            let address = handle.expose_provenance();
            let blas = Self { vendor, device, handle: address, sgemm, destroy, workspace };
            let set_stream = library.get::<SetStream>(vendor.set_stream.as_bytes())?;
            check(vendor.set_stream, set_stream(handle, stream.as_raw()))?;
            let set_workspace = library.get::<SetWorkspace>(vendor.set_workspace.as_bytes())?;
            check(vendor.set_workspace, set_workspace(handle, start, WORKSPACE_BYTES))?;
            Ok(blas)
        }
    }

    fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.handle)
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        let (handle, destroy) = (self.handle, self.destroy);
        // Destroying waits for the whole device, so it could deadlock with a collective.
        ext::clean_up_device(&self.device, move || {
            // SAFETY: all work and every graph that used the handle has let go of it.
            unsafe { destroy(ptr::with_exposed_provenance_mut(handle)) };
        });
    }
}

fn emulate(
    stream: *mut c_void,
    [out, x, weights]: [Ptr<f32>; 3],
    [rows, columns, inner]: [usize; 3],
    beta: f32,
) -> rccl::Result<()> {
    let enqueued = emulator::enqueue(stream, "sgemm", move |memory| {
        let (x, weights) = (memory.read(x, rows * inner), memory.read(weights, columns * inner));
        let len = rows * columns;
        let mut sums = if beta == 0.0 { vec![0.0; len] } else { memory.read(out, len) };
        for (column, weights) in weights.chunks(inner).enumerate() {
            for (row, x) in x.chunks(inner).enumerate() {
                let sum = &mut sums[row * columns + column];
                *sum = beta * *sum + x.iter().zip(weights).map(|(x, w)| x * w).sum::<f32>();
            }
        }
        memory.write(out, &sums);
    });
    enqueued.map_err(|error| Error::invalid_state(error.to_string()))
}
