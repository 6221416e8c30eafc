// Each layer's forward pass, with its backward pass under it. layers.py has the formulas.
// A function takes one warp's 16 tokens: x[c][i] is a lane's number i in tile c.
constexpr float EPSILON = 1e-5f, LOG2E = 1.44269504f, MASKED = -1e30f;
typedef Array<Tile, CT> Stream;  // features beyond the width C have weights of 0
typedef Array<Half, CT> Halves;
typedef Board<CT> Wide;

// Weights lie in the order in which lanes read them, and each matrix also transposed.
template <int M, int K> struct Linear { Half w[M][K][32], wt[K][M][32]; Columns bias[M][4]; };
struct Norm { Columns weight[CT][4], bias[CT][4]; };
// Their gradients lie in the order in which lanes write them.
typedef Columns DTile[2][32];
template <int M, int K> struct DLinear { DTile w[M][K]; float bias[M][16]; };
struct DNorm { float sums[WARPS][CT][32]; };

FUNCTION Tile in_each_row(const Columns (&vector)[4]) {
    const Columns own = vector[lane() % 4];
    return {own[0], own[1], own[0], own[1], own[2], own[3], own[2], own[3]};
}

FUNCTION void store(DTile& to, const Tile& x) {
    EACH(n, 2) to[n][lane()] = {x[4 * n], x[4 * n + 1], x[4 * n + 2], x[4 * n + 3]};
}

// y + x Wᵀ. Unrolled in full, the widest would take most of a minute to compile.
template <int M, int K, class X>
FUNCTION Array<Tile, M> linear(const X& x, const Half (&w)[M][K][32], Array<Tile, M> y = {}) {
    _Pragma("unroll (K > 8 ? 2 : K)") for (int k = 0; k < K; k++) {
        const Half own = x[k];
        EACH(m, M) multiply(y[m], own, w[m][k][lane()]);
    }
    return y;
}

template <int M>
FUNCTION Array<Tile, M> biased(const Columns (&bias)[M][4], Array<Tile, M> y = {}) {
    EACH(m, M) EACH(i, 8) y[m][i] += in_each_row(bias[m])[i];
    return y;
}

// dW = dyᵀ x and dbias = Σ dy, over the tokens of all warps. They share the work, TM × TK tiles of
// dW at a time, from the warp `first` on.
template <int M, int K, class Dy>
FUNCTION void weight_gradient(DLinear<M, K>& dw, Dy dy, Board<K> x, int first = 0) {
    constexpr int TM = M % 2 == 0 && M * K >= 2 * WARPS ? 2 : 1;
    constexpr int TK = K % 2 == 0 && M * K >= 2 * TM * WARPS ? 2 : K % 3 == 0 && M >= 3 ? 3 : 1;
    constexpr unsigned ONES = 0x3c003c00;
    _Pragma("unroll 1")
    for (int job = (warp() + WARPS - first) % WARPS; job < M / TM * (K / TK); job += WARPS) {
        const int top = job % (M / TM) * TM, left = job / (M / TM) * TK;
        Tile sums[TM][TK] = {}, biases[TM] = {};
        EACH(w, WARPS) {
            Half dys[TM], xs[TK];
            EACH(m, TM) dys[m] = dy.transposed(w, top + m);
            EACH(k, TK) xs[k] = x.transposed(w, left + k);
            EACH(m, TM) EACH(k, TK) multiply(sums[m][k], dys[m], xs[k]);
            EACH(m, TM) mma(biases[m].at, dys[m].at, ONES, ONES);
        }
        EACH(m, TM) EACH(k, TK) store(dw.w[top + m][left + k], sums[m][k]);
        if (left > 0 || lane() % 4 > 0) continue;
        EACH(m, TM) EACH(s, 2) dw.bias[top + m][row(s)] = biases[m][2 * s];
    }
}

// scale · Σ term(c, i) over each token's features.
template <class Term> FUNCTION Rows row_sums(float scale, Term term) {
    Rows sums = {};
    EACH(c, CT) EACH(i, 8) sums[side(i)] += term(c, i);
    return {scale * lanes_sum(sums[0]), scale * lanes_sum(sums[1])};
}

// unit = (x - mean) · scale
struct Normed { Halves unit; Rows scale; };
FUNCTION Normed normalised(Stream x) {
    const Rows mean = row_sums(1.f / C, [&](int c, int i) { return x[c][i]; });
    EACH(c, CT) EACH(i, 8) x[c][i] -= c < C / 16 || 16 * c + column(i) < C ? mean[side(i)] : 0;
    const Rows variance = row_sums(1.f / C, [&](int c, int i) { return x[c][i] * x[c][i]; });
    const Rows scale = {rsqrtf(variance[0] + EPSILON), rsqrtf(variance[1] + EPSILON)};
    EACH(c, CT) EACH(i, 8) x[c][i] *= scale[side(i)];
    return {rounded(x), scale};
}

