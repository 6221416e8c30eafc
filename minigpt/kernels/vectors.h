// What step.c computes with: vectors of floats, and one matrix product on them. For gcc and clang.
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define EACH(i, count) for (long i = 0; i < (count); i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifdef __clang__
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") EACH(i, count)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 16") EACH(i, count)
#endif

// The floats in a vector, and the rows of the largest tile that the registers hold.
#if defined(LANES)  // as the tests choose, in portable code
#elif defined(__AVX512F__)
#define LANES 16
#define X86_MAX _mm512_max_ps
#elif defined(__AVX__)
#define LANES 8
#define X86_MAX _mm256_max_ps
#else
#define LANES 4
#endif
enum { TALL = LANES == 16 ? 6 : 3, WIDE = 4 };

// A trained model's attention is full of denormal numbers, on which an x86 can be very slow.
#ifdef __SSE__
#include <immintrin.h>
INLINE unsigned flush_denormals(void) {
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | 0x8040);  // such results and operands count as 0
    return mode;
}
INLINE void restore_denormals(unsigned mode) { _mm_setcsr(mode); }
#else
INLINE unsigned flush_denormals(void) { return 0; }
INLINE void restore_denormals(unsigned mode) { (void)mode; }
#endif

typedef float vec __attribute__((vector_size(4 * LANES)));
typedef uint32_t bits __attribute__((vector_size(4 * LANES)));
typedef float four __attribute__((vector_size(16), aligned(4)));

INLINE vec all(float x) { return x - (vec){0}; }
INLINE vec where(bits condition, vec x) { return (vec)(condition & (bits)x); }  // else 0

// A NaN in b comes through.
INLINE vec maximum(vec a, vec b) {
#ifdef X86_MAX
    return X86_MAX(a, b);
#else
    return where((bits)(a > b), a) + where(~(bits)(a > b), b);
#endif
}

INLINE vec square_root(vec x) {
    EACH(lane, LANES) x[lane] = sqrtf(x[lane]);
    return x;
}

// For x ≤ 0: eˣ = 2ⁿ eʳ, where n is x / ln 2, rounded, and r is small enough for a Taylor series.
INLINE vec exponential(vec x) {
    const float round = 0x1.8p23f + 127;  // a sum with this has n's exponent as its lowest bits
    x = maximum(all(-88), x);             // where 2ⁿ comes out as 0
    vec sum = x * 1.44269504f + round, r = x - (sum - round) * 0.693147181f;
    vec series = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
    series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * series)));
    return series * (vec)((bits)sum << 23);
}

// The sums of the lanes of four vectors, which take fewer instructions together than apart.
INLINE four pairs(four a, four b) {
    return (four){a[0], a[2], b[0], b[2]} + (four){a[1], a[3], b[1], b[3]};
}
INLINE four totals(const vec x[4]) {
    four sums[4];
    UNROLLED(i, 4) UNROLLED(quarter, LANES / 4) {
        long at = 4 * quarter;
        four part = {x[i][at], x[i][at + 1], x[i][at + 2], x[i][at + 3]};
        sums[i] = quarter ? sums[i] + part : part;
    }
    return pairs(pairs(sums[0], sums[1]), pairs(sums[2], sums[3]));
}

// A matrix of vectors, or of floats that all lanes share. Its strides make a transpose free.
typedef struct { void *at; long rows, columns, down, across; bool shared; } Matrix;
#define ITEM(type, m, i, j) ((type *)(m).at)[(i) * (m).down + (j) * (m).across]

INLINE Matrix transposed(Matrix m) {
    return (Matrix){m.at, m.columns, m.rows, m.across, m.down, m.shared};
}

INLINE vec get(Matrix m, long i, long j) {
    vec x = m.shared ? all(ITEM(float, m, i, j)) : ITEM(vec, m, i, j);
#ifdef X86_MAX
    __asm__ volatile("" : "+v"(x));  // into a register, or gcc loads it anew for each use
#endif
    return x;
}

// y = start + a b, and then what the epilogue says. A shared y gets the lanes' sum added to it.
typedef enum { PLAIN, ADD_TO_Y, RELU, WHERE_POSITIVE, TIMES } Epilogue;
typedef struct { Matrix y, a, b, start; Epilogue epilogue; Matrix other; } Product;

// m × n items of y, summed in registers. Once inlined, all but the sizes and strides is constant.
INLINE void tile(Product p, long top, int m, long left, int n) {
    vec sums[TALL][WIDE], a[TALL];
    UNROLLED(i, m) UNROLLED(j, WIDE) {
        sums[i][j] = p.start.rows && j < n ? get(p.start, top + i, left + j) : all(0);
    }
    long k = 0;
    do {
        UNROLLED(i, m) a[i] = get(p.a, top + i, k);
        UNROLLED(j, n) {
            vec b = get(p.b, k, left + j);
            UNROLLED(i, m) sums[i][j] += a[i] * b;
        }
    } while (++k < p.a.columns);
    if (p.y.shared) UNROLLED(i, m) {
        four sum = totals(sums[i]);
        if (n == 4) *(four *)&ITEM(float, p.y, top + i, left) += sum;
        else UNROLLED(j, n) ITEM(float, p.y, top + i, left + j) += sum[j];
    }
    else UNROLLED(i, m) UNROLLED(j, n) {
        vec sum = sums[i][j], *y = &ITEM(vec, p.y, top + i, left + j);
        vec other = p.epilogue >= WHERE_POSITIVE ? get(p.other, top + i, left + j) : sum;
        if (p.epilogue == ADD_TO_Y) sum += *y;
        if (p.epilogue == RELU) sum = maximum(all(0), sum);
        if (p.epilogue == WHERE_POSITIVE) sum = where((bits)(other > 0), sum);
        if (p.epilogue == TIMES) sum *= other;
        *y = sum;
    }
}

INLINE void strip(Product p, long top, int m) {
    long left = 0, N = p.y.columns;
    for (; left + WIDE <= N; left += WIDE) tile(p, top, m, left, WIDE);
    if (N & 2) tile(p, top, m, left, 2);
    if (N & 1) tile(p, top, m, N - 1, 1);
}

INLINE void multiply(Product p) {
    long top = 0, M = p.y.rows;
    for (; top + TALL <= M && top + 4 != M; top += TALL) strip(p, top, TALL);  // 2 + 2 beats 3 + 1
    for (; top + 2 <= M; top += 2) strip(p, top, 2);
    if (top < M) strip(p, top, 1);
}
#define product(...) multiply((Product){__VA_ARGS__})
