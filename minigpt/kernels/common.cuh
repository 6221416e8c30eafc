// Goes before every kernel file. launch.py defines F, float or double, and each file's sizes.
typedef long long Size;  // what a Python int arrives as

// V neighbours in memory, moved by one instruction.
template <int V> struct alignas(V == 4 ? 16 : sizeof(F)) Pack { F at[V]; };

#define EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

__device__ inline Size thread() { return (Size)blockIdx.x * blockDim.x + threadIdx.x; }
