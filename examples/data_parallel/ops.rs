//! The four kernels that the network needs, behind safe functions.

use rccl::hip::emulator::{self, Ptr};
use rccl::hip::{Buffer, Function, LaunchConfig, Result, Stream};

use crate::common;

const SOURCE: &str = r#"
struct Shape { unsigned rows, columns, row_step, column_step; };
#define EACH(i, n) size_t i = blockIdx.x * (size_t)blockDim.x + threadIdx.x; if (i < (n))

extern "C" __global__ void product(float *c, float scale, const float *a, Shape sa, const float *b, Shape sb) {
    EACH(i, sa.rows * sb.columns) {
        float sum = 0;
        for (unsigned k = 0; k < sa.columns; k++)
            sum += a[i / sb.columns * sa.row_step + k * sa.column_step] * b[k * sb.row_step + i % sb.columns * sb.column_step];
        c[i] = scale * sum;
    }
}
extern "C" __global__ void apply_tanh(float *x, size_t n) { EACH(i, n) x[i] = tanhf(x[i]); }
extern "C" __global__ void tanh_backward(float *d, const float *y, size_t n) { EACH(i, n) d[i] *= 1 - y[i] * y[i]; }
extern "C" __global__ void add_scaled(float *y, float a, const float *x, size_t n) { EACH(i, n) y[i] += a * x[i]; }
"#;

pub(crate) struct Matrix {
    pub(crate) data: Buffer<f32>,
    /// The kernel's `Shape`.
    shape: [u32; 4],
}

impl Matrix {
    pub(crate) fn new(data: Buffer<f32>, rows: usize, columns: usize) -> Self {
        assert_eq!(data.len(), rows * columns);
        Self {
            data,
            shape: [rows, columns, columns, 1]
                .map(|size| u32::try_from(size).expect("a small matrix")),
        }
    }

    pub(crate) fn transposed(&self) -> Self {
        let [rows, columns, row_step, column_step] = self.shape;
        Self { data: self.data.clone(), shape: [columns, rows, column_step, row_step] }
    }

    fn size(&self) -> (usize, usize) {
        (self.shape[0] as usize, self.shape[1] as usize)
    }
}

pub(crate) struct Ops {
    stream: Stream,
    product: Function,
    tanh: Function,
    tanh_backward: Function,
    add_scaled: Function,
}

impl Ops {
    pub(crate) fn new(stream: &Stream) -> Result<Self> {
        let names = ["product", "apply_tanh", "tanh_backward", "add_scaled"];
        let [product, tanh, tanh_backward, add_scaled] =
            common::kernels(stream.device(), SOURCE, names)?;
        Ok(Self { stream: stream.clone(), product, tanh, tanh_backward, add_scaled })
    }

    pub(crate) fn product(&self, a: &Matrix, b: &Matrix) -> Result<Matrix> {
        let (rows, columns) = (a.size().0, b.size().1);
        let c = Matrix::new(self.stream.alloc(rows * columns)?, rows, columns);
        self.product_into(&c, 1.0, a, b).map(|()| c)
    }

    pub(crate) fn product_into(
        &self,
        c: &Matrix,
        scale: f32,
        a: &Matrix,
        b: &Matrix,
    ) -> Result<()> {
        assert_eq!((a.size().1, c.size()), (b.size().0, (a.size().0, b.size().1)));
        let mut launch = self.stream.kernel(&self.product);
        launch.arg(&c.data).arg(scale).arg(&a.data).arg(a.shape).arg(&b.data).arg(b.shape);
        // SAFETY: the sizes agree, and each shape lies within its buffer.
        unsafe { launch.launch(LaunchConfig::for_len(c.data.len())) }
    }

    pub(crate) fn tanh(&self, x: &Buffer<f32>) -> Result<()> {
        // SAFETY: the kernel stays within the `n` floats of `x`.
        unsafe {
            self.stream
                .kernel(&self.tanh)
                .arg(x)
                .arg(x.len())
                .launch(LaunchConfig::for_len(x.len()))
        }
    }

    pub(crate) fn tanh_backward(&self, gradient: &Buffer<f32>, output: &Buffer<f32>) -> Result<()> {
        let n = gradient.len().min(output.len());
        // SAFETY: both have `n` floats.
        unsafe {
            self.stream
                .kernel(&self.tanh_backward)
                .arg(gradient)
                .arg(output)
                .arg(n)
                .launch(LaunchConfig::for_len(n))
        }
    }

    pub(crate) fn add_scaled(&self, y: &Buffer<f32>, scale: f32, x: &Buffer<f32>) -> Result<()> {
        let n = y.len().min(x.len());
        // SAFETY: both have `n` floats.
        unsafe {
            self.stream
                .kernel(&self.add_scaled)
                .arg(y)
                .arg(scale)
                .arg(x)
                .arg(n)
                .launch(LaunchConfig::for_len(n))
        }
    }
}

/// The same kernels in Rust, for when there is no GPU.
pub(crate) fn teach_the_emulator() {
    type Floats = Ptr<f32>;
    emulator::register_kernel(
        "product",
        |launch, (c, scale, a, sa, b, sb): (Floats, f32, Floats, [u32; 4], Floats, [u32; 4])| {
            let ([rows, inner, a_row, a_column], [_, columns, b_row, b_column]) =
                (sa.map(|n| n as usize), sb.map(|n| n as usize));
            let (a, b) = (launch.read(a, rows * inner), launch.read(b, inner * columns));
            let term = |i: usize, k: usize| {
                a[i / columns * a_row + k * a_column] * b[k * b_row + i % columns * b_column]
            };
            launch.write(
                c,
                &Vec::from_iter(
                    (0..rows * columns)
                        .map(|i| scale * (0..inner).map(|k| term(i, k)).sum::<f32>()),
                ),
            );
        },
    );
    emulator::register_kernel("apply_tanh", |launch, (x, n): (Floats, usize)| {
        launch.update(x, n, |x| x.iter_mut().for_each(|x| *x = x.tanh()));
    });
    emulator::register_kernel("tanh_backward", |launch, (d, y, n): (Floats, Floats, usize)| {
        launch.update(d, n, |d| {
            d.iter_mut().zip(launch.read(y, n)).for_each(|(d, y)| *d *= 1.0 - y * y)
        });
    });
    emulator::register_kernel(
        "add_scaled",
        |launch, (y, a, x, n): (Floats, f32, Floats, usize)| {
            launch.update(y, n, |y| {
                y.iter_mut().zip(launch.read(x, n)).for_each(|(y, x)| *y += a * x)
            });
        },
    );
}
