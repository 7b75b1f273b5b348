//! Somebody else's stream and memory, with a BLAS call and a collective in one graph.

use std::ffi::{CStr, c_int, c_void};
use std::{mem, ptr};

use rccl::ReduceOp;
use rccl::hip::half::bf16;
use rccl::hip::{Backend, Buffer, DType, LaunchConfig, Result, State, Stream, ext};

use crate::harness::Outcome;
use crate::rccl::world::shared;
use crate::support::numbers;
use crate::support::{Drops, Kernels, assert_fails, backend};

const ARENA: usize = 1 << 20;

pub fn a_foreign_arena_and_blas_share_a_graph() -> Outcome {
    let (comm, their_stream) = shared()?;
    let (device, drops) = (comm.device(), Drops::default());
    let their_memory = their_stream.alloc_zeroed::<u8>(ARENA)?;
    let start = ptr::with_exposed_provenance_mut::<u8>(their_memory.address());
    // SAFETY: each owner keeps what its handle names, and does not use it.
    let (mut stream, arena) = unsafe {
        (
            Stream::from_raw(device, their_stream.as_raw(), their_stream)?,
            Buffer::from_raw_parts(device, start, ARENA, (their_memory, drops.token()))?,
        )
    };
    let matrix = |at: usize| arena.slice(at..at + 8)?.cast::<bf16>();
    let (a, b, c) = (matrix(256)?, matrix(512)?, matrix(768)?);
    assert_fails!(matrix(257), InvalidArgument);
    assert_fails!(matrix(ARENA - 4), InvalidArgument);
    stream.upload_into(&[1.0, 2.0, 3.0, 4.0].map(bf16::from_f32), &a)?;
    stream.upload_into(&[5.0, 6.0, 7.0, 8.0].map(bf16::from_f32), &b)?;

    let blas = Blas::new(&stream, &arena.slice(ARENA / 2..)?)?;
    // A first call loads code, which a capture does not allow.
    blas.multiply(&stream, &a, &b, &c)?;
    let result = c.cast_dyn("bfloat16".parse::<DType>()?)?;
    let (graph, ()) = stream.capture(|cap| {
        blas.multiply(cap, &a, &b, &c)?;
        comm.all_reduce_in_place(cap, &result, ReduceOp::Sum)
    })?;
    let exec = graph.instantiate()?;
    drop((a, b, c, arena, graph));
    for _ in 0..3 {
        stream.zero(&result)?;
        stream.launch_graph(&exec)?;
        assert_eq!(numbers::download(&stream, &result)?, [38.0, 44.0, 86.0, 100.0]);
    }

    drop(result);
    assert_eq!(drops.settled()?, 0, "the graph still uses the arena");
    stream.launch_graph(&exec)?;
    stream.synchronize()?;
    drop(exec);
    assert_eq!(drops.settled()?, 1);
    Ok(())
}

/// It sees only raw pointers.
enum Blas {
    Cublas(Cublas),
    StandIn(Kernels),
}

impl Blas {
    /// `workspace` must outlive the products.
    fn new(stream: &Stream, workspace: &Buffer<u8>) -> Outcome<Self> {
        match backend() {
            Backend::Nvidia => Cublas::new(stream, workspace).map(Self::Cublas),
            _ => Kernels::load(stream.device()).map(Self::StandIn),
        }
    }

