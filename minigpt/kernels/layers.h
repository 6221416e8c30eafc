// Each layer's forward pass, with its backward pass under it. layers.py has the formulas. Here a
// backward pass adds to the gradients of its weights.
//
// Each lane of a vector is one sequence of the batch. So the code reads as if there were a single
// sequence, with `vec` for float, and every width and length fills the vectors. Where there are
// too few sequences for that, each takes G lanes, and a row holds G of its tokens. Only attention
// has to know.
#include "products.h"

#define EPSILON 1e-5f
#define LINEAR 0.7978845608f
#define CUBIC (0.044715f * LINEAR)
#define SATURATED 10.f
// So that they stay in the cache, a layer takes at most SPAN rows at a time, attention STRIP
// queries, and a linear layer DEEP terms of each sum.
enum { SPAN = 24, STRIP = 6, DEEP = 128 };

typedef struct { vec *at; long T, C, stride; } Rows;  // an activation: a row for each token
typedef struct { float *weight, *bias; long out, in; } Linear;
typedef struct { Linear up, down; bool gelu; } Ffn;
typedef struct { float *weight, *bias; } Norm;
typedef struct { float *table, *positions; } Embedding;
// B ≤ LANES / G sequences of T tokens, `stride` apart.
typedef struct { const int64_t *tokens, *targets; float *losses; long B, T, stride, G; } Batch;

// Where a lane's token stands in its sequence and in the batch's arrays, if the lane has one.
typedef struct { long position, index; bool filled; } Place;
INLINE Place place(Batch batch, long t, long lane) {
    unsigned across = LANES / batch.G;  // a power of two
    long b = lane & (across - 1), position = t * batch.G + (lane >> __builtin_ctz(across));
    return (Place){position, b * batch.stride + position, b < batch.B && position < batch.T};
}

INLINE vec *row(Rows x, long t) { return x.at + t * x.stride; }
INLINE Rows span(Rows x, long t, long T) { return (Rows){row(x, t), T, x.C, x.stride}; }
INLINE Rows features(Rows x, long c, long C) { return (Rows){x.at + c, x.T, C, x.stride}; }
INLINE Rows every(Rows x, long G) { return (Rows){x.at, x.T / G, x.C, x.stride * G}; }
INLINE void clear(Rows x) { EACH(t, x.T) memset(row(x, t), 0, x.C * sizeof(vec)); }

INLINE Matrix matrix(Rows x) { return (Matrix){x.at, x.T, x.C, x.stride, 1, false}; }
INLINE Matrix weight(Linear w) { return (Matrix){w.weight, w.out, w.in, w.in, 1, true}; }
INLINE Matrix bias(Linear w) { return (Matrix){w.bias, 1, w.out, 0, 1, true}; }

// x = table[token] + position, for the rows from `first` on. An empty lane gets 0.
LAYER void embedding_forward(Rows x, Batch batch, long first, Embedding w) {
    clear(x);
    EACH(t, x.T) EACH(lane, LANES) {
        Place at = place(batch, first + t, lane);
        if (!at.filled) continue;
        float *token = w.table + x.C * batch.tokens[at.index];
        EACH(c, x.C) row(x, t)[c][lane] = token[c] + w.positions[x.C * at.position + c];
    }
}

LAYER void embedding_backward(Embedding dw, Rows dx, Batch batch) {
    EACH(t, dx.T) EACH(lane, LANES) {
        Place at = place(batch, t, lane);
        if (!at.filled) continue;
        float *dtoken = dw.table + dx.C * batch.tokens[at.index];
        EACH(c, dx.C) {
            float dy = row(dx, t)[c][lane];
            dtoken[c] += dy, dw.positions[dx.C * at.position + c] += dy;
        }
    }
}

// y = x Wᵀ
LAYER void linear_forward(Rows y, Rows x, Linear w) {
    product(matrix(y), matrix(x), transposed(weight(w)));
}

// y += x Wᵀ + b
LAYER void affine_forward(Rows y, Rows x, Linear w) {
    for (long c = 0; c < x.C; c += DEEP) {
        long n = MIN(DEEP, x.C - c);
        Matrix start = bias(w);
        if (c) start.rows = 0;
        product(matrix(y), matrix(features(x, c, n)), transposed(columns(weight(w), c, n)),
                .start = start, .epilogue = ADD_TO_Y);
    }
}

// dW += dyᵀ x and db += Σ dy
LAYER void add_gradients(Linear dw, Rows dy, Rows x) {
    long c = 0, n = PANEL * LANES;
    for (; dy.C >= 64 && c + n <= x.C; c += n) {  // with fewer outputs, turning x does not pay
        add_panel(columns(weight(dw), c, n), matrix(dy), matrix(features(x, c, n)));
    }
    n = x.C - c;
    product(columns(weight(dw), c, n), transposed(matrix(dy)), matrix(features(x, c, n)));
    Matrix ones = {&(float){1}, 1, dy.T, 0, 0, true};
    if (dw.bias) product(bias(dw), ones, matrix(dy));
}

