// Each thread computes one of `n` results by itself. No kernel depends on the size of a warp.

#define PARTIAL_SUMS 32
#define THREAD (blockIdx.x * (size_t)blockDim.x + threadIdx.x)

// One rank's attention. A row of `qkv` has its queries, then its keys, then its values.
struct Attention {
  unsigned heads, kv_heads, head_dim, capacity;
};

extern "C" __global__ void sum_squares(size_t n, float *sums, const float *x, unsigned width) {
  size_t i = THREAD;
  if (i >= n) return;
  const float *row = x + i / PARTIAL_SUMS * width;
  float sum = 0;
  for (unsigned j = i % PARTIAL_SUMS; j < width; j += PARTIAL_SUMS) sum += row[j] * row[j];
  sums[i] = sum;
}

extern "C" __global__ void rms_norm(size_t n, float *out, const float *x, const float *sums,
                                    const float *weights, unsigned width, float epsilon) {
  size_t i = THREAD;
  if (i >= n) return;
  float sum = 0;
  for (unsigned j = 0; j < PARTIAL_SUMS; j++) sum += sums[i / width * PARTIAL_SUMS + j];
  out[i] = x[i] / sqrtf(sum / width + epsilon) * weights[i % width];
}

// Turns each pair of elements of the queries in place, and appends keys and values to the cache.
extern "C" __global__ void rotate_and_cache(size_t n, float *qkv, float *cache, const float *angles,
                                            const unsigned *start, Attention a) {
  size_t i = THREAD;
  if (i >= n) return;
  unsigned half = a.head_dim / 2, all_heads = a.heads + 2 * a.kv_heads;
  unsigned pair = i % half, head = i / half % all_heads;
  size_t position = *start + i / half / all_heads;
  float *from = qkv + i / half * a.head_dim + pair, *to = from;
  if (head >= a.heads) to = cache + (position * 2 * a.kv_heads + head - a.heads) * a.head_dim + pair;
  const float *angle = angles + (position * half + pair) * 2;
  bool is_value = head >= a.heads + a.kv_heads;
  float x = from[0], y = from[half], cosine = is_value ? 1 : angle[0], sine = is_value ? 0 : angle[1];
  to[0] = x * cosine - y * sine;
  to[half] = y * cosine + x * sine;
}

// Scores of later positions are not written.
extern "C" __global__ void score(size_t n, float *scores, const float *qkv, const float *cache,
                                 const unsigned *start, Attention a) {
  size_t i = THREAD;
  size_t position = i % a.capacity, head = i / a.capacity % a.heads, row = i / a.capacity / a.heads;
  if (i >= n || position > *start + row) return;
  const float *query = qkv + (row * (a.heads + 2 * a.kv_heads) + head) * a.head_dim;
  const float *key = cache + (position * 2 * a.kv_heads + head * a.kv_heads / a.heads) * a.head_dim;
  float sum = 0;
  for (unsigned j = 0; j < a.head_dim; j++) sum += query[j] * key[j];
  scores[i] = sum / sqrtf((float)a.head_dim);
}

// The mean of the values, weighted by the softmax of the scores.
extern "C" __global__ void attend(size_t n, float *out, const float *scores, const float *cache,
                                  const unsigned *start, Attention a) {
  size_t i = THREAD;
  if (i >= n) return;
  size_t head = i / a.head_dim % a.heads, last = *start + i / a.head_dim / a.heads;
  const float *own = scores + i / a.head_dim * a.capacity;
  const float *value = cache + (a.kv_heads + head * a.kv_heads / a.heads) * a.head_dim + i % a.head_dim;
  float largest = own[0], total = 0, sum = 0;
  for (size_t j = 1; j <= last; j++) largest = fmaxf(largest, own[j]);
  for (size_t j = 0; j <= last; j++) {
    float weight = expf(own[j] - largest);
    total += weight;
    sum += weight * value[j * 2 * a.kv_heads * a.head_dim];
  }
  out[i] = sum / total;
}

// A row of `x` has its gates, and then as many inputs.
extern "C" __global__ void swiglu(size_t n, float *out, const float *x, unsigned width) {
  size_t i = THREAD;
  if (i >= n) return;
  const float *gate = x + i + i / width * width;
  out[i] = *gate / (1 + expf(-*gate)) * gate[width];
}
