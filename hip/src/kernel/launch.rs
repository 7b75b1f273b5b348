//! Building a kernel's arguments, and launching it.

use std::ffi::c_void;
use std::mem::{self, MaybeUninit};
use std::{fmt, ptr};

use smallvec::SmallVec;

use super::signature::Signature;
use super::{Function, LaunchConfig};
use crate::base::{Call, Element, Error, Result, State};
use crate::buffer::{AsSpan, Buffer, KernelArg};
use crate::driver::ffi;
use crate::stream::Stream;
use crate::submit::{self, Operand, Reach, StreamState, Submission};
use crate::track::Access;

/// Up to this many arguments need no heap, if the wide ones have up to twice as many words in all.
const INLINE_ARGUMENTS: usize = 16;
const LAUNCH: &str = "Launch::launch";
const WORD: usize = size_of::<u64>();

#[derive(Clone, Copy)]
struct Argument<'a> {
    /// Its bytes or, if it is wider than this, where they start in `Launch::wide`.
    word: u64,
    size: usize,
    /// The memory that it points to, if it is a buffer.
    operand: Option<Operand<'a>>,
}

/// A kernel launch that is being put together, from [`Stream::kernel`].
#[must_use = "nothing runs until `launch` is called"]
#[doc(alias = "LaunchArgs")]
pub struct Launch<'a> {
    stream: &'a StreamState,
    pub(super) function: &'a Function,
    /// They borrow for `'a`. If the type said so, `SmallVec`'s destructor would keep those borrows
    /// until the end of the builder's scope.
    arguments: SmallVec<[Argument<'static>; INLINE_ARGUMENTS]>,
    signature: Signature,
    wide: SmallVec<[u64; 2 * INLINE_ARGUMENTS]>,
    /// Buffers that the kernel reaches through addresses in other arguments.
    indirect: Vec<Operand<'a>>,
}

impl<S: State> Stream<S> {
    /// Starts building a launch of `function` on this stream.
    ///
    /// ```no_run
    /// use hip::{Device, LaunchConfig, Module};
    ///
    /// let device = Device::new(0)?;
    /// let code = device.compile(r#"
    ///     extern "C" __global__ void scale(float *x, float factor, size_t n) {
    ///         size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x;
    ///         if (i < n) x[i] *= factor;
    ///     }"#)?;
    /// // SAFETY: this is the compiler's output.
    /// let scale = unsafe { Module::load(&device, &code) }?.function("scale")?;
    ///
    /// let stream = device.stream()?;
    /// let x = stream.upload(&[1.0_f32, 2.0])?;
    /// // SAFETY: the kernel stays within the `n` floats of `x`.
    /// unsafe { stream.kernel(&scale).arg(&x).arg(3.0_f32).arg(x.len()).launch(LaunchConfig::for_len(x.len())) }?;
    /// assert_eq!(stream.download(&x)?, [3.0, 6.0]);
    /// # Ok::<(), hip::Error>(())
    /// ```
    #[inline]
    #[doc(alias(
        "hipModuleLaunchKernel",
        "hipLaunchKernelGGL",
        "cuLaunchKernel",
        "cudaLaunchKernel",
        "launch_builder"
    ))]
    pub fn kernel<'a>(&'a self, function: &'a Function) -> Launch<'a> {
        Launch {
            stream: &self.inner,
            function,
            arguments: SmallVec::new(),
            signature: Signature::EMPTY,
            wide: SmallVec::new(),
            indirect: Vec::new(),
        }
    }
}

impl<'a> Launch<'a> {
    /// Adds the next argument.
    #[inline]
    pub fn arg(&mut self, argument: impl KernelArg<'a>) -> &mut Self {
        argument.pass_to(
            #[inline(always)]
            |bytes, operand| self.push(bytes, operand),
        );
        self
    }

