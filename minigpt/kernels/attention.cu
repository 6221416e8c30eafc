// heads_forward and heads_backward, without ever storing the weights p.
//
// A block owns SPAN tokens of one sequence and head, and holds their vectors in registers. The
// tokens that they meet pass through shared memory, SPAN at a time. G neighbouring threads share
// Q tokens, and each has every G-th of the D features.

constexpr int SPAN = 32, MINE = (D + G - 1) / G, THREADS = SPAN * G / Q;
typedef F Own[Q][MINE];
struct alignas(16) Met { F at[MINE * G][SPAN + 4]; };  // + 4: the G threads read other banks

__device__ inline float quick_exp(float x) { return __expf(x); }
__device__ inline double quick_exp(double x) { return exp(x); }

struct Place {
    int run, head, sequence, first, token;  // the first token of the block, and of this thread
    Size N, in_qkv, in_y, in_totals;        // where this sequence and head start in each array

    __device__ Place(int H, int B, int T) {
        int spans = (T + SPAN - 1) / SPAN, matrix = blockIdx.x / spans;
        run = matrix / B / H, head = matrix / B % H, sequence = matrix % B;
        first = blockIdx.x % spans * SPAN, token = first + threadIdx.x / G * Q;
        N = (Size)B * T;
        in_qkv = (run * 3 * H + head) * D * N + (Size)sequence * T;
        in_y = (run * H + head) * D * N + (Size)sequence * T;
        in_totals = (run * H + head) * N + (Size)sequence * T;
    }
};

__device__ inline void load(Own own, const F* x, const Place& at, int T, F scale) {
    EACH(i, MINE) EACH(q, Q) {
        int d = i * G + threadIdx.x % G;
        own[q][i] = d < D && at.token + q < T ? x[d * at.N + at.token + q] * scale : 0;
    }
}

__device__ inline void store(F* x, const Own own, const Place& at, int T, F scale) {
    EACH(i, MINE) EACH(q, Q) {
        int d = i * G + threadIdx.x % G;
        if (d < D && at.token + q < T) x[d * at.N + at.token + q] = own[q][i] * scale;
    }
}

__device__ inline void meet(Met& met, const F* __restrict__ x, Size row, int first, int end) {
    EACH(e, MINE * Q) {
        int d = e * (THREADS / SPAN) + threadIdx.x / SPAN, j = threadIdx.x % SPAN;
        met.at[d][j] = d < D && first + j < end ? x[d * row + first + j] : 0;
    }
}

__device__ inline F over_features(F x) {
    _Pragma("unroll") for (int lane = G / 2; lane; lane /= 2) x += __shfl_xor_sync(~0u, x, lane);
    return x;
}

// out[q][w] = own[q] · met[j + w]
template <int W> __device__ inline void dots(F (&out)[Q][W], const Own own, const Met& met, int j) {
    EACH(q, Q) EACH(w, W) out[q][w] = 0;
    EACH(i, MINE) EACH(four, W / 4) {
        Pack<4> x = *(const Pack<4>*)&met.at[i * G + threadIdx.x % G][j + 4 * four];
        EACH(q, Q) EACH(w, 4) out[q][4 * four + w] += own[q][i] * x.at[w];
    }
    EACH(q, Q) EACH(w, W) out[q][w] = over_features(out[q][w]);
}

// own[q] += Σ weights[q][w] met[j + w]
template <int W> __device__ inline void mix(Own own, const F (&weights)[Q][W], const Met& met, int j) {
    EACH(i, MINE) EACH(four, W / 4) {
        Pack<4> x = *(const Pack<4>*)&met.at[i * G + threadIdx.x % G][j + 4 * four];
        EACH(w, 4) EACH(q, Q) own[q][i] += weights[q][4 * four + w] * x.at[w];
    }
}

// y = v p. The sums are rescaled whenever a larger score turns up, so nothing overflows.
// log_totals is log Σ exp(scores), from which backward has p = exp(scores - log_totals).
extern "C" __launch_bounds__(THREADS) __global__ void attend(
    F* __restrict__ y, F* __restrict__ log_totals, const F* __restrict__ qkv,
    const F* __restrict__ k, const F* __restrict__ v, Size run, Size head, Size sequence, Size row,
    Size H, Size B, Size T, Size S_, double scale
) {
    __shared__ Met keys, values;
    const Place at(H, B, T);
    const int S = S_, cached = S - T, seen = min(S, cached + at.first + SPAN);
    const Size in_kv = at.run * run + at.head * head + at.sequence * sequence;
    Own query, mixed = {};
    F largest[Q], total[Q] = {};
    EACH(q, Q) largest[q] = -1e30;
    load(query, qkv + at.in_qkv, at, T, scale);
    for (int first = 0; first < seen; first += SPAN) {
        meet(keys, k + in_kv, row, first, S);
        meet(values, v + in_kv, row, first, S);
        __syncthreads();
        _Pragma("unroll 1") for (int j = 0; j < SPAN; j += 8) {
            F p[Q][8];
            dots(p, query, keys, j);
            EACH(q, Q) {
                F before = largest[q];
                EACH(w, 8) {
                    if (first + j + w > cached + at.token + q) p[q][w] = -1e30;
                    largest[q] = max(largest[q], p[q][w]);
                }
                F shrink = quick_exp(before - largest[q]);
                total[q] *= shrink;
                EACH(i, MINE) mixed[q][i] *= shrink;
                EACH(w, 8) total[q] += p[q][w] = quick_exp(p[q][w] - largest[q]);
            }
            mix(mixed, p, values, j);
        }
        __syncthreads();
    }
    EACH(q, Q) {
        F share = 1 / total[q];
        EACH(i, MINE) mixed[q][i] *= share;
        if (threadIdx.x % G == 0 && at.token + q < T)
            log_totals[at.in_totals + at.token + q] = largest[q] + log(total[q]);
    }
    store(y + at.in_y, mixed, at, T, 1);
}

