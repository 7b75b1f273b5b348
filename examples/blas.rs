//! Calling a foreign library on our stream and buffers: a matrix product by rocBLAS, or by cuBLAS on
//! NVIDIA, run eagerly and then from a graph.
//!
//!     cargo run --release --example blas

mod common;

use std::error::Error;
use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::Arc;

use libloading::Library;
use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{self, Backend, Buffer, Device, State, Stream, ext};

type Handle = *mut c_void;
#[rustfmt::skip]
type Sgemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int, *const f32, *const f32, c_int, *const f32, c_int, *const f32, *mut f32, c_int,
) -> c_int;

const N: usize = 2;

/// The two libraries differ only in their names.
struct Vendor {
    files: &'static [&'static str],
    /// To create a handle, set its stream, multiply, and destroy it.
    symbols: [&'static str; 4],
    not_transposed: c_int,
}

const ROCBLAS: Vendor = Vendor {
    files: &["librocblas.so.5", "librocblas.so.4", "librocblas.so", "/opt/rocm/lib/librocblas.so"],
    symbols: [
        "rocblas_create_handle",
        "rocblas_set_stream",
        "rocblas_sgemm",
        "rocblas_destroy_handle",
    ],
    not_transposed: 111,
};
const CUBLAS: Vendor = Vendor {
    files: &["libcublas.so.13", "libcublas.so.12"],
    symbols: ["cublasCreate_v2", "cublasSetStream_v2", "cublasSgemm_v2", "cublasDestroy_v2"],
    not_transposed: 0,
};

/// A handle that is bound to one stream.
struct Blas {
    address: usize,
    sgemm: Sgemm,
    destroy: unsafe extern "C" fn(Handle) -> c_int,
    not_transposed: c_int,
}

fn check(function: &'static str, status: c_int) -> hip::Result<()> {
    if status == 0 {
        Ok(())
    } else {
        Err(hip::Error::library(function, status, "a BLAS error", None))
    }
}

impl Blas {
    fn new(vendor: &Vendor, stream: &Stream) -> Result<Self, Box<dyn Error>> {
        let [create, set_stream, sgemm, destroy] = vendor.symbols;
        let _current = ext::make_current(stream.device())?;
        // SAFETY: the vendor's library is trusted, it is never unloaded, and these are its signatures.
        unsafe {
            let library = vendor.files.iter().find_map(|file| Library::new(file).ok());
            let library = Box::leak(Box::new(
                library.ok_or_else(|| format!("cannot load any of {:?}", vendor.files))?,
            ));
            let mut handle = ptr::null_mut();
            check(
                create,
                library.get::<unsafe extern "C" fn(*mut Handle) -> c_int>(create.as_bytes())?(
                    &raw mut handle,
                ),
            )?;
            check(
                set_stream,
                library.get::<unsafe extern "C" fn(Handle, *mut c_void) -> c_int>(
                    set_stream.as_bytes(),
                )?(handle, stream.as_raw()),
            )?;
            Ok(Self {
                address: handle.expose_provenance(),
                sgemm: *library.get(sgemm.as_bytes())?,
                destroy: *library.get(destroy.as_bytes())?,
                not_transposed: vendor.not_transposed,
            })
        }
    }

    fn handle(&self) -> Handle {
        ptr::with_exposed_provenance_mut(self.address)
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: the stream and the graph that retained the handle are done with it.
        unsafe { (self.destroy)(self.handle()) };
    }
}

/// Sets `c` to `a` times `b`, all row-major and `N` by `N`. With no library, the emulator stands in.
fn multiply<S: State>(
    blas: Option<&Arc<Blas>>,
    stream: &Stream<S>,
    [a, b, c]: [&Buffer<f32>; 3],
) -> hip::Result<()> {
    assert!([a, b, c].iter().all(|matrix| matrix.len() == N * N));
    // Until these guards are dropped, and then until the work is done, the memory cannot be reused.
    let (a, b, c) = (a.device_ptr(stream)?, b.device_ptr(stream)?, c.device_ptr(stream)?);
    let Some(blas) = blas else {
        return emulate(stream.as_raw(), [a.as_ptr(), b.as_ptr(), c.as_ptr()].map(Ptr::from));
    };

    let _current = ext::make_current(stream.device())?;
    let (n, op) = (N as c_int, blas.not_transposed);
    // BLAS is column-major, so the factors swap places.
    // SAFETY: the handle is bound to this stream, and each matrix has `N * N` floats.
    let status = unsafe {
        (blas.sgemm)(
            blas.handle(),
            op,
            op,
            n,
            n,
            n,
            &1.0,
            b.as_ptr(),
            n,
            a.as_ptr(),
            n,
            &0.0,
            c.as_ptr(),
            n,
        )
    };
    // The handle owns a workspace, which the work or the graph may use.
    stream.retain(Arc::clone(blas) as _)?;
    check("sgemm", status)
}

fn emulate(stream: *mut c_void, [a, b, c]: [Ptr<f32>; 3]) -> hip::Result<()> {
    let enqueued = emulator::enqueue(stream, "sgemm", move |memory| {
        let (a, b) = (memory.read(a, N * N), memory.read(b, N * N));
        memory.write(
            c,
            &Vec::from_iter(
                (0..N * N).map(|i| (0..N).map(|k| a[i / N * N + k] * b[k * N + i % N]).sum()),
            ),
        );
    });
    enqueued.map_err(|error| hip::Error::invalid_state(error.to_string()))
}

fn main() -> Result<(), Box<dyn Error>> {
    let vendor = match common::start()?.backend() {
        Backend::Amd => Some(ROCBLAS),
        Backend::Nvidia => Some(CUBLAS),
        _ => None,
    };
    let mut stream = Device::new(0)?.stream()?;
    let blas = vendor.map(|vendor| Blas::new(&vendor, &stream)).transpose()?.map(Arc::new);

    let a = stream.upload(&[1.0, 2.0, 3.0, 4.0])?;
    let b = stream.upload(&[5.0, 6.0, 7.0, 8.0])?;
    let c = stream.alloc(N * N)?;
    multiply(blas.as_ref(), &stream, [&a, &b, &c])?;
    assert_eq!(stream.download(&c)?, [19.0, 22.0, 43.0, 50.0]);

    let (graph, ()) = stream.capture(|cap| multiply(blas.as_ref(), cap, [&a, &b, &c]))?;
    // The graph keeps what it needs.
    drop((b, blas));
    stream.upload_into(&[0.0, 1.0, 1.0, 0.0], &a)?;
    stream.launch_graph(&graph.instantiate()?)?;
    assert_eq!(stream.download(&c)?, [7.0, 8.0, 5.0, 6.0]);
    println!("both products are right");
    Ok(())
}
