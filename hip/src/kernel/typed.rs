//! Kernels whose parameters are declared in Rust, and checked once.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::names::KernelName;
use super::parameter_type::ParameterType;
use super::{CompileOptions, Function, Launch, Module};
use crate::base::{Call, Element, Result, State};
use crate::buffer::{Buffer, ManagedBuffer, PinnedBuffer};
use crate::stream::Stream;

/// A kernel's name and its parameters, which are a tuple of up to 24 types.
///
/// A parameter is a [`Pointer`], or any [`Pod`] by value. A `bool` is a `u8`.
///
/// ```no_run
/// use hip::{CompileOptions, Device, KernelSignature, LaunchConfig, Module, Pointer};
///
/// const SOURCE: &str = r#"extern "C" __global__ void scale(float *x, float factor, int n) {
///     if (threadIdx.x < n) x[threadIdx.x] *= factor;
/// }"#;
/// const SCALE: KernelSignature<(Pointer<f32>, f32, i32)> = KernelSignature::new("scale");
///
/// let device = Device::new(0)?;
/// let code = device.compile_with(SOURCE, &CompileOptions::new().kernel(&SCALE))?;
/// // SAFETY: this is the compiler's output.
/// let scale = unsafe { Module::load(&device, code) }?.typed_function(&SCALE)?;
///
/// let stream = device.stream()?;
/// let x = stream.upload(&[1.0, 2.0])?;
/// // SAFETY: the kernel stays within the two floats of `x`.
/// unsafe { stream.typed_kernel(&scale, (&x, 3.0, 2)).launch(LaunchConfig::new(1, 2)) }?;
/// # Ok::<(), hip::Error>(())
/// ```
pub struct KernelSignature<P> {
    name: &'static str,
    parameters: PhantomData<fn() -> P>,
}

/// A parameter that points to elements of type `T`. Its argument is a reference to any kind of buffer,
/// or an `Option<&Buffer<T>>`. `Pointer<Dyn>` suits every pointer of C++.
pub struct Pointer<T>(PhantomData<fn() -> T>);

/// A kernel that has been checked against a [`KernelSignature`], for [`Stream::typed_kernel`].
pub struct TypedFunction<P> {
    function: Function,
    are_types_checked: bool,
    parameters: PhantomData<fn() -> P>,
}

/// A tuple that can be the parameters of a [`KernelSignature`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of a kernel's parameters",
    note = "write a tuple of `Pointer<T>` and `Pod` types, such as `(Pointer<f32>, i32)` or `(u8,)`"
)]
pub trait Parameters: sealed::Parameters {}

/// A tuple with an argument for each of the parameters `P`.
#[diagnostic::on_unimplemented(
    message = "the arguments `{Self}` do not suit the kernel's parameters `{P}`"
)]
pub trait Arguments<'a, P>: sealed::Arguments<'a, P> {}

mod sealed {
    use super::{Launch, ParameterType};

    pub trait Parameter {
        fn describe() -> ParameterType;
    }

    pub trait Parameters {
        fn describe() -> Vec<ParameterType>;
    }

    #[diagnostic::on_unimplemented(message = "the kernel takes `{P}` here, not `{Self}`")]
    pub trait Argument<'a, P> {
        fn add_to(self, launch: &mut Launch<'a>);
    }

    pub trait Arguments<'a, P> {
        fn add_to(self, launch: &mut Launch<'a>);
    }
}

impl<T: Pod> sealed::Parameter for T {
    fn describe() -> ParameterType {
        ParameterType::value::<T>()
    }
}

impl<T: Element> sealed::Parameter for Pointer<T> {
    fn describe() -> ParameterType {
        ParameterType::pointer::<T>()
    }
}

macro_rules! arguments {
    ($($bound:ident: $argument:ty as $parameter:ty => $add:ident;)*) => {$(
        impl<'a, T: $bound> sealed::Argument<'a, $parameter> for $argument {
            #[inline]
            fn add_to(self, launch: &mut Launch<'a>) {
                launch.$add(self);
            }
        }
    )*};
}

arguments! {
    Pod: T as T => arg;
    Element: &'a Buffer<T> as Pointer<T> => arg;
    Element: Option<&'a Buffer<T>> as Pointer<T> => optional_arg;
    Pod: &'a PinnedBuffer<T> as Pointer<T> => arg;
    Pod: &'a ManagedBuffer<T> as Pointer<T> => arg;
}

/// Implements the traits for this tuple, and for each shorter one.
macro_rules! tuples {
    (@one $($P:ident $A:ident)*) => {
        impl<$($P: sealed::Parameter),*> Parameters for ($($P,)*) {}

        impl<$($P: sealed::Parameter),*> sealed::Parameters for ($($P,)*) {
            fn describe() -> Vec<ParameterType> {
                vec![$($P::describe()),*]
            }
        }

        impl<'a, $($P, $A: sealed::Argument<'a, $P>),*> Arguments<'a, ($($P,)*)> for ($($A,)*) {}

        impl<'a, $($P, $A: sealed::Argument<'a, $P>),*> sealed::Arguments<'a, ($($P,)*)> for ($($A,)*) {
            #[inline]
            #[allow(non_snake_case, unused_variables, reason = "there may be any number")]
            fn add_to(self, launch: &mut Launch<'a>) {
                let ($($A,)*) = self;
                $($A.add_to(launch);)*
            }
        }
    };
    () => { tuples!(@one); };
    ($P:ident $A:ident $($rest:ident)*) => {
        tuples!(@one $P $A $($rest)*);
        tuples!($($rest)*);
    };
}

