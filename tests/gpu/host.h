// As much of CUDA as our kernels use, for a C++ compiler. A block's threads take turns: each runs
// to its next barrier. That checks arithmetic and addresses, but not timing.
#include <stdlib.h>
#include <ucontext.h>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(threads)
#define __expf __builtin_expf
#define exp __builtin_exp
#define log __builtin_log
#define sqrt __builtin_sqrt
template <class T> T min(T a, T b) { return a < b ? a : b; }
template <class T> T max(T a, T b) { return a < b ? b : a; }

static struct { unsigned x, y; } threadIdx, blockIdx, blockDim;
static ucontext_t scheduler, threads[1024];
static bool ended[1024];
static void (*body)();

static void __syncthreads() { swapcontext(&threads[threadIdx.x], &scheduler); }

template <class T> T __shfl_xor_sync(unsigned, T value, int lane) {
    static T posted[1024];
    posted[threadIdx.x] = value;
    __syncthreads();
    value = posted[threadIdx.x ^ lane];
    __syncthreads();
    return value;
}

static void run_grid(void (*kernel)(), unsigned across, unsigned down, unsigned count) {
    const size_t stack = 1 << 16;
    char* stacks = (char*)malloc(count * stack);
    body = kernel, blockDim.x = count;
    for (blockIdx.y = 0; blockIdx.y < down; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < across; blockIdx.x++) {
            for (unsigned t = 0; t < count; t++) {
                getcontext(&threads[t]);
                threads[t].uc_stack.ss_sp = stacks + t * stack, threads[t].uc_stack.ss_size = stack;
                threads[t].uc_link = &scheduler, ended[t] = false;
                makecontext(&threads[t], [] { body(), ended[threadIdx.x] = true; }, 0);
            }
            // Forward and backward by turns, so that a missing barrier shows as a wrong result.
            for (unsigned left = count, turn = blockIdx.x; left; turn++)
                for (unsigned i = 0; i < count; i++) {
                    threadIdx.x = turn % 2 ? count - 1 - i : i;
                    if (ended[threadIdx.x]) continue;
                    swapcontext(&scheduler, &threads[threadIdx.x]);
                    left -= ended[threadIdx.x];
                }
        }
    free(stacks);
}

// Reads each argument as the type that the kernel declares, as the driver would.
template <class... Types> void call(void (*kernel)(Types...), void** arguments) {
    struct InOrder { InOrder(void (*kernel)(Types...), Types... values) { kernel(values...); } };
    InOrder{kernel, *(Types*)*arguments++...};
}

#define LAUNCHER(name)                                                                       \
    extern "C" void launch_##name(unsigned across, unsigned down, unsigned count, void** given) { \
        static void** arguments;                                                             \
        arguments = given;                                                                   \
        run_grid([] { call(name, arguments); }, across, down, count);                        \
    }
