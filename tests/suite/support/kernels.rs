//! The suite's kernels. To add one, give `kernels!` its source and twin, and `Kernels` a method.

use std::collections::HashMap;
use std::sync::Once;
use std::time::Duration;
use std::{fs, thread};

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{self, Buffer, Device, Function, LaunchConfig, Module, State, Stream};

use super::twins::{self, Gpu, Kernel, kernels};
pub use super::twins::{FORWARDERS, FORWARDERS_FILE, build_forwarders};
use super::write_whole;
use crate::harness::{Outcome, place};

/// What every kernel's source can use.
const PRELUDE: &str = r#"
#define INDEX (blockIdx.x * (size_t)blockDim.x + threadIdx.x)
"#;

kernels! {
    r#"extern "C" __global__ void add(unsigned *x, unsigned amount, size_t n) {
        if (INDEX < n) x[INDEX] += amount;
    }"#
    fn add(gpu, x: Ptr<u32>, amount: u32, n: usize) {
        let sums: Vec<_> = gpu.read(x, n).iter().map(|x| x.wrapping_add(amount)).collect();
        gpu.write(x, &sums);
    }

    r#"extern "C" __global__ void combine(
            float *out, float a, const float *x, float b, const float *y, float c, size_t n) {
        if (INDEX < n) out[INDEX] = a * x[INDEX] + b * y[INDEX] + c;
    }"#
    fn combine(gpu, out: Ptr<f32>, a: f32, x: Ptr<f32>, b: f32, y: Ptr<f32>, c: f32, n: usize) {
        let pairs = gpu.read(x, n).into_iter().zip(gpu.read(y, n));
        gpu.write(out, &pairs.map(|(x, y)| a * x + b * y + c).collect::<Vec<_>>());
    }

    r#"extern "C" __global__ void fold(unsigned *state, const unsigned *input) {
        *state = (3 * *state + *input) % 1009;
    }"#
    fn fold(gpu, state: Ptr<u32>, input: Ptr<u32>) {
        gpu.write(state, &[(3 * gpu.read(state, 1)[0] + gpu.read(input, 1)[0]) % 1009]);
    }

    r#"extern "C" __global__ void shape(unsigned *out) {
        out[0] = gridDim.x; out[1] = gridDim.y; out[2] = gridDim.z;
        out[3] = blockDim.x; out[4] = blockDim.y; out[5] = blockDim.z;
    }"#
    fn shape(gpu, out: Ptr<u32>) {
        gpu.write(out, &[gpu.grid, gpu.block].concat());
    }

    r#"extern "C" __global__ void widen(
            unsigned long long *out, unsigned char a, unsigned long long b, unsigned short c, double d) {
        out[0] = a; out[1] = b; out[2] = c; out[3] = (unsigned long long)d;
    }"#
    fn widen(gpu, out: Ptr<u64>, a: u8, b: u64, c: u16, d: f64) {
        gpu.write(out, &[a.into(), b, c.into(), d as u64]);
    }

    r#"extern "C" __global__ void spin(volatile unsigned *flag) {
        while (*flag == 0) {}
    }"#
    fn spin(gpu, flag: Ptr<u32>) {
        while gpu.read(flag, 1) == [0] {
            thread::sleep(Duration::from_micros(200));
        }
    }
}

/// The kernels, loaded on one device.
#[derive(Clone)]
pub struct Kernels(HashMap<&'static str, Function>);

impl Kernels {
    /// Their code for `device`. It is compiled once for the whole suite.
    pub fn code(device: &Device) -> Outcome<Vec<u8>> {
        static TWINS: Once = Once::new();
        TWINS.call_once(twins::install);

        let (runtime, architecture) = (hip::Runtime::get()?, device.architecture()?);
        let name = format!("kernels-{}-{architecture}", runtime.backend());
        let stored = place().scratch.with_file_name(name);
        if !stored.exists() {
            let sources: Vec<_> = KERNELS.iter().map(|kernel| kernel.source).collect();
            let code = device.compile(&format!("{PRELUDE}{}\n", sources.join("\n")))?;
            write_whole(&stored, code.as_bytes())?;
        }
        Ok(fs::read(stored)?)
    }

    pub fn load(device: &Device) -> Outcome<Self> {
        // SAFETY: this is the compiler's output.
        let module = unsafe { Module::load(device, Self::code(device)?) }?;
        let find = |kernel: &Kernel| Ok((kernel.name, module.function(kernel.name)?));
        KERNELS.iter().map(find).collect::<Outcome<_>>().map(Self)
    }

    pub fn function(&self, name: &str) -> &Function {
        &self.0[name]
    }

    /// `x += amount`
    #[track_caller]
    pub fn add<S: State>(
        &self,
        stream: &Stream<S>,
        x: &Buffer<u32>,
        amount: u32,
    ) -> hip::Result<()> {
        let mut launch = stream.kernel(self.function("add"));
        // SAFETY: the kernel stays within the `n` elements of `x`.
        unsafe { launch.arg(x).arg(amount).arg(x.len()).launch(LaunchConfig::for_len(x.len())) }
    }

    /// `out = a * x + b * y + c`, where `out` may be `x` or `y`.
    #[track_caller]
    pub fn combine<S: State>(
        &self,
        stream: &Stream<S>,
        out: &Buffer<f32>,
        [(a, x), (b, y)]: [(f32, &Buffer<f32>); 2],
        c: f32,
    ) -> hip::Result<()> {
        let n = out.len();
        assert_eq!((x.len(), y.len()), (n, n));
        let mut launch = stream.kernel(self.function("combine"));
        launch.arg(out).arg(a).arg(x).arg(b).arg(y).arg(c).arg(n);
        // SAFETY: the kernel stays within `n` elements, which all three have.
        unsafe { launch.launch(LaunchConfig::for_len(n)) }
    }

    /// `state = (3 * state + input) mod 1009`
    #[track_caller]
    pub fn fold<S: State>(
        &self,
        stream: &Stream<S>,
        state: &Buffer<u32>,
        input: &Buffer<u32>,
    ) -> hip::Result<()> {
        assert_eq!((state.len(), input.len()), (1, 1));
        let mut launch = stream.kernel(self.function("fold"));
        // SAFETY: the kernel uses one element of each.
        unsafe { launch.arg(state).arg(input).launch(LaunchConfig::new(1, 1)) }
    }
}
