// out = a b for each run, (M, K) @ (K, N) -> (M, N), for the linear layers in both directions.
//
// A block computes BM × BN results and a thread TM × TN of them, BK terms at a time.
// A_ALONG_K and B_ALONG_K say whether an operand's terms are neighbours in memory, so that no
// transpose is ever copied. VA, VB and VOUT are 4 where alignment allows packs, and else 1.

enum { PLAIN, BIAS, BIAS_RELU, WHERE_POSITIVE, ROW_SUMS };  // the choices of EPILOGUE
constexpr int ROWS = BM / TM, COLUMNS = BN / TN, THREADS = ROWS * COLUMNS;

// SIZE × BK of one operand, on its way from memory through registers to shared memory.
template <int SIZE, bool ALONG_K, int V> struct Tile {
    static constexpr int PER_LINE = (ALONG_K ? BK : SIZE) / V, PACKS = SIZE * BK / V;
    static constexpr int MINE = (PACKS + THREADS - 1) / THREADS;
    Pack<V> held[MINE];

    // What lies beyond `size` or `terms` counts as 0.
    __device__ void fetch(const F* corner, int stride, int size, int terms) {
        EACH(e, MINE) {
            int i = threadIdx.x + e * THREADS, line = i / PER_LINE, at = i % PER_LINE * V;
            bool inside = ALONG_K ? line < size && at < terms : line < terms && at < size;
            held[e] = Pack<V>{};
            if (inside && (PACKS % THREADS == 0 || i < PACKS))
                held[e] = *(const Pack<V>*)(corner + (Size)line * stride + at);
        }
    }

    __device__ void share(F (*shared)[SIZE + 4]) {
        EACH(e, MINE) {
            int i = threadIdx.x + e * THREADS, line = i / PER_LINE, at = i % PER_LINE * V;
            if (PACKS % THREADS != 0 && i >= PACKS) break;
            if (ALONG_K) { EACH(v, V) shared[at + v][line] = held[e].at[v]; }
            else *(Pack<V>*)&shared[line][at] = held[e];
        }
    }
};

// A thread's i-th row or column. They come in fours, so that neighbours read neighbouring packs.
__device__ inline int place(int i, int own, int threads) { return (i / 4 * threads + own) * 4 + i % 4; }

// The K terms are summed in `parts` of `part_size`, each into an output of its own.
// With ROW_SUMS, Σₖ a follows each output. `extra` is the bias, or what must be positive.
extern "C" __launch_bounds__(THREADS) __global__ void product(
    F* __restrict__ out, Size out_step, const F* __restrict__ a, Size a_step,
    const F* __restrict__ b, Size b_step, const F* __restrict__ extra, Size extra_step,
    Size M_, Size N_, Size K_, Size parts, Size part_size
) {
    __shared__ struct alignas(16) { F a[BK][BM + 4], b[BK][BN + 4]; } shared;  // + 4: other banks
    const int M = M_, N = N_, K = K_, tiles = (M + BM - 1) / BM;
    const int m0 = blockIdx.x % tiles * BM, n0 = blockIdx.x / tiles * BN;
    const int run = blockIdx.y / (int)parts, k0 = blockIdx.y % (int)parts * (int)part_size;
    const int row = threadIdx.x / COLUMNS, column = threadIdx.x % COLUMNS;
    a += run * a_step + (A_ALONG_K ? (Size)m0 * K + k0 : (Size)k0 * M + m0);
    b += run * b_step + (B_ALONG_K ? (Size)n0 * K + k0 : (Size)k0 * N + n0);
    out += blockIdx.y * out_step;
    extra += run * extra_step;

    Tile<BM, A_ALONG_K, VA> of_a;
    Tile<BN, B_ALONG_K, VB> of_b;
    F sums[TM][TN] = {}, row_sums[(BM + THREADS - 1) / THREADS] = {};
    int left = min(K - k0, (int)part_size);
    of_a.fetch(a, A_ALONG_K ? K : M, M - m0, left);
    of_b.fetch(b, B_ALONG_K ? K : N, N - n0, left);
    while (left > 0) {
        of_a.share(shared.a);
        of_b.share(shared.b);
        __syncthreads();
        if ((left -= BK) > 0) {  // the next tiles travel while these are multiplied
            of_a.fetch(a += A_ALONG_K ? BK : (Size)BK * M, A_ALONG_K ? K : M, M - m0, left);
            of_b.fetch(b += B_ALONG_K ? BK : (Size)BK * N, B_ALONG_K ? K : N, N - n0, left);
        }
        EACH(k, BK) {
            Pack<4> x[TM / 4], y[TN / 4];
            EACH(i, TM / 4) x[i] = *(Pack<4>*)&shared.a[k][place(4 * i, row, ROWS)];
            EACH(j, TN / 4) y[j] = *(Pack<4>*)&shared.b[k][place(4 * j, column, COLUMNS)];
            EACH(i, TM) EACH(j, TN) sums[i][j] += x[i / 4].at[i % 4] * y[j / 4].at[j % 4];
        }
        if (EPILOGUE == ROW_SUMS && n0 == 0) EACH(e, (BM + THREADS - 1) / THREADS) {
            int m = threadIdx.x + e * THREADS;
            if (m < BM) EACH(k, BK) row_sums[e] += shared.a[k][m];
        }
        __syncthreads();
    }

    EACH(i, TM) EACH(j, TN / VOUT) {
        int m = m0 + place(i, row, ROWS), n = n0 + place(j * VOUT, column, COLUMNS);
        if (m >= M || n >= N) continue;
        Pack<VOUT> y, gate = {};
        if (EPILOGUE == WHERE_POSITIVE) gate = *(const Pack<VOUT>*)(extra + (Size)m * N + n);
        EACH(v, VOUT) {
            F value = sums[i][j * VOUT + v];
            if (EPILOGUE == BIAS || EPILOGUE == BIAS_RELU) value += extra[m];
            if (EPILOGUE == BIAS_RELU && value < 0) value = 0;
            if (EPILOGUE == WHERE_POSITIVE && !(gate.at[v] > 0)) value = 0;
            y.at[v] = value;
        }
        *(Pack<VOUT>*)(out + (Size)m * N + n) = y;
    }
    if (EPILOGUE == ROW_SUMS && n0 == 0) EACH(e, (BM + THREADS - 1) / THREADS) {
        int m = threadIdx.x + e * THREADS;
        if (m < BM && m0 + m < M) out[(Size)M * N + m0 + m] = row_sums[e];
    }
}