// dx += dy W, for both kinds
LAYER void linear_backward(Rows dx, Linear dw, Rows dy, Rows x, Linear w) {
    for (long c = 0; c < dy.C; c += DEEP) {
        long n = MIN(DEEP, dy.C - c);
        product(matrix(dx), matrix(features(dy, c, n)), rows(weight(w), c, n),
                .epilogue = ADD_TO_Y);
    }
    add_gradients(dw, dy, x);
}

// y = x · gate, written over x, and its slope. variants.py's (1 + tanh u) / 2 is 1 / (1 + e⁻²ᵘ).
LAYER void gelu_forward(Rows xs, Rows slopes) {
    EACH(t, xs.T) EACH(c, xs.C) {
        vec x = row(xs, t)[c], square = minimum(all(SATURATED * SATURATED), x * x);
        vec gate = 1 / (1 + exponential(minimum(all(87), x * (-2 * LINEAR - 2 * CUBIC * square))));
        vec y = row(xs, t)[c] = x * gate;
        row(slopes, t)[c] = gate + y * (1 - gate) * (2 * LINEAR + 6 * CUBIC * square);
    }
}

// y += hidden downᵀ + b, where hidden is the ReLU or the GELU of x upᵀ + b
LAYER void ffn_forward(Rows y, Rows hidden, Rows slopes, Rows x, Ffn w) {
    Matrix up = transposed(weight(w.up));
    if (w.gelu) {
        product(matrix(hidden), matrix(x), up, .start = bias(w.up));
        gelu_forward(hidden, slopes);
    } else {
        product(matrix(hidden), matrix(x), up, .start = bias(w.up), .epilogue = RELU);
    }
    affine_forward(y, hidden, w.down);
}

// dup = dy down · the activation's slope, and dx += dup up
LAYER void ffn_backward(Rows dx, Ffn dw, Rows dup, Rows dy, Rows hidden, Rows slopes, Rows x,
                        Ffn w) {
    Matrix down = weight(w.down);
    if (w.gelu) {
        product(matrix(dup), matrix(dy), down, .epilogue = TIMES, .other = matrix(slopes));
    } else {
        product(matrix(dup), matrix(dy), down, .epilogue = WHERE_POSITIVE, .other = matrix(hidden));
    }
    add_gradients(dw.down, dy, hidden);
    linear_backward(dx, dw.up, dup, x, w.up);
}

// y = weight · unit + bias. `normed` is (T, C + 1): each token's unit, and then its scale.
LAYER void norm_forward(Rows y, Rows normed, Rows xs, Norm w) {
    long C = xs.C;
    EACH(t, xs.T) {
        vec *x = row(xs, t), *unit = row(normed, t), mean = {0}, squares = {0};
        EACH(c, C) mean += x[c];
        mean /= (float)C;
        EACH(c, C) unit[c] = x[c] - mean, squares += unit[c] * unit[c];
        unit[C] = 1 / square_root(squares / (float)C + EPSILON);
    }
    EACH(t, xs.T) {  // a loop of its own, so that it need not wait for each square root
        vec *unit = row(normed, t), scale = unit[C];
        EACH(c, C) row(y, t)[c] = (unit[c] *= scale) * w.weight[c] + w.bias[c];
    }
}

// dx += scale · (dunit - mean(dunit) - unit · mean(dunit · unit)). dunit is written over dy.
LAYER void norm_backward(Rows dx, Norm dw, Rows dy, Rows normed, Norm w) {
    long C = dy.C;
    EACH(c, C) {
        vec dweight = {0}, dbias = {0};
        EACH(t, dy.T) dweight += row(dy, t)[c] * row(normed, t)[c], dbias += row(dy, t)[c];
        four sums = totals((vec[4]){dweight, dbias});
        dw.weight[c] += sums[0], dw.bias[c] += sums[1];
    }
    EACH(t, dy.T) {
        vec *dunit = row(dy, t), *unit = row(normed, t), scale = unit[C], mean = {0}, along = {0};
        EACH(c, C) mean += dunit[c] *= w.weight[c], along += dunit[c] * unit[c];
        mean *= 1.f / C, along *= 1.f / C;
        EACH(c, C) row(dx, t)[c] += scale * (dunit[c] - mean - unit[c] * along);
    }
}

// p = exp(x - top) / sum, written over the n numbers of x.
typedef struct { vec top, sum; } Softmax;
INLINE Softmax softmax(vec *x, long n) {
    vec top = x[n - 1], sum = {0};
    EACH(i, n / 2) top = maximum(top, maximum(x[2 * i], x[2 * i + 1]));
    EACH(i, n) sum += x[i] = exponential(x[i] - top);
    vec share = 1 / sum;
    EACH(i, n) x[i] *= share;
    return (Softmax){top, sum};
}

// A query must meet every key of its sequence in its own lane. So each row of keys and values is
// followed by G - 1 copies, of which the j-th has each token moved on by j places, and around.
LAYER void copies_forward(Rows x, long G) {
    for (long j = 1; j < G; j++) for (long t = 0; t < x.T; t += G) {
        int lanes = j * (LANES / G);
        EACH(c, x.C) row(x, t + j)[c] = rotated(row(x, t)[c], lanes);
    }
}