// y = weight · unit + bias
FUNCTION Halves norm_forward(const Normed& normed, const Norm& w) {
    Stream y;
    EACH(c, CT) EACH(i, 8) y[c][i] = in_each_row(w.weight[c])[i] * number(normed.unit[c], i);
    return rounded(biased(w.bias, y));
}

// dx += scale · (dunit - mean(dunit) - unit · mean(dunit · unit)). dunit is written over dy.
FUNCTION void norm_backward(Stream& dx, DNorm& dw, Stream dy, const Normed& normed, const Norm& w) {
    auto unit = [&](int c, int i) { return number(normed.unit[c], i); };
    EACH(c, CT) {
        Tile sums = {};  // four columns of dweight, and four of dbias
        EACH(i, 8) sums[slot(i)] += dy[c][i] * unit(c, i), sums[4 + slot(i)] += dy[c][i];
        dw.sums[warp()][c][lane()] = column_sums(sums);
        EACH(i, 8) dy[c][i] *= in_each_row(w.weight[c])[i];
    }
    const Rows mean = row_sums(1.f / C, [&](int c, int i) { return dy[c][i]; });
    const Rows along = row_sums(1.f / C, [&](int c, int i) { return dy[c][i] * unit(c, i); });
    EACH(c, CT) EACH(i, 8) dy[c][i] -= mean[side(i)] + unit(c, i) * along[side(i)];
    EACH(c, CT) EACH(i, 8) dx[c][i] += normed.scale[side(i)] * dy[c][i];
}

// ReLU, or GELU as in variants.py, where (1 + tanh u) / 2 = 1 / (1 + exp(-2u)). NaN comes through.
constexpr float LINEAR = 0.797884561f, CUBIC = 0.044715f * LINEAR;
FUNCTION float gate(float x) { return reciprocal(1 + __expf(-2 * x * (LINEAR + CUBIC * x * x))); }

FUNCTION Array<Half, FT> activation_forward(Array<Tile, FT> up) {
    EACH(f, FT) for (float& x : up[f].at) x = GELU ? x * gate(x) : x <= 0 ? 0 : x;
    return rounded(up);
}

FUNCTION Array<Half, FT> activation_backward(Array<Tile, FT> dy, const Array<Tile, FT>& up) {
    EACH(f, FT) EACH(i, 8) {
        const float x = up[f][i];
        if (GELU) dy[f][i] *= gate(x) * (1 + (1 - gate(x)) * 2 * x * (LINEAR + 3 * CUBIC * x * x));
        else if (x <= 0) dy[f][i] = 0;
    }
    return rounded(dy);
}

// This warp's tokens times those of warp w.
template <class X> FUNCTION Tile dots(const X& own, Wide others, int w) {
    Tile found = {};
    EACH(c, CT) multiply(found, own[c], others.tile(w, c));
    return found;
}

// The same, without the keys that come after their query.
template <class X> FUNCTION Tile scores(const X& own, Wide others, int w, bool as_queries) {
    Tile found = dots(own, others, w);
    if (w == warp()) EACH(i, 8) {
        if (as_queries ? column(i) > row(side(i)) : column(i) < row(side(i))) found[i] = MASKED;
    }
    return found;
}

// y += weights × the tokens of warp w
FUNCTION void mix(Stream& y, Half weights, Wide others, int w) {
    EACH(c, CT) multiply(y[c], weights, others.transposed(w, c));
}

// y = p v, where p = softmax(q kᵀ) over the warps from `first` on. The keys are also the values.
struct Attended { Halves y; Rows log_total; };  // p = 2 ^ (LOG2E · score - log_total)
FUNCTION Attended attention_forward(const Halves& q, Wide keys, int first) {
    Rows top = {MASKED, MASKED}, total = {};
    LOOP(w, first, warp() + 1) {
        const Tile found = scores(q, keys, w, true);
        EACH(i, 8) top[side(i)] = fmaxf(top[side(i)], found[i]);
    }
    EACH(s, 2) top[s] = LOG2E * lanes_max(top[s]);
    Stream y = {};
    LOOP(w, first, warp() + 1) {
        Tile p = scores(q, keys, w, true);
        EACH(i, 8) total[side(i)] += p[i] = exp2f(LOG2E * p[i] - top[side(i)]);
        mix(y, rounded(p), keys, w);
    }
    EACH(s, 2) total[s] = lanes_sum(total[s]);
    EACH(c, CT) EACH(i, 8) y[c][i] *= reciprocal(total[side(i)]);
    return {rounded(y), {top[0] + __log2f(total[0]), top[1] + __log2f(total[1])}};
}

