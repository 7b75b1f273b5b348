//! What the emulator runs in place of the kernels of `kernels.hip`.

use rccl::hip::emulator::{Launch, Ptr, register_kernel};

use crate::kernels::{Attention, PARTIAL_SUMS};

type Floats = Ptr<f32>;
type AttentionParameters = (usize, Floats, Floats, Floats, Ptr<u32>, Attention);

pub(crate) fn register() {
    register_kernel("sum_squares", sum_squares);
    register_kernel("rms_norm", rms_norm);
    register_kernel("rotate_and_cache", rotate_and_cache);
    register_kernel("score", score);
    register_kernel("attend", attend);
    register_kernel("swiglu", swiglu);
}

fn sum_squares(gpu: &Launch, (n, sums, x, width): (usize, Floats, Floats, u32)) {
    let x = gpu.read(x, n / PARTIAL_SUMS * width as usize);
    let part =
        |row: &[f32], first| row.iter().skip(first).step_by(PARTIAL_SUMS).map(|x| x * x).sum();
    let parts =
        x.chunks(width as usize).flat_map(|row| (0..PARTIAL_SUMS).map(move |at| part(row, at)));
    gpu.write(sums, &Vec::from_iter(parts));
}

fn rms_norm(
    gpu: &Launch,
    (n, out, x, sums, weights, width, epsilon): (usize, Floats, Floats, Floats, Floats, u32, f32),
) {
    let width = width as usize;
    let (mut x, weights) = (gpu.read(x, n), gpu.read(weights, width));
    let sums = gpu.read(sums, n / width * PARTIAL_SUMS);
    for (row, sums) in x.chunks_mut(width).zip(sums.chunks(PARTIAL_SUMS)) {
        let norm = (sums.iter().sum::<f32>() / width as f32 + epsilon).sqrt();
        row.iter_mut().zip(&weights).for_each(|(x, weight)| *x = *x / norm * weight);
    }
    gpu.write(out, &x);
}

fn rotate_and_cache(gpu: &Launch, (n, qkv, cache, angles, start, shape): AttentionParameters) {
    let [heads, kv_heads, head_dim, _] = shape.sizes();
    let positions = gpu.read(start, 1)[0] as usize..;
    let mut rows = gpu.read(qkv, 2 * n);
    for (row, position) in rows.chunks_mut(shape.qkv_width()).zip(positions) {
        let angles = gpu.read(angles.offset(position * head_dim), head_dim);
        for head in row.chunks_mut(head_dim).take(heads + kv_heads) {
            let (first, second) = head.split_at_mut(head_dim / 2);
            for ((x, y), &[cosine, sine]) in first.iter_mut().zip(second).zip(angles.as_chunks().0)
            {
                (*x, *y) = (*x * cosine - *y * sine, *y * cosine + *x * sine);
            }
        }
        gpu.write(cache.offset(position * 2 * kv_heads * head_dim), &row[heads * head_dim..]);
    }
    gpu.write(qkv, &rows);
}

/// For each position that a head of a row attends to: the key, and then the value.
fn cached(
    gpu: &Launch,
    cache: Floats,
    shape: Attention,
    head: usize,
    last: usize,
) -> Vec<[Vec<f32>; 2]> {
    let [heads, kv_heads, head_dim, _] = shape.sizes();
    let read = |slot| {
        gpu.read(cache.offset((slot * kv_heads + head * kv_heads / heads) * head_dim), head_dim)
    };
    (0..=last).map(|position| [read(2 * position), read(2 * position + 1)]).collect()
}

fn score(gpu: &Launch, (n, scores, qkv, cache, start, shape): AttentionParameters) {
    let ([heads, _, head_dim, capacity], start) = (shape.sizes(), gpu.read(start, 1)[0] as usize);
    for index in 0..n / capacity {
        let (row, head) = (index / heads, index % heads);
        let query = gpu.read(qkv.offset(row * shape.qkv_width() + head * head_dim), head_dim);
        let products = cached(gpu, cache, shape, head, start + row).into_iter().map(|[key, _]| {
            query.iter().zip(key).map(|(q, k)| q * k).sum::<f32>() / (head_dim as f32).sqrt()
        });
        gpu.write(scores.offset(index * capacity), &Vec::from_iter(products));
    }
}

fn attend(gpu: &Launch, (n, out, scores, cache, start, shape): AttentionParameters) {
    let ([heads, _, head_dim, capacity], start) = (shape.sizes(), gpu.read(start, 1)[0] as usize);
    for index in 0..n / head_dim {
        let entries = cached(gpu, cache, shape, index % heads, start + index / heads);
        let scores = gpu.read(scores.offset(index * capacity), entries.len());
        let largest = scores.iter().copied().fold(f32::MIN, f32::max);
        let weights = Vec::from_iter(scores.iter().map(|score| (score - largest).exp()));
        let total: f32 = weights.iter().sum();
        let mean = |at: usize| {
            entries.iter().zip(&weights).map(|([_, value], w)| w * value[at]).sum::<f32>() / total
        };
        gpu.write(out.offset(index * head_dim), &Vec::from_iter((0..head_dim).map(mean)));
    }
}

fn swiglu(gpu: &Launch, (n, out, x, width): (usize, Floats, Floats, u32)) {
    let x = gpu.read(x, 2 * n);
    let pairs = x.chunks(2 * width as usize).flat_map(|row| row.iter().zip(&row[width as usize..]));
    gpu.write(out, &Vec::from_iter(pairs.map(|(gate, x)| gate / (1.0 + (-gate).exp()) * x)));
}
