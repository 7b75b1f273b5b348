//! The suite's kernels. To add one, give `kernels!` its source and twin, and `Kernels` a method.

use std::collections::HashMap;
use std::sync::Once;
use std::time::Duration;
use std::{fs, thread};

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{self, Buffer, DType, Device, Dyn, Function, LaunchConfig, Module, State, Stream};

use super::numbers::{decode, encode};
use super::twins::{self, Gpu, Kernel, kernels};
pub use super::twins::{FORWARDERS, FORWARDERS_FILE, build_forwarders};
use super::write_whole;
use crate::harness::{Outcome, place};

/// What every kernel's source can use.
const PRELUDE: &str = r#"
#define INDEX (blockIdx.x * (size_t)blockDim.x + threadIdx.x)

// Formats 0, 1 and 2 are f32, bf16 and f16. Values must be exact in them, and normal or zero.
union Bits { float value; unsigned bits; };
__device__ float load_as(unsigned format, const void *from, unsigned index) {
    if (format == 0) return ((const float *)from)[index];
    unsigned h = ((const unsigned short *)from)[index], size = h & 0x7fff;
    Bits x;
    x.bits = format == 1 || size == 0 ? h << 16 : (h & 0x8000) << 16 | (size + (112 << 10)) << 13;
    return x.value;
}
__device__ void store_as(unsigned format, void *to, unsigned index, float value) {
    if (format == 0) { ((float *)to)[index] = value; return; }
    Bits x;
    x.value = value;
    unsigned top = x.bits >> 16, size = x.bits & 0x7fffffff;
    ((unsigned short *)to)[index] = format == 1 || size == 0 ? top : (top & 0x8000) | ((size >> 13) - (112 << 10));
}
"#;

/// The types of `load_as` and `store_as`.
const FORMATS: [DType; 3] = [DType::F32, DType::BF16, DType::F16];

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

    r#"extern "C" __global__ void product(void *c, const void *a, const void *b,
            unsigned m, unsigned k, unsigned n, unsigned format, float least) {
        unsigned at = INDEX;
        if (at >= m * n) return;
        float sum = 0;
        for (unsigned i = 0; i < k; i++) sum += load_as(format, a, at / n * k + i) * load_as(format, b, i * n + at % n);
        store_as(format, c, at, sum < least ? least : sum);
    }"#
    fn product(gpu, c: Ptr<u8>, a: Ptr<u8>, b: Ptr<u8>, m: u32, k: u32, n: u32, format: u32, least: f32) {
        let ([m, k, n], dtype) = ([m, k, n].map(|len| len as usize), FORMATS[format as usize]);
        let [a, b] = [(a, m * k), (b, k * n)].map(|(from, len)| decode(dtype, &gpu.read(from, len * dtype.size())));
        let element = |at| (0..k).map(|i| a[at / n * k + i] * b[i * n + at % n]).sum::<f64>().max(least.into());
        gpu.write(c, &encode(dtype, &(0..m * n).map(element).collect::<Vec<_>>()));
    }

    r#"extern "C" __global__ void fold(unsigned *state, const unsigned *input) {
        *state = (3 * *state + *input) % 1009;
    }"#
    fn fold(gpu, state: Ptr<u32>, input: Ptr<u32>) {
        gpu.write(state, &[(3 * gpu.read(state, 1)[0] + gpu.read(input, 1)[0]) % 1009]);
    }

    r#"extern "C" __global__ void least(
            volatile unsigned *marks, unsigned node, const unsigned *parents, unsigned count, unsigned micros) {
        unsigned least = ~0u;
        for (unsigned i = 0; i < count; i++) if (marks[parents[i]] < least) least = marks[parents[i]];
        for (unsigned i = 0; i < 4 * micros; i++) marks[node] = marks[node];
        marks[node] = least;
    }"#
    fn least(gpu, marks: Ptr<u32>, node: u32, parents: Ptr<u32>, count: u32, micros: u32) {
        let read = |parent: &u32| gpu.read(marks.offset(*parent as usize), 1)[0];
        let least = gpu.read(parents, count as usize).iter().map(read).min();
        thread::sleep(Duration::from_micros(micros.into()));
        gpu.write(marks.offset(node as usize), &[least.unwrap_or(u32::MAX)]);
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

    r#"extern "C" __global__ void address_of(unsigned long long *out, const unsigned *x) {
        *out = (unsigned long long)x;
    }"#
    fn address_of(gpu, out: Ptr<u64>, x: Ptr<u32>) {
        gpu.write(out, &[x.address() as u64]);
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

    /// Like [`add`](Self::add), as a cooperative launch.
    #[track_caller]
    pub fn add_cooperatively<S: State>(
        &self,
        stream: &Stream<S>,
        x: &Buffer<u32>,
        amount: u32,
    ) -> hip::Result<()> {
        let mut launch = stream.kernel(self.function("add"));
        launch.arg(x).arg(amount).arg(x.len());
        // SAFETY: the kernel stays within the `n` elements of `x`.
        unsafe { launch.launch_cooperative(LaunchConfig::for_len(x.len())) }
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

    pub fn format_of(dtype: DType) -> u32 {
        FORMATS.iter().position(|&known| known == dtype).expect("a type that `product` knows")
            as u32
    }

    /// `y = max(weights × x, least)`
    #[track_caller]
    pub fn linear(
        &self,
        stream: &Stream,
        y: &Buffer<Dyn>,
        weights: &Buffer<Dyn>,
        x: &Buffer<Dyn>,
        least: f32,
    ) -> hip::Result<()> {
        assert_eq!(
            (weights.len(), weights.dtype(), x.dtype()),
            (y.len() * x.len(), y.dtype(), y.dtype())
        );
        let mut launch = stream.kernel(self.function("product"));
        launch.arg(y).arg(weights).arg(x).arg(y.len() as u32).arg(x.len() as u32).arg(1_u32);
        launch.arg(Self::format_of(y.dtype())).arg(least);
        // SAFETY: the lengths and types fit one another.
        unsafe { launch.launch(LaunchConfig::for_len(y.len())) }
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