// One tile of p again, and of dscores = p · (dy vᵀ - Σ y · dy), between this warp and warp w. If
// this warp has the keys, it passes k for q and v for dy, and gets both tiles transposed.
struct Query { float log_total, y_dy; };
struct Weights { Half p, dscores; };
template <class X> FUNCTION Weights softmax_backward(X q, Wide k, X dy, Wide v, int w,
                                                     const Query* queries, bool as_queries) {
    Tile p = scores(q, k, w, as_queries), dscores = dots(dy, v, w);
    EACH(i, 8) {
        const Query query = queries[as_queries ? row(side(i)) : column(i)];
        p[i] = exp2f(LOG2E * p[i] - query.log_total);
        dscores[i] = p[i] * (dscores[i] - query.y_dy);
    }
    return {rounded(p), rounded(dscores)};
}

// The head takes 32 tokens of the vocabulary at a time: part n has the two tiles v.
constexpr int HEAD_PARTS = (V + 31) / 32;
typedef const Linear<2, CT>* Output;
typedef Array<int, 2> Targets;
FUNCTION int token_at(int n, int v, int i) { return 32 * n + 16 * v + column(i); }

FUNCTION Array<Tile, 2> logits(const Halves& x, Output head, int n) {
    Array<Tile, 2> z = linear(x, head[n].w, biased(head[n].bias));
    EACH(v, 2) EACH(i, 8) if (token_at(n, v, i) >= V) z[v][i] = MASKED;
    return z;
}

// The token with the largest logit, for side s. Of equals, the first.
FUNCTION int likeliest(const Halves& x, Output head, int s) {
    float top = MASKED, token = 0;
    LOOP(n, 0, HEAD_PARTS) {
        const Array<Tile, 2> z = logits(x, head, n);
        EACH(v, 2) EACH(i, 8) {
            if (side(i) == s && z[v][i] > top) top = z[v][i], token = token_at(n, v, i);
        }
    }
    return -lanes_max(top == lanes_max(top) ? -token : -V);
}

// The loss and the miss, 1 - p(target), follow from the sum over the wrong tokens. So neither is a
// difference of two numbers near 1, however small it is. Without a target, both are 0.
struct Scored { Targets target; Rows loss, log_miss, log_total; };
FUNCTION Scored cross_entropy_forward(const Halves& x, Output head, Targets target) {
    Rows right = {}, top = {MASKED, MASKED}, wrong = {};  // wrong = Σ exp(z - top)
    LOOP(n, 0, HEAD_PARTS) {
        Array<Tile, 2> z = logits(x, head, n);
        const Rows before = top;
        EACH(v, 2) EACH(i, 8) {
            if (token_at(n, v, i) == target[side(i)]) right[side(i)] = z[v][i], z[v][i] = MASKED;
            top[side(i)] = fmaxf(top[side(i)], z[v][i]);
        }
        EACH(s, 2) top[s] = lanes_max(top[s]), wrong[s] *= __expf(before[s] - top[s]);
        EACH(v, 2) EACH(i, 8) wrong[side(i)] += __expf(z[v][i] - top[side(i)]);
    }
    Scored scored = {target, {0, 0}, {MASKED, MASKED}, {-MASKED, -MASKED}};
    EACH(s, 2) {
        const float logit = lanes_sum(right[s]);
        const float odds = top[s] + __logf(lanes_sum(wrong[s])) - logit;  // log(miss / p)
        if (target[s] < 0) continue;
        scored.loss[s] = fmaxf(odds, 0) + log1pf(__expf(-fabsf(odds)));
        scored.log_miss[s] = odds - scored.loss[s];
        scored.log_total[s] = logit + scored.loss[s];
    }
    return scored;
}

// dlogits = (p - onehot(target)) · 2 ^ exponent
FUNCTION auto cross_entropy_backward(Halves x, Output head, int n, Scored scored, int exponent) {
    Array<Tile, 2> z = logits(x, head, n);
    EACH(v, 2) EACH(i, 8) {
        const bool right = token_at(n, v, i) == scored.target[side(i)];
        const float log = right ? scored.log_miss[side(i)] : z[v][i] - scored.log_total[side(i)];
        z[v][i] = (right ? -1 : 1) * exp2f(LOG2E * log + exponent);
    }
    return rounded(z);
}
