// As much of CUDA as step.cu uses, tensor cores included, for g++. Each warp runs alone up to the
// block's next barrier, in an order that can change, so that a missing barrier gives a wrong result.
#include <math.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __fdividef(a, b) ((a) / (b))
#define rsqrtf(x) (1 / sqrtf(x))
#define __syncthreads() (__LINE__ == removed_barrier ? (void)0 : wait(AT_BARRIER))
#define __syncwarp() wait(IN_WARP)
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }

// For the tests to set: the line of a barrier to leave out, and whether the last warp goes first.
extern "C" { int removed_barrier, reversed; }

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim, gridDim;
static unsigned short* shared;

// Each thread is a coroutine.
enum State { IN_WARP, AT_BARRIER, ENDED };
static struct { jmp_buf place; State state; bool started; unsigned exchanges, votes; } threads[1024];
static jmp_buf scheduler;
static void (*body)();

static __attribute__((noinline)) void wait(State state) {
    threads[threadIdx.x].state = state;
    if (!_setjmp(threads[threadIdx.x].place)) _longjmp(scheduler, 1);
}

static __attribute__((noinline)) void resume(unsigned t) {
    threadIdx.x = t;
    if (_setjmp(scheduler)) return;
    if (threads[t].started) _longjmp(threads[t].place, 1);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_size = 1 << 20;
    context.uc_stack.ss_sp = malloc(context.uc_stack.ss_size);
    makecontext(&context, [] { for (;;) body(), wait(ENDED); }, 0);
    threads[t].started = true;
    setcontext(&context);
}

static bool __syncthreads_or(bool value) {
    static bool voted[2][1024];  // two sets by turns, so that one wait is enough
    bool* set = voted[threads[threadIdx.x].votes++ % 2];
    set[threadIdx.x] = value;
    wait(AT_BARRIER);
    return memchr(set, true, blockDim.x);
}

// What each lane of this warp gave.
template <class T> const T* from_lanes(const T& value) {
    static T posted[2][32];
    T* set = posted[threads[threadIdx.x].exchanges++ % 2];
    set[threadIdx.x % 32] = value;
    wait(IN_WARP);
    return set;
}

static float __shfl_xor_sync(unsigned, float value, int mask) {
    return from_lanes(value)[threadIdx.x % 32 ^ mask];
}

static float widen(unsigned short bits) { return __builtin_bit_cast(_Float16, bits); }
static unsigned pack(float low, float high) {
    struct { _Float16 low, high; } both = {(_Float16)low, (_Float16)high};
    return __builtin_bit_cast(unsigned, both);
}

static void mma(float* c, const unsigned* a, unsigned b0, unsigned b1) {
    struct Given { float a[2][4], b[4]; } own;  // a's two rows, and b's column
    for (int k = 0; k < 4; k++) {
        for (int s = 0; s < 2; s++) own.a[s][k] = widen(a[s + k / 2 * 2] >> 16 * (k % 2));
        own.b[k] = widen((k < 2 ? b0 : b1) >> 16 * (k % 2));
    }
    const Given* of = from_lanes(own);
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    for (int i = 0; i < 4; i++) {
        float sums[4] = {};
        for (int n = 0; n < 4; n++) for (int k = 0; k < 4; k++) {
            sums[k] += of[4 * g + n].a[i / 2][k] * of[4 * (2 * t + i % 2) + n].b[k];
        }
        c[i] += sums[0] + sums[1] + sums[2] + sums[3];
    }
}

template <class Half> Half load_matrices(const unsigned short* line, bool transposed) {
    if ((size_t)line % 16) abort();  // as a card would
    struct Line { unsigned short at[8]; };
    const Line* of = from_lanes(*(const Line*)line);
    const int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    Half x = {};
    for (int p = 0; p < 4; p++) for (int e = 0; e < 2; e++) {
        x[p] |= unsigned(transposed ? of[8 * p + 2 * t + e].at[g] : of[8 * p + g].at[2 * t + e]) << 16 * e;
    }
    return x;
}
#define load_tile(line) load_matrices<Half>(line, false)
#define load_transposed(line) load_matrices<Half>(line, true)

// Takes each warp up to its next barrier or its end. Returns whether any has not ended.
static bool run_warps() {
    bool waiting = false;
    for (unsigned i = 0; i < blockDim.x; i += 32) {
        const unsigned first = reversed ? blockDim.x - 32 - i : i;
        if (threads[first].state == ENDED) continue;
        do {
            for (unsigned t = first; t < first + 32; t++) resume(t);
            for (unsigned t = first; t < first + 32; t++) {
                if (threads[t].state != threads[first].state) abort();  // a card might hang
            }
        } while (threads[first].state == IN_WARP);
        waiting |= threads[first].state == AT_BARRIER;
    }
    return waiting;
}

static void run_grid(unsigned across, unsigned down, unsigned count, unsigned bytes) {
    const unsigned guard = 4096;
    unsigned char* memory = (unsigned char*)aligned_alloc(16, bytes + guard);
    shared = (unsigned short*)memory, blockDim.x = count, gridDim = {across, down};
    for (blockIdx.y = 0; blockIdx.y < down; blockIdx.y++) {
        for (blockIdx.x = 0; blockIdx.x < across; blockIdx.x++) {
            memset(memory, 0xff, bytes + guard);  // not a number
            for (unsigned t = 0; t < count; t++) {
                threads[t].state = IN_WARP, threads[t].exchanges = threads[t].votes = 0;
            }
            while (run_warps()) {}
            for (unsigned i = bytes; i < bytes + guard; i++) if (memory[i] != 0xff) abort();
        }
    }
    free(memory);
}

// Reads each argument as the type that the kernel declares, as the driver would.
template <class... Types> void call(void (*kernel)(Types...), void** arguments) {
    struct InOrder { InOrder(void (*kernel)(Types...), Types... values) { kernel(values...); } };
    InOrder{kernel, *(Types*)*arguments++...};
}

static void** arguments;
#define LAUNCHER(name)                                                                      \
    extern "C" void launch_##name(int across, int down, int count, int bytes, void** given) { \
        arguments = given, body = [] { call(name, arguments); };                            \
        run_grid(across, down, count, bytes);                                               \
    }
#line 1