LAYER void copies_backward(Rows dx, long G) {
    for (long j = 1; j < G; j++) for (long t = 0; t < dx.T; t += G) {
        int lanes = j * (LANES / G);
        EACH(c, dx.C) row(dx, t)[c] += rotated(row(dx, t + j)[c], -lanes);
    }
}

// The T rows of queries are the last that have keys, and are already divided by √D.
typedef struct { Rows q, k, v, p, y; long G; } Head;  // (T, D), (S, D), (S, D), (T, S), (T, D)

// Some rows of queries, without the keys that come after them all.
INLINE Head queries(Head x, long t, long T) {
    long S = x.k.T - (x.q.T - t - T) * x.G;
    Rows p = features(span(x.p, t, T), 0, S);
    return (Head){span(x.q, t, T), span(x.k, 0, S), span(x.v, 0, S), p, span(x.y, t, T), x.G};
}

// y = p v, where p = softmax(q kᵀ) over the keys up to each query's own.
LAYER void attention_forward(Head whole) {
    for (long first = 0; first < whole.q.T; first += STRIP) {
        Head x = queries(whole, first, MIN(STRIP, whole.q.T - first));
        product(matrix(x.p), matrix(x.q), transposed(matrix(x.k)));
        EACH(t, x.q.T) {
            vec *scores = row(x.p, t);
            long seen = queries(x, t, 1).k.T;
            for (uint32_t j = 1; j < x.G; j++) {  // a key that has moved around is a later one
                bits later = (bits)(lane_numbers() < j * (uint32_t)(LANES / x.G));
                vec *score = scores + seen - x.G + j;
                *score = where(~later, *score) + where(later, all(-INFINITY));
            }
            softmax(scores, seen);
            for (long s = seen; s < whole.k.T; s++) scores[s] = all(0);
        }
        product(matrix(x.y), matrix(x.p), matrix(x.v));
    }
}

// Reads d.y, writes d.q, and adds to d.k and d.v. d.p holds dscores = p · (dy vᵀ - Σ y · dy).
LAYER void attention_backward(Head dwhole, Head whole) {
    product(matrix(dwhole.v), transposed(matrix(whole.p)), matrix(dwhole.y), .epilogue = ADD_TO_Y);
    for (long first = 0; first < whole.q.T; first += STRIP) {
        long T = MIN(STRIP, whole.q.T - first);
        Head x = queries(whole, first, T), d = queries(dwhole, first, T);
        vec minus_y_dy[STRIP] = {0};
        EACH(c, x.y.C) EACH(t, T) minus_y_dy[t] -= row(x.y, t)[c] * row(d.y, t)[c];
        product(matrix(d.p), matrix(d.y), transposed(matrix(x.v)),
                .start = {minus_y_dy, T, 1, 1, 0, false}, .epilogue = TIMES, .other = matrix(x.p));
        product(matrix(d.q), matrix(d.p), matrix(x.k));
        EACH(t, T) for (long s = x.k.T; s < whole.k.T; s++) row(d.p, t)[s] = all(0);
    }
    product(matrix(dwhole.k), transposed(matrix(dwhole.p)), matrix(whole.q), .epilogue = ADD_TO_Y);
}

INLINE int64_t target_at(Batch batch, Place at) { return at.filled ? batch.targets[at.index] : -1; }

// The loss -log p(target) of each token in the rows from `first` on. Writes p over z.
LAYER void cross_entropy_forward(Batch batch, long first, Rows z) {
    EACH(t, z.T) {
        float right[LANES];
        EACH(lane, LANES) {
            right[lane] = row(z, t)[MAX(target_at(batch, place(batch, first + t, lane)), 0)][lane];
        }
        Softmax s = softmax(row(z, t), z.C);
        EACH(lane, LANES) {
            Place at = place(batch, first + t, lane);
            if (target_at(batch, at) < 0) continue;
            batch.losses[at.index] = s.top[lane] - right[lane] + logf(s.sum[lane]);
        }
    }
}

// dlogits = (p - onehot(target)) · share, and 0 without a target. Written over p.
LAYER void cross_entropy_backward(Rows p, Batch batch, long first, float share) {
    EACH(t, p.T) {
        vec dloss = {0};
        EACH(lane, LANES) {
            int64_t target = target_at(batch, place(batch, first + t, lane));
            if (target >= 0) row(p, t)[target][lane] -= 1, dloss[lane] = share;
        }
        EACH(v, p.C) row(p, t)[v] *= dloss;
    }
}

// Where the largest number of the first row stands. Of equals, the first.
INLINE bits largest_at(Rows z) {
    vec top = z.at[0];
    bits found = {0};
    for (uint32_t v = 1; v < z.C; v++) {
        bits larger = (bits)(z.at[v] > top);
        found = (larger & v) | (~larger & found);
        top = maximum(top, z.at[v]);
    }
    return found;
}
