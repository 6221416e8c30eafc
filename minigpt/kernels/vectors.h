// What step.c computes with: vectors of floats. For gcc and clang.
#pragma once
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))
#define LAYER static __attribute__((noinline))  // apart, so that its loops get all the registers
#define EACH(i, count) for (long i = 0; i < (count); i++)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#ifdef __clang__
#define UNROLLED(i, count) _Pragma("clang loop unroll(full)") EACH(i, count)
#else
#define UNROLLED(i, count) _Pragma("GCC unroll 16") EACH(i, count)
#endif

// The floats in a vector.
#if defined(LANES)  // as the tests choose, in portable code
#elif defined(__AVX512F__)
#define LANES 16
#define X86(name) _mm512_##name##_ps
#elif defined(__AVX__)
#define LANES 8
#define X86(name) _mm256_##name##_ps
#else
#define LANES 4
#endif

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
typedef float unaligned __attribute__((vector_size(4 * LANES), aligned(4)));
typedef float four __attribute__((vector_size(16), aligned(4)));

INLINE vec all(float x) { return x - (vec){0}; }
INLINE vec where(bits condition, vec x) { return (vec)(condition & (bits)x); }  // else 0

// Keeps x in a register, or gcc loads it anew for each use.
INLINE vec held(vec x) {
#ifdef X86
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

// In both, a NaN in b comes through.
#ifdef X86
INLINE vec maximum(vec a, vec b) { return X86(max)(a, b); }
INLINE vec minimum(vec a, vec b) { return X86(min)(a, b); }
#else
INLINE vec maximum(vec a, vec b) { return where((bits)(a > b), a) + where(~(bits)(a > b), b); }
INLINE vec minimum(vec a, vec b) { return -maximum(-a, -b); }
#endif

INLINE bits lane_numbers(void) {
    bits numbers;
    UNROLLED(lane, LANES) numbers[lane] = lane;
    return numbers;
}

// The lanes that `from` names, where those of b are counted on from those of a.
INLINE vec shuffled(vec a, vec b, bits from) {
#ifdef __clang__
    vec y;
    UNROLLED(lane, LANES) y[lane] = (from[lane] < LANES ? a : b)[from[lane] % LANES];
    return y;
#else
    return __builtin_shuffle(a, b, from);
#endif
}

// Each number moves up by so many lanes, and around.
INLINE vec rotated(vec x, int lanes) { return shuffled(x, x, (lane_numbers() - lanes) % LANES); }

// Lane j of x[i] changes places with lane i of x[j], one bit of i and j at a time.
INLINE void transpose(vec x[LANES]) {
    UNROLLED(power, __builtin_ctz(LANES)) {
        int bit = 1 << power;
        bits from = lane_numbers() + ((bits)((lane_numbers() & bit) != 0) & (LANES - bit));
        UNROLLED(i, LANES) if (!(i & bit)) {
            vec a = x[i], b = x[i + bit];
            x[i] = shuffled(a, b, from), x[i + bit] = shuffled(a, b, from + bit);
        }
    }
}

INLINE vec square_root(vec x) {
    EACH(lane, LANES) x[lane] = sqrtf(x[lane]);
    return x;
}

// For x < 88: eˣ = 2ⁿ eʳ, where n is x / ln 2, rounded, and r is small enough for a Taylor series.
INLINE vec exponential(vec x) {
    const float round = 0x1.8p23f + 127;  // a sum with this has n's exponent as its lowest bits
    x = maximum(all(-88), x);             // where 2ⁿ comes out as 0
    vec sum = x * 1.44269504f + round, r = x - (sum - round) * 0.693147181f;
    vec series = 1.f / 24 + r * (1.f / 120 + r * (1.f / 720));
    series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * series)));
    return series * (vec)((bits)sum << 23);
}

// The sums of the lanes of four vectors, which take fewer instructions together than apart.
INLINE vec pairs(vec a, vec b) {  // in each four lanes: a₀ + a₁, a₂ + a₃, b₀ + b₁, b₂ + b₃
    bits lane = lane_numbers(), even = (lane & ~3) + (lane & 1) * 2 + (lane & 2) * (LANES / 2);
    return shuffled(a, b, even) + shuffled(a, b, even + 1);
}
INLINE four totals(const vec x[4]) {
    vec sums = pairs(pairs(x[0], x[1]), pairs(x[2], x[3]));
    UNROLLED(half, LANES / 8) sums += shuffled(sums, sums, lane_numbers() ^ (4 << half));
    return (four){sums[0], sums[1], sums[2], sums[3]};
}
