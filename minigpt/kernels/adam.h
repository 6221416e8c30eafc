// adam.py's `clipped` and `update`, in two passes over the weights where NumPy takes twenty.
#include "vectors.h"

// As `Move.constants` in stack.py. A `clip` of 0 is none.
typedef struct { float clip, mean_gain, square_gain, square_share, epsilon, decay, rate; } Adam;
typedef struct { float *weights, *mean, *square, *gradient, *trainable, *decay_mask; } Flat;

INLINE vec load(const float *x, long n) {
    vec loaded = {0};
    memcpy(&loaded, x, n * sizeof(float));
    return loaded;
}

INLINE void store(float *x, vec stored, long n) { memcpy(x, &stored, n * sizeof(float)); }

INLINE vec trained_gradient(Flat x, long at, long n) {
    return load(x.gradient + at, n) * load(x.trainable + at, n);
}

static float gradient_length(Flat x, long P) {
    double total = 0;  // a float would lose the late terms of a large model
    for (long at = 0; at < P;) {
        vec squares = {0};
        for (long end = MIN(P, at + 1024); at < end; at += LANES) {
            bool whole = at + LANES <= P;  // a constant count makes the loads quick
            vec g = whole ? trained_gradient(x, at, LANES) : trained_gradient(x, at, P - at);
            squares += g * g;
        }
        total += totals((vec[4]){squares})[0];
    }
    return sqrt(total);
}

// n ≤ LANES weights, from `at` on.
INLINE void update(Flat x, Adam a, float shortening, long at, long n) {
    vec gradient = trained_gradient(x, at, n) * shortening, weight = load(x.weights + at, n);
    vec mean = load(x.mean + at, n), square = load(x.square + at, n);
    mean += a.mean_gain * (gradient - mean);
    square += a.square_gain * (gradient * gradient - square);
    weight -= a.decay * load(x.decay_mask + at, n) * weight;
    weight -= a.rate * mean / (square_root(square * (1 / a.square_share)) + a.epsilon);
    store(x.weights + at, weight, n), store(x.mean + at, mean, n), store(x.square + at, square, n);
}

// One step of one run, whose arrays each have P floats.
void adam(const Adam *constants, const Flat *arrays, long P) {
    Adam a = *constants;
    Flat x = *arrays;
    unsigned mode = flush_denormals();
    float length = a.clip ? gradient_length(x, P) : 0;
    float shortening = length <= a.clip ? 1 : a.clip / length;
    long at = 0;
    for (; at + LANES <= P; at += LANES) update(x, a, shortening, at, LANES);
    update(x, a, shortening, at, P - at);
    restore_denormals(mode);
}
