// Each layer's forward pass, with its backward pass under it. layers.py and attention.py have the
// formulas. A backward pass adds to the gradients of its weights.
//
// Each lane of a vector is one sequence of the batch. So the code reads as if there were a single
// sequence, with `vec` for float, and every width and length fills the vectors.
#include "vectors.h"

#define LAYER static __attribute__((noinline))  // the products inside are long
#define EPSILON 1e-5f
enum { SPAN = 24 };  // a layer takes at most so many tokens at a time, to keep them in the cache

typedef struct { vec *at; long T, C, stride; } Rows;  // an activation: a row for each token
typedef struct { float *weight, *bias; long out, in; } Linear;
typedef struct { Linear up, down; } Ffn;
typedef struct { float *weight, *bias; } Norm;
// B ≤ LANES sequences, `stride` apart.
typedef struct { const int64_t *tokens, *targets; float *losses; long B, stride; } Batch;

INLINE vec *row(Rows x, long t) { return x.at + t * x.stride; }
INLINE Rows span(Rows x, long t, long T) { return (Rows){row(x, t), T, x.C, x.stride}; }
INLINE Rows features(Rows x, long c, long C) { return (Rows){x.at + c, x.T, C, x.stride}; }
INLINE void clear(Rows x) { memset(x.at, 0, x.T * x.stride * sizeof(vec)); }

INLINE Matrix matrix(Rows x) { return (Matrix){x.at, x.T, x.C, x.stride, 1, false}; }
INLINE Matrix weight(Linear w) { return (Matrix){w.weight, w.out, w.in, w.in, 1, true}; }
INLINE Matrix bias(Linear w) { return (Matrix){w.bias, 1, w.out, 0, 1, true}; }

// x = table[token] + position. A lane without a sequence repeats the last one.
LAYER void embedding_forward(Rows x, Batch batch, const float *table, const float *positions) {
    EACH(t, x.T) {
        const float *used[LANES];
        EACH(b, LANES) used[b] = table + x.C * batch.tokens[MIN(b, batch.B - 1) * batch.stride + t];
        EACH(c, x.C) {
            vec gathered = {0};
            UNROLLED(b, LANES) gathered[b] = used[b][c];
            row(x, t)[c] = gathered + positions[t * x.C + c];
        }
    }
}

LAYER void embedding_backward(float *dtable, float *dpositions, Rows dx, Batch batch) {
    EACH(t, dx.T) {
        EACH(c, dx.C) dpositions[t * dx.C + c] += totals((vec[4]){row(dx, t)[c]})[0];
        EACH(b, batch.B) {
            float *used = dtable + dx.C * batch.tokens[b * batch.stride + t];
            EACH(c, dx.C) used[c] += row(dx, t)[c][b];
        }
    }
}

// dW += dy xᵀ and db += Σ dy, for the three kinds of linear layer that follow.
LAYER void add_gradients(Linear dw, Rows dy, Rows x) {
    Matrix ones = {&(float){1}, 1, dy.T, 0, 0, true};
    product(weight(dw), transposed(matrix(dy)), matrix(x));
    if (dw.bias) product(bias(dw), ones, matrix(dy));
}

// y = W x
LAYER void linear_forward(Rows y, Rows x, Linear w) {
    product(matrix(y), matrix(x), transposed(weight(w)));
}

// dx += Wᵀ dy
LAYER void linear_backward(Rows dx, Linear dw, Rows dy, Rows x, Linear w) {
    product(matrix(dx), matrix(dy), weight(w), .epilogue = ADD_TO_Y);
    add_gradients(dw, dy, x);
}

// y += W x + b
LAYER void affine_forward(Rows y, Rows x, Linear w) {
    product(matrix(y), matrix(x), transposed(weight(w)), .start = bias(w), .epilogue = ADD_TO_Y);
}

// dx = Wᵀ dy
LAYER void affine_backward(Rows dx, Linear dw, Rows dy, Rows x, Linear w) {
    product(matrix(dx), matrix(dy), weight(w));
    add_gradients(dw, dy, x);
}

// y += down hidden + b, where hidden = max(up x + b, 0)
LAYER void ffn_forward(Rows y, Rows hidden, Rows x, Ffn w) {
    product(matrix(hidden), matrix(x), transposed(weight(w.up)),
            .start = bias(w.up), .epilogue = RELU);
    affine_forward(y, hidden, w.down);
}

// dup = downᵀ dy where hidden > 0, else 0, and dx = upᵀ dup
LAYER void ffn_backward(Rows dx, Ffn dw, Rows dup, Rows dy, Rows hidden, Rows x, Ffn w) {
    product(matrix(dup), matrix(dy), weight(w.down),
            .epilogue = WHERE_POSITIVE, .other = matrix(hidden));
    add_gradients(dw.down, dy, hidden);
    affine_backward(dx, dw.up, dup, x, w.up);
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

// The T queries are the last of the S tokens that have keys, and are already divided by √D.
typedef struct { Rows q, k, v, p, y; } Head;  // (T, D), (S, D), (S, D), (T, S), (T, D)

// y = p v, where p = softmax(q kᵀ) over the keys up to each query's own.
LAYER void attention_forward(Head x) {
    product(matrix(x.p), matrix(x.q), transposed(matrix(x.k)));
    EACH(t, x.q.T) {
        long later = x.q.T - 1 - t, seen = x.k.T - later;
        softmax(row(x.p, t), seen);
        EACH(s, later) row(x.p, t)[seen + s] = all(0);
    }
    product(matrix(x.y), matrix(x.p), matrix(x.v));
}

// Reads d.y, writes d.q, and adds to d.k and d.v. d.p holds dscores = p · (dy vᵀ - Σ y · dy).
LAYER void attention_backward(Head d, Head x) {
    vec minus_y_dy[SPAN] = {0};
    EACH(c, x.y.C) EACH(t, x.y.T) minus_y_dy[t] -= row(x.y, t)[c] * row(d.y, t)[c];
    product(matrix(d.v), transposed(matrix(x.p)), matrix(d.y), .epilogue = ADD_TO_Y);
    product(matrix(d.p), matrix(d.y), transposed(matrix(x.v)),
            .start = {minus_y_dy, x.y.T, 1, 1, 0, false}, .epilogue = TIMES, .other = matrix(x.p));
    product(matrix(d.q), matrix(d.p), matrix(x.k));
    product(matrix(d.k), transposed(matrix(d.p)), matrix(x.q), .epilogue = ADD_TO_Y);
}

// The loss -log p(target) of each token from `first` on that has a target. Writes p over z.
LAYER void cross_entropy_forward(Batch batch, long first, Rows z) {
    EACH(t, z.T) {
        const int64_t *target = batch.targets + first + t;
        float *loss = batch.losses + first + t, right[LANES];
        EACH(b, batch.B) right[b] = row(z, t)[MAX(target[b * batch.stride], 0)][b];
        Softmax s = softmax(row(z, t), z.C);
        EACH(b, batch.B) if (target[b * batch.stride] >= 0) {
            loss[b * batch.stride] = s.top[b] - right[b] + logf(s.sum[b]);
        }
    }
}

// dlogits = (p - onehot(target)) · share, and 0 without a target. Written over p.
LAYER void cross_entropy_backward(Rows p, Batch batch, long first, float share) {
    EACH(t, p.T) {
        vec dloss = {0};
        EACH(b, batch.B) {
            int64_t target = batch.targets[b * batch.stride + first + t];
            if (target >= 0) row(p, t)[target][b] -= 1, dloss[b] = share;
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