tuples!(
    P0 A0 P1 A1 P2 A2 P3 A3 P4 A4 P5 A5 P6 A6 P7 A7 P8 A8 P9 A9 P10 A10 P11 A11 P12 A12 P13 A13 P14 A14
    P15 A15 P16 A16 P17 A17 P18 A18 P19 A19 P20 A20 P21 A21 P22 A22 P23 A23
);

impl<P: Parameters> KernelSignature<P> {
    /// `name` is as in the source, such as `scale` or `ops::scale<float>`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, parameters: PhantomData }
    }
}

impl CompileOptions {
    /// Has the code record the types of this kernel's parameters, so that
    /// [`Module::typed_function`] can check them even if it is `extern "C"`. It also instantiates a
    /// template.
    pub fn kernel<P: Parameters>(mut self, signature: &KernelSignature<P>) -> Self {
        if !self.typed.contains(&signature.name) {
            self.typed.push(signature.name);
        }
        self
    }
}

impl Module {
    /// Finds a kernel as [`function`](Self::function) does, and checks its parameters.
    ///
    /// Their number and sizes are compared with the code's metadata. Their types are compared too if
    /// the kernel's symbol is mangled, or if it was given to [`CompileOptions::kernel`]. A number must
    /// then have the same type and sign, also behind a pointer. A struct is known only by its size, and
    /// a pointer to one suits any [`Pointer`].
    ///
    /// # Errors
    /// If there is no such kernel, or a parameter differs.
    #[track_caller]
    pub fn typed_function<P: Parameters>(
        &self,
        signature: &KernelSignature<P>,
    ) -> Result<TypedFunction<P>> {
        let (call, function) =
            (Call::here("Module::typed_function"), self.function(signature.name)?);
        let (declared, name) = (P::describe(), KernelName::new(function.name()));
        let probes = self.all_kernels().unwrap_or_default();
        let types = (name.parameters())
            .or_else(|| probes.iter().find_map(|probe| probe.parameters_of(name.symbol())));
        let sizes = function.0.parameters.as_deref();
        let differs = |problem| Err(call.bad_argument(format!("{} {problem}", name.name())));
        let count = types.as_ref().map(Vec::len).or(sizes.map(<[_]>::len));
        if let Some(count) = count.filter(|&count| count != declared.len()) {
            return differs(format!(
                "takes {count} parameters, but its signature has {}",
                declared.len()
            ));
        }
        for (index, own) in declared.iter().enumerate() {
            let wrong_type = types.as_ref().map(|all| all[index]).filter(|cpp| !own.suits(cpp));
            let wrong_size = (sizes.and_then(|all| all.get(index)))
                .filter(|real| real.size != own.size || (own.is_pointer && !real.is_pointer));
            let real = (wrong_type.map(|cpp| format!("`{cpp}`")))
                .or(wrong_size.map(|real| format!("a value of {} bytes", real.size)));
            if let Some(real) = real {
                return differs(format!(
                    "takes {real} as parameter {index} (from 0), but its signature has `{own}`"
                ));
            }
        }
        Ok(TypedFunction { are_types_checked: types.is_some(), function, parameters: PhantomData })
    }
}

impl<P> TypedFunction<P> {
    /// The kernel, for its attributes and occupancy.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// False if only the number and sizes of its parameters could be checked, as on the emulator.
    pub fn are_types_checked(&self) -> bool {
        self.are_types_checked
    }
}

impl<S: State> Stream<S> {
    /// Like [`kernel`](Self::kernel), with all the arguments as a tuple. One of the wrong type, or the
    /// wrong number of them, does not compile.
    #[inline]
    pub fn typed_kernel<'a, P>(
        &'a self,
        function: &'a TypedFunction<P>,
        arguments: impl Arguments<'a, P>,
    ) -> Launch<'a> {
        let mut launch = self.kernel(&function.function);
        arguments.add_to(&mut launch);
        launch
    }
}

impl<P> Clone for KernelSignature<P> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<P> Copy for KernelSignature<P> {}

impl<P> Clone for TypedFunction<P> {
    fn clone(&self) -> Self {
        Self { function: self.function.clone(), ..*self }
    }
}

impl<P> fmt::Debug for KernelSignature<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("KernelSignature").field(&self.name).finish()
    }
}

impl<T> fmt::Debug for Pointer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Pointer")
    }
}

impl<P> fmt::Debug for TypedFunction<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedFunction").field(&self.function).finish()
    }
}
