// Between a run's P flat weights and the layouts of step.cu, by the tables of cuda_layout.py, and
// then Adam. A thread has one number, and blockIdx.y is the run.
static_assert(sizeof(Model) == 4 * MODEL_WORDS && sizeof(Part) == 4 * PART_WORDS);
constexpr int D = C / H;
FUNCTION Size thread() { return (Size)blockIdx.x * blockDim.x + threadIdx.x; }

// A head's scores are xᵀ (Wkᵀ Wq / √D) x, and its output is (Wo Wv) x p. So each head needs just
// these two products. With W₀ to W₃ for Wq, Wk, Wv and Woᵀ, they are W₁ᵀ W₀ / √D and W₃ᵀ W₂.
FUNCTION Size index_of(int block, int which, int d, int c) {
    const int first_row = V + CONTEXT + block * (12 * C + 10) + 2 + which * C;  // as in config.py
    return which < 3 ? (first_row + d) * C + c : (first_row + c) * C + d;
}

// One number of the products, which are (blocks, H, 2, C, C).
FUNCTION float fold(const float* w, int at) {
    const int j = at % C, i = at / C % C, right = at / (C * C) % 2 * 2, head = at / (2 * C * C);
    float sum = 0;
    for (int d = head % H * D; d < head % H * D + D; d++) {
        sum += w[index_of(head / H, right + 1, d, i)] * w[index_of(head / H, right, d, j)];
    }
    return right == 0 ? sum / sqrtf(D) : sum;
}

// Its backward pass. `dproducts` is (blocks, H, 4, C, C): each gradient, and then its transpose.
extern "C" __global__ void unfold(float* gradient, const float* dproducts, const float* weights) {
    const int at = thread(), j = at % C, d = at / C % C, which = at / (C * C) % 4;
    const Size block = at / (4 * C * C), run = blockIdx.y;
    if (block >= BLOCKS) return;
    const float* dproduct = dproducts + (((run * BLOCKS + block) * H + d / D) * 4 + which) * C * C;
    float sum = 0;
    for (int c = 0; c < C; c++) {
        sum += weights[run * P + index_of(block, which ^ 1, d, c)] * dproduct[c * C + j];
    }
    gradient[run * P + index_of(block, which, d, j)] = which < 2 ? sum / sqrtf(D) : sum;
}

// How far a run's sequences go: what follows their last target affects no loss. One warp's work.
FUNCTION int needed_length(const Size* targets, Size B, Size T) {
    int length = 1;
    for (Size b = lane(); b < B; b += 32) {
        for (int t = T; t > length; t--) if (targets[b * T + t - 1] >= 0) length = t;
    }
    return lanes_max(length, 32);
}

// `sources` has two indices for each word of a Model. From P on they count through the products,
// -1 is padding, and a second index of -2 makes the word one float and not two halves.
extern "C" __global__ void arrange(
    unsigned* models, int* lengths, const int* sources, const float* weights, const Size* targets,
    Size B, Size T
) {
    const Size at = thread(), run = blockIdx.y;
    if (at >= MODEL_WORDS) return;
    if (at < 32) lengths[run] = needed_length(targets + run * B * T, B, T);
    float pair[2];
    EACH(n, 2) {
        const int i = sources[2 * at + n];
        pair[n] = i < 0 ? 0 : i < P ? weights[run * P + i] : fold(weights + run * P, i - P);
    }
    const bool whole = sources[2 * at + 1] == -2;
    models[run * MODEL_WORDS + at] = whole ? __float_as_uint(pair[0]) : pack(pair[0], pair[1]);
}

extern "C" __global__ void add_parts(
    Part* __restrict__ sums, const Part* __restrict__ parts, const int* lengths, Size B, Size most
) {
    const Size at = thread(), run = blockIdx.y;
    if (at >= PART_WORDS / 4) return;
    const int count = (B - 1) / Seat(lengths[run]).sequences + 1;
    Columns sum = {};
    _Pragma("unroll 16") for (int n = 0; n < count; n++) {
        const Part& part = parts[run * most + n];
        const Columns more = ((const Columns*)&part)[at];
        EACH(i, 4) sum[i] += more[i] * reciprocal(part.scale);
    }
    ((Columns*)&sums[run])[at] = sum;
}

// A number's gradient may stand in several places of a Part, as that of a shared tensor does.
// `ranges` has, for each weight and then each number of dproducts, a range of `places`.
extern "C" __global__ void gather(
    float* losses, float* gradient, float* dproducts, const Part* sums, const int* ranges,
    const int* places
) {
    const Size at = thread(), run = blockIdx.y, more = (Size)BLOCKS * H * 4 * C * C;
    if (at >= P + more) return;
    float loss = 0, targets = 0, sum = 0;
    EACH(w, WARPS) loss += sums[run].losses[w], targets += sums[run].targets[w];
    LOOP(n, ranges[2 * at], ranges[2 * at + 1]) sum += ((const float*)&sums[run])[places[n]];
    if (at == 0) losses[run] = loss / fmaxf(targets, 1);
    (at < P ? gradient[run * P + at] : dproducts[run * more + at - P]) = sum / fmaxf(targets, 1);
}

// The gradient's squared length, as SHARES sums for each run: one from each warp.
extern "C" __global__ void squares(float* shares, const float* gradient, const float* trainable) {
    float sum = 0;
    for (Size at = thread(); at < P; at += 32 * SHARES) {
        float x = gradient[blockIdx.y * P + at] * trainable[at];
        sum += x * x;
    }
    sum = lanes_sum(sum, 32);
    if (lane() == 0) shares[blockIdx.y * SHARES + thread() / 32] = sum;
}

// As adam.py, with `Move.constants` in stack.py. A `clip` of 0 is none.
extern "C" __global__ void adam(
    float* weights, float* mean, float* square, const float* gradient, const float* shares,
    const float* trainable, const float* decay_mask, double clip, double mean_gain,
    double square_gain, double square_share, double epsilon, double decay, double rate
) {
    float length = 0;
    if (clip > 0) EACH(n, SHARES / 32) length += shares[blockIdx.y * SHARES + 32 * n + lane()];
    length = sqrtf(lanes_sum(length, 32));
    if (thread() >= P) return;
    const Size at = blockIdx.y * P + thread();
    float x = gradient[at] * trainable[thread()];
    if (!(length <= (float)clip)) x *= (float)clip / length;
    mean[at] += (float)mean_gain * (x - mean[at]);
    square[at] += (float)square_gain * (x * x - square[at]);
    weights[at] -= (float)decay * decay_mask[thread()] * weights[at];
    const float size = sqrtf(square[at] / (float)square_share) + (float)epsilon;
    weights[at] -= (float)rate * mean[at] / size;
}
