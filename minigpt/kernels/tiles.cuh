// What step.cu computes with: 16 × 16 tiles, each spread over the 32 lanes of a warp, as the tensor
// cores want them. Lane 4g + t holds rows g and g + 8, and columns 2t, 2t + 1, 2t + 8 and 2t + 9.
typedef long long Size;       // what a Python int arrives as
typedef unsigned short Bits;  // of a half
#define FUNCTION __device__ __forceinline__
#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define LOOP(i, first, end) _Pragma("unroll 1") for (int i = (first); i < (end); i++)

template <class T, int N> struct alignas(sizeof(T) * N % 16 ? 4 : 16) Array {
    T at[N];
    FUNCTION T& operator[](int i) { return at[i]; }
    FUNCTION const T& operator[](int i) const { return at[i]; }
};
typedef Array<float, 8> Tile;
typedef Array<unsigned, 4> Half;  // the same eight numbers as halves, two to a word
typedef Array<float, 4> Columns;  // a number for each of a lane's four columns
typedef Array<float, 2> Rows;     // and for each of its two rows

FUNCTION int lane() { return threadIdx.x % 32; }
FUNCTION int warp() { return threadIdx.x / 32; }
FUNCTION int side(int i) { return i / 2 % 2; }          // which of its two rows has number i
FUNCTION int slot(int i) { return i / 4 * 2 + i % 2; }  // which of its four columns
FUNCTION int row(int s) { return lane() / 4 + 8 * s; }  // of side s
FUNCTION int column(int i) { return lane() % 4 * 2 + i % 2 + i / 4 * 8; }

#ifdef __CUDA_ARCH__  // the card's own instructions, which tests/gpu/host.h imitates
extern __shared__ __align__(16) Bits shared[];

FUNCTION unsigned pack(float low, float high) {  // beyond ±65,504 a half is infinite
    unsigned both;
    asm("{.reg .f16 a, b; cvt.rn.f16.f32 a, %1; cvt.rn.f16.f32 b, %2; mov.b32 %0, {a, b};}"
        : "=r"(both) : "f"(low), "f"(high));
    return both;
}

FUNCTION float widen(Bits half) {
    float x;
    asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(half));
    return x;
}

// c (16 × 8) += a (16 × 16) b (16 × 8). Turing, such as a T4, takes two instructions for it.
FUNCTION void mma(float* c, const unsigned* a, unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    EACH(i, 2) asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32"
        " {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
        : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
        : "r"(a[2 * i]), "r"(a[2 * i + 1]), "r"(i ? b1 : b0));
#endif
}

// A tile from shared memory. Each lane names one line of eight halves.
#define LOAD_TILE(name, how) FUNCTION Half name(const Bits* line) {                          \
    Half x;                                                                                  \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0,%1,%2,%3}, [%4];"      \
        : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])                                     \
        : "r"((unsigned)__cvta_generic_to_shared(line)) : "memory");                         \
    return x;                                                                                \
}
LOAD_TILE(load_tile, "")
LOAD_TILE(load_transposed, ".trans")
#endif

// c += a bᵀ, summed in float32.
FUNCTION void multiply(Tile& c, Half a, Half b) {
    EACH(n, 2) mma(c.at + 4 * n, a.at, b[n], b[n + 2]);
}

FUNCTION Half rounded(const Tile& x) {
    return {pack(x[0], x[1]), pack(x[2], x[3]), pack(x[4], x[5]), pack(x[6], x[7])};
}

template <int N> FUNCTION Array<Half, N> rounded(const Array<Tile, N>& x) {
    Array<Half, N> y;
    EACH(k, N) y[k] = rounded(x[k]);
    return y;
}

FUNCTION float reciprocal(float x) { return __fdividef(1, x); }
FUNCTION float number(Half x, int i) { return widen(x[i / 2] >> 16 * (i % 2)); }

// Over the 4 lanes that share a row or, with 32, over the whole warp.
FUNCTION float lanes_sum(float x, int lanes = 4) {
    for (int apart = 1; apart < lanes; apart *= 2) x += __shfl_xor_sync(~0u, x, apart);
    return x;
}

FUNCTION float lanes_max(float x, int lanes = 4) {
    for (int apart = 1; apart < lanes; apart *= 2) x = fmaxf(x, __shfl_xor_sync(~0u, x, apart));
    return x;
}

// Eight numbers, each summed over the eight lanes of one t. Lane 4g + t gets sum g.
FUNCTION float column_sums(Tile x) {
    EACH(round, 3) EACH(i, 4 >> round) {
        const int count = 4 >> round, upper = lane() & 4 * count;
        const float low = x[i], high = x[i + count];
        x[i] = (upper ? high : low) + __shfl_xor_sync(~0u, upper ? low : high, 4 * count);
    }
    return x[0];
}

// N tiles from each warp, in shared memory. A barrier must stand between one warp's `post` and
// another's reading, and again before the next `post`.
template <int N> struct Board {
    static constexpr int STRIDE = 16 * N + 8;  // + 8 puts the rows of a tile in different banks
    static constexpr int SIZE = 16 * WARPS * STRIDE;
    Bits* first;

    FUNCTION Bits* at(int w, int i, int j) const { return first + (16 * w + i) * STRIDE + j; }
    FUNCTION Half tile(int w, int k) const {
        return load_tile(at(w, lane() % 16, 16 * k + lane() / 16 * 8));
    }
    FUNCTION Half transposed(int w, int k) const {
        return load_transposed(at(w, lane() % 8 + lane() / 16 * 8, 16 * k + (lane() & 8)));
    }
    FUNCTION Half operator[](int k) const { return tile(warp(), k); }

    // Returns where to read x from now: if it is wide, the board, which frees its registers.
    FUNCTION auto post(const Array<Half, N>& x) const {
        EACH(k, N) EACH(p, 4) *(unsigned*)at(warp(), row(p % 2), 16 * k + column(2 * p)) = x[k][p];
        __syncwarp();
        if constexpr (N <= 2) return x; else return *this;
    }
};