// dq = k dscores, where dscores = p · (vᵀ dy - y_dy). It also leaves y_dy for the next kernel.
extern "C" __launch_bounds__(THREADS) __global__ void to_queries(
    F* __restrict__ dqkv, F* __restrict__ y_dys, const F* __restrict__ dy, const F* __restrict__ y,
    const F* __restrict__ log_totals, const F* __restrict__ qkv, Size H, Size B, Size T, double scale
) {
    __shared__ Met keys, values;
    const Place at(H, B, T);
    const Size third = H * D * at.N;  // from q to k, and from k to v
    Own query, own_dy, own_y, dq = {};
    F log_total[Q], y_dy[Q] = {};
    load(query, qkv + at.in_qkv, at, T, scale);
    load(own_dy, dy + at.in_y, at, T, 1);
    load(own_y, y + at.in_y, at, T, 1);
    EACH(q, Q) {
        EACH(i, MINE) y_dy[q] += own_y[q][i] * own_dy[q][i];
        y_dy[q] = over_features(y_dy[q]);
        bool inside = at.token + q < T;
        log_total[q] = inside ? log_totals[at.in_totals + at.token + q] : 0;
        if (inside && threadIdx.x % G == 0) y_dys[at.in_totals + at.token + q] = y_dy[q];
    }
    for (int first = 0; first <= at.first; first += SPAN) {
        meet(keys, qkv + at.in_qkv + third, at.N, first, T);
        meet(values, qkv + at.in_qkv + 2 * third, at.N, first, T);
        __syncthreads();
        _Pragma("unroll 1") for (int j = 0; j < SPAN; j += 4) {
            F scores[Q][4], d[Q][4];
            dots(scores, query, keys, j);
            dots(d, own_dy, values, j);
            EACH(q, Q) EACH(w, 4) {
                F p = first + j + w <= at.token + q ? quick_exp(scores[q][w] - log_total[q]) : 0;
                d[q][w] = p * (d[q][w] - y_dy[q]);
            }
            mix(dq, d, keys, j);
        }
        __syncthreads();
    }
    store(dqkv + at.in_qkv, dq, at, T, scale);
}

// dk = q dscoresᵀ and dv = dy pᵀ. Here a block owns keys, and meets the queries from there on.
extern "C" __launch_bounds__(THREADS) __global__ void to_keys(
    F* __restrict__ dqkv, const F* __restrict__ y_dys, const F* __restrict__ dy,
    const F* __restrict__ log_totals, const F* __restrict__ qkv, Size H, Size B, Size T_, double scale
) {
    __shared__ Met queries, dys;
    __shared__ Pack<4> log_total[SPAN / 4], y_dy[SPAN / 4];
    const int T = T_;
    const Place at(H, B, T);
    const Size third = H * D * at.N;
    Own key, value, dk = {}, dv = {};
    load(key, qkv + at.in_qkv + third, at, T, scale);
    load(value, qkv + at.in_qkv + 2 * third, at, T, 1);
    for (int first = at.first; first < T; first += SPAN) {
        meet(queries, qkv + at.in_qkv, at.N, first, T);
        meet(dys, dy + at.in_y, at.N, first, T);
        if (int j = threadIdx.x; j < SPAN) {  // past the end dy is 0, and so is all that it adds
            log_total[j / 4].at[j % 4] = first + j < T ? log_totals[at.in_totals + first + j] : 0;
            y_dy[j / 4].at[j % 4] = first + j < T ? y_dys[at.in_totals + first + j] : 0;
        }
        __syncthreads();
        _Pragma("unroll 1") for (int j = 0; j < SPAN; j += 4) {
            F p[Q][4], d[Q][4];
            dots(p, key, queries, j);
            dots(d, value, dys, j);
            Pack<4> logs = log_total[j / 4], means = y_dy[j / 4];
            EACH(q, Q) EACH(w, 4) {
                p[q][w] = first + j + w >= at.token + q ? quick_exp(p[q][w] - logs.at[w]) : 0;
                d[q][w] = p[q][w] * (d[q][w] - means.at[w]);
            }
            mix(dk, d, queries, j);
            mix(dv, p, dys, j);
        }
        __syncthreads();
    }
    store(dqkv + at.in_qkv + third, dk, at, T, scale);
    store(dqkv + at.in_qkv + 2 * third, dv, at, T, 1);
}
