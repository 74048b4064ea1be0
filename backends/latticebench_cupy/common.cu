// The types and macros that every kernel uses. source.py defines Label and the shared constants.

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long long u64;

#define INLINE __device__ __forceinline__
#define KERNEL extern "C" __global__ __launch_bounds__(MAX_THREADS, 1) void

INLINE u64 thread_number() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }
