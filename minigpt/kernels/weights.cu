// What has a result for each weight: sums over the tokens, and Adam. Every sum has a fixed order,
// so a run gives the same bits each time, whichever runs share its stack.

// The parts that product.cu leaves, added up: (R, parts, size + M) -> (R, size) and (R, M).
extern "C" __global__ void add_parts(
    F* __restrict__ dweight, F* __restrict__ dbias, const F* __restrict__ found, Size parts,
    Size size, Size M
) {
    const Size i = thread(), run = blockIdx.y;
    if (i >= size + M) return;
    F sum = 0;
    _Pragma("unroll 16") for (int part = 0; part < parts; part++)
        sum += found[(run * parts + part) * (size + M) + i];
    (i < size ? dweight[run * size + i] : dbias[run * M + i - size]) = sum;
}

// A block for each row of (R, C, N): dweight = Σ dy · unit and dbias = Σ dy.
extern "C" __global__ void norm_sums(
    F* __restrict__ dweight, F* __restrict__ dbias, const F* __restrict__ dy,
    const F* __restrict__ unit, Size N
) {
    __shared__ F products[1024], sums[1024];
    const Size row = blockIdx.x * N;
    const int own = threadIdx.x;
    F product = 0, sum = 0;
    _Pragma("unroll 8") for (Size n = own; n < N; n += blockDim.x)
        product += dy[row + n] * unit[row + n], sum += dy[row + n];
    for (int half = blockDim.x / 2; half; half /= 2) {
        if (own >= half && own < 2 * half) products[own] = product, sums[own] = sum;
        __syncthreads();
        if (own < half) product += products[own + half], sum += sums[own + half];
    }
    if (own == 0) dweight[blockIdx.x] = product, dbias[blockIdx.x] = sum;
}

// (R, C, B, T) -> (R, context, C): Σ dy over the sequences, and 0 from position T on.
extern "C" __global__ void position_sums(
    F* __restrict__ dpositions, const F* __restrict__ dy, Size C, Size B, Size T, Size context
) {
    const Size c = thread() / context, t = thread() % context, run = blockIdx.y;
    if (c >= C) return;
    F sum = 0;
    if (t < T) _Pragma("unroll 32") for (int b = 0; b < B; b++) sum += dy[((run * C + c) * B + b) * T + t];
    dpositions[(run * context + t) * C + c] = sum;
}

extern "C" __global__ void adam(
    F* __restrict__ weights, F* __restrict__ means, F* __restrict__ squares,
    const F* __restrict__ gradient, double mean_gain, double square_gain, double square_share,
    double epsilon, double rate, Size count
) {
    const Size i = thread();
    if (i >= count) return;
    F mean = means[i] += (F)mean_gain * (gradient[i] - means[i]);
    F square = squares[i] += (F)square_gain * (gradient[i] * gradient[i] - squares[i]);
    weights[i] -= (F)rate * mean / (sqrt(square / (F)square_share) + (F)epsilon);
}
