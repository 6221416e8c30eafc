// A thread for each token, which walks down that token's column of C numbers: (R, C, N).
// Neighbouring threads read neighbouring addresses, and none waits for another.

#define DOWN(c) _Pragma("unroll (C <= 128 ? C : 4)") for (int c = 0; c < C; c++)
#define TOKEN                                                                       \
    const Size n = thread(), run = blockIdx.y, token = run * N + n, top = run * C * N + n; \
    if (n >= N) return

extern "C" __global__ void norm_forward(
    F* __restrict__ y, F* __restrict__ unit, F* __restrict__ scales, const F* __restrict__ x,
    const F* __restrict__ weight, Size weight_step, const F* __restrict__ bias, Size bias_step,
    double epsilon, Size N
) {
    TOKEN;
    F column[C], sum = 0, squares = 0;
    DOWN(c) sum += column[c] = x[top + c * N];
    F mean = sum / C;
    DOWN(c) column[c] -= mean, squares += column[c] * column[c];
    F scale = scales[token] = 1 / sqrt(squares / C + (F)epsilon);
    DOWN(c) {
        F u = unit[top + c * N] = column[c] * scale;
        y[top + c * N] = u * weight[run * weight_step + c] + bias[run * bias_step + c];
    }
}

extern "C" __global__ void norm_backward(
    F* __restrict__ dx, const F* __restrict__ dy, const F* __restrict__ unit,
    const F* __restrict__ scales, const F* __restrict__ weight, Size weight_step, Size N
) {
    TOKEN;
    F sum = 0, along = 0;
    weight += run * weight_step;
    DOWN(c) {
        F dunit = dy[top + c * N] * weight[c];
        sum += dunit, along += dunit * unit[top + c * N];
    }
    F mean = sum / C, mean_along = along / C, scale = scales[token];
    DOWN(c) dx[top + c * N] = (dy[top + c * N] * weight[c] - mean - unit[top + c * N] * mean_along) * scale;
}

extern "C" __global__ void cross_entropy_forward(
    F* __restrict__ losses, F* __restrict__ p, const F* __restrict__ logits,
    const F* __restrict__ targets, Size N
) {
    TOKEN;
    F column[C], largest = logits[top], total = 0, loss = 0;
    DOWN(c) largest = max(largest, column[c] = logits[top + c * N]);
    DOWN(c) total += exp(column[c] -= largest);
    F log_total = log(total);
    DOWN(c) {
        p[top + c * N] = exp(column[c]) / total;
        loss -= (column[c] - log_total) * targets[top + c * N];
    }
    losses[token] = loss;
}

extern "C" __global__ void cross_entropy_backward(
    F* __restrict__ dlogits, const F* __restrict__ dlosses, const F* __restrict__ p,
    const F* __restrict__ targets, Size N
) {
    TOKEN;
    DOWN(c) dlogits[top + c * N] = (p[top + c * N] - targets[top + c * N]) * dlosses[token];
}

extern "C" __global__ void one_hot(F* __restrict__ out, const Size* __restrict__ tokens, Size N) {
    TOKEN;
    DOWN(c) out[top + c * N] = tokens[token] == c;
}

extern "C" __global__ void embedding_forward(
    F* __restrict__ y, F* __restrict__ one_hot, const Size* __restrict__ tokens,
    const F* __restrict__ table, Size table_step, const F* __restrict__ positions,
    Size positions_step, Size V, Size T, Size N
) {
    TOKEN;
    table += run * table_step + tokens[token] * C;
    positions += run * positions_step + n % T * C;
    DOWN(c) y[top + c * N] = table[c] + positions[c];
    for (int v = 0; v < V; v++) one_hot[(run * V + v) * N + n] = tokens[token] == v;
}