    /// Adds the next argument, which is a pointer to `buffer`, or null for `None`.
    #[inline]
    pub fn optional_arg<T: Element>(&mut self, buffer: Option<&'a Buffer<T>>) -> &mut Self {
        match buffer {
            Some(buffer) => self.arg(buffer),
            None => self.arg(0_usize),
        }
    }

    /// Adds the next argument by value, as its bytes. For a type that is known only at run time.
    #[inline]
    pub fn arg_bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.push(bytes, None);
        self
    }

    /// Declares a buffer that the kernel reaches by its [`address`](Buffer::address), in a struct or a
    /// table of pointers, so that it outlives the kernel too.
    pub fn uses<T: Element>(&mut self, buffer: &'a Buffer<T>) -> &mut Self {
        self.indirect.push(buffer.span().operand);
        self
    }

    /// Inlined, the size is a constant and this is a few stores.
    #[inline(always)]
    fn push(&mut self, bytes: &[u8], operand: Option<Operand<'a>>) {
        let word = if bytes.len() <= WORD { to_word(bytes) } else { self.push_wide(bytes) };
        self.signature = self.signature.then(bytes.len(), operand.is_some());
        let argument = Argument { word, size: bytes.len(), operand };
        // SAFETY: only methods of this builder read it, and `'a` lasts through their calls. It has no
        // destructor.
        self.arguments.push(unsafe { mem::transmute::<Argument<'a>, Argument<'static>>(argument) });
    }

    fn push_wide(&mut self, bytes: &[u8]) -> u64 {
        let start = self.wide.len();
        self.wide.extend(bytes.chunks(WORD).map(to_word));
        start as u64
    }

    #[inline]
    fn pointer_to(&self, argument: &Argument<'a>) -> *mut c_void {
        let start = if argument.size <= WORD {
            &raw const argument.word
        } else {
            self.wide.as_ptr().wrapping_add(argument.word as usize)
        };
        start.cast_mut().cast()
    }

    /// Enqueues the kernel. It does not wait for it, and can be captured. It can be called again.
    ///
    /// # Errors
    /// If the shape is past a limit, or if the number or sizes of the arguments are not what the
    /// kernel's metadata says. The driver does not see such a launch.
    ///
    /// # Safety
    /// With these arguments and this shape, the kernel must touch only the buffers that it was
    /// given, and stay within them. The checks above compare only sizes, not types, and are skipped
    /// if the kernel's parameters are unknown.
    #[inline]
    #[track_caller]
    pub unsafe fn launch(&self, config: LaunchConfig) -> Result<()> {
        // Inlined, most of these checks are of constants.
        let (call, kernel) = (Call::here(LAUNCH), &self.function.0);
        let (grid, block) = config.check_axes(call, kernel.limits)?;
        kernel.check_threads(call, config.block.x * config.block.y * config.block.z)?;
        // SAFETY: the caller vouches for the kernel.
        unsafe { self.enqueue::<false>(grid, block, config.shared_bytes) }
    }

    /// # Safety
    /// As for `launch`.
    #[track_caller]
    pub(super) unsafe fn enqueue<const IS_COOPERATIVE: bool>(
        &self,
        grid: [u32; 3],
        block: [u32; 3],
        shared_bytes: usize,
    ) -> Result<()> {
        let call = Call::here(if IS_COOPERATIVE { "Launch::launch_cooperative" } else { LAUNCH });
        let (kernel, arguments) = (&self.function.0, &self.arguments[..]);
        if *self.function.device() != self.stream.device {
            return Err(self.on_wrong_device(call));
        }
        if kernel.signature.is_none_or(|signature| !signature.admits(self.signature)) {
            self.check_arguments(call)?;
        }
        let (mut inline, mut spilled) = ([MaybeUninit::uninit(); INLINE_ARGUMENTS], Vec::new());
        let pointers = if arguments.len() <= INLINE_ARGUMENTS {
            &mut inline[..]
        } else {
            spilled.reserve(arguments.len());
            spilled.spare_capacity_mut()
        };

        submit::submit(self.stream, call, |work| {
            if IS_COOPERATIVE {
                work.declare_cooperative()?;
            }
            let shared =
                if shared_bytes == 0 { 0 } else { kernel.allow_shared(call, shared_bytes)? };
            for (argument, pointer) in arguments.iter().zip(&mut *pointers) {
                if let Some(operand) = argument.operand {
                    declare(work, operand)?;
                }
                pointer.write(self.pointer_to(argument));
            }
            self.indirect.iter().try_for_each(|&operand| declare(work, operand))?;
            let ([gx, gy, gz], [bx, by, bz]) = (grid, block);
            if gx == 0 || gy == 0 || gz == 0 {
                return Ok(());
            }
            if let Some(capture) = &work.capture {
                capture.keep_kernel(kernel);
            }
            let _kernels = work.context().workarounds.lock_kernels();
            // SAFETY: the driver only reads the arguments, and copies them before it returns. The buffers
            // and the module outlive the kernel, and the caller vouches for what that does.
            unsafe {
                if IS_COOPERATIVE {
                    let (f, all) = (kernel.raw.0, pointers.as_mut_ptr().cast());
                    return ffi!(
                        work.context(),
                        hipModuleLaunchCooperativeKernel(
                            f,
                            gx,
                            gy,
                            gz,
                            bx,
                            by,
                            bz,
                            shared,
                            work.raw(),
                            all
                        )
                    );
                }
                ffi!(
                    work.context(),
                    hipModuleLaunchKernel(
                        kernel.raw.0,
                        gx,
                        gy,
                        gz,
                        bx,
                        by,
                        bz,
                        shared,
                        work.raw(),
                        pointers.as_mut_ptr().cast::<*mut c_void>(),
                        ptr::null_mut()
                    )
                )
            }
        })
    }

    #[cold]
    fn on_wrong_device(&self, call: Call) -> Error {
        let (loaded, own) = (self.function.device().ordinal(), self.stream.device.ordinal());
        self.mismatch(
            call,
            format_args!("is loaded on device {loaded}, but the stream is of device {own}"),
        )
    }

    #[inline(never)]
    fn check_arguments(&self, call: Call) -> Result<()> {
        let Some(parameters) = &self.function.0.parameters else { return Ok(()) };
        if parameters.len() != self.arguments.len() {
            return Err(self.mismatch(
                call,
                format_args!(
                    "takes {} arguments, but was given {}",
                    parameters.len(),
                    self.arguments.len()
                ),
            ));
        }
        for (index, (parameter, argument)) in parameters.iter().zip(&self.arguments).enumerate() {
            let is_buffer = argument.operand.is_some();
            if parameter.size != argument.size || (is_buffer && !parameter.is_pointer) {
                let given = if is_buffer {
                    "a buffer".to_owned()
                } else {
                    format!("{} bytes", argument.size)
                };
                return Err(self.mismatch(call, format_args!("takes a value of {} bytes as argument {index} (from 0), but was given {given}", parameter.size)));
            }
        }
        Ok(())
    }

    #[cold]
    fn mismatch(&self, call: Call, problem: fmt::Arguments<'_>) -> Error {
        call.bad_argument(format_args!("{} {problem}", self.function.name()))
    }
}

#[inline(always)]
fn declare(work: &mut Submission<'_>, operand: Operand<'_>) -> Result<()> {
    work.declare(operand, Access::Write, Reach::EnabledPeers)
}

/// At most a word of bytes, followed by zeros.
#[inline]
fn to_word(bytes: &[u8]) -> u64 {
    let mut word = [0; WORD];
    word[..bytes.len()].copy_from_slice(bytes);
    u64::from_ne_bytes(word)
}

impl fmt::Debug for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Launch")
            .field("function", self.function)
            .field("arguments", &self.arguments.len())
            .finish()
    }
}