    /// `c = a × b`, for two rows of two.
    fn multiply<S: State>(
        &self,
        stream: &Stream<S>,
        a: &Buffer<bf16>,
        b: &Buffer<bf16>,
        c: &Buffer<bf16>,
    ) -> Result<()> {
        assert_eq!([a.len(), b.len(), c.len()], [4; 3]);
        let loans = [a.device_ptr(stream)?, b.device_ptr(stream)?, c.device_ptr(stream)?];
        let [a, b, c] = loans.each_ref().map(|loan| loan.as_ptr());
        let _current = ext::make_current(stream.device())?;
        match self {
            Self::Cublas(Cublas { handle, gemm, .. }) => {
                const BF16: c_int = 14;
                const COMPUTE_F32: c_int = 68;
                const ANY_ALGORITHM: c_int = -1;
                // It works by columns, so the factors change places.
                // SAFETY: each matrix has four elements, and the handle is on this stream.
                let status = unsafe {
                    gemm(
                        *handle,
                        0,
                        0,
                        2,
                        2,
                        2,
                        &1.0,
                        b,
                        BF16,
                        2,
                        a,
                        BF16,
                        2,
                        &0.0,
                        c,
                        BF16,
                        2,
                        COMPUTE_F32,
                        ANY_ALGORITHM,
                    )
                };
                assert_eq!(status, 0, "cublasGemmEx");
                Ok(())
            }
            Self::StandIn(kernels) => {
                let mut launch = stream.kernel(kernels.function("product"));
                let [a, b, c] = [a, b, c].map(<*mut bf16>::expose_provenance);
                launch.arg(c).arg(a).arg(b).arg(2_u32).arg(2_u32).arg(2_u32);
                launch.arg(Kernels::format_of(DType::BF16)).arg(f32::MIN);
                // SAFETY: each matrix has four elements.
                unsafe { launch.launch(LaunchConfig::new(1, 4)) }
            }
        }
    }
}

type Handle = *mut c_void;
#[rustfmt::skip]
type Gemm = unsafe extern "C" fn(
    Handle, c_int, c_int, c_int, c_int, c_int,
    &f32, *mut bf16, c_int, c_int, *mut bf16, c_int, c_int,
    &f32, *mut bf16, c_int, c_int, c_int, c_int,
) -> c_int;

/// Its handle lasts as long as the process.
struct Cublas {
    handle: Handle,
    gemm: Gemm,
}

impl Cublas {
    fn new(stream: &Stream, workspace: &Buffer<u8>) -> Outcome<Self> {
        type Create = unsafe extern "C" fn(&mut Handle) -> c_int;
        type SetStream = unsafe extern "C" fn(Handle, *mut c_void) -> c_int;
        type SetWorkspace = unsafe extern "C" fn(Handle, *mut u8, usize) -> c_int;

        // SAFETY: the installed library is trusted.
        let open = |name: &CStr| unsafe { libc::dlopen(name.as_ptr(), libc::RTLD_NOW) };
        let mut libraries =
            [c"libcublas.so.13", c"libcublas.so.12", c"libcublas.so"].into_iter().map(open);
        let library = libraries.find(|library| !library.is_null()).ok_or("cannot load cuBLAS")?;
        let symbol = |name: &CStr| {
            // SAFETY: the library is loaded.
            let address = unsafe { libc::dlsym(library, name.as_ptr()) };
            assert!(!address.is_null(), "cuBLAS lacks {name:?}");
            address
        };
        let (_current, mut handle) = (ext::make_current(stream.device())?, ptr::null_mut());
        let loan = workspace.device_ptr(stream)?;
        // SAFETY: these are cuBLAS's signatures, and the workspace has that many bytes.
        unsafe {
            let create = mem::transmute::<Handle, Create>(symbol(c"cublasCreate_v2"));
            let set_stream = mem::transmute::<Handle, SetStream>(symbol(c"cublasSetStream_v2"));
            let set_workspace =
                mem::transmute::<Handle, SetWorkspace>(symbol(c"cublasSetWorkspace_v2"));
            assert_eq!(create(&mut handle), 0, "cublasCreate");
            assert_eq!(set_stream(handle, stream.as_raw()), 0, "cublasSetStream");
            assert_eq!(
                set_workspace(handle, loan.as_ptr(), workspace.len()),
                0,
                "cublasSetWorkspace"
            );
            Ok(Self { handle, gemm: mem::transmute::<Handle, Gemm>(symbol(c"cublasGemmEx")) })
        }
    }
}
