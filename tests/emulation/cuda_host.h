// Just enough of CUDA to run the backend's kernels on the host. For tests only.
//
// Each thread of a block is a fibre, which runs until it meets a barrier or a warp exchange. Blocks and
// threads take their turns forwards, backwards or shuffled. When shuffled, a thread also gives way
// before each atomic, so that other threads get between its read and its write.

#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <type_traits>
#include <utility>
#include <vector>

#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define select cuda_select  // POSIX has the name too.

struct Dimension {
    unsigned x;
};
static Dimension threadIdx, blockIdx, blockDim;

namespace host {

enum Order { FORWARD, BACKWARD, SHUFFLED };
enum State { READY, AT_BARRIER, AT_EXCHANGE, FINISHED };

struct Context {
    ucontext_t context;
    void* registers[5];
    bool started;
};

static Context scheduler, fibres[1024];
static State states[1024];
static unsigned at_barrier, at_exchange[32], exchanges[1024], offered[2][1024];
static int order;
static std::mt19937 generator;
static std::function<void()> body;

#ifdef __SANITIZE_ADDRESS__
static void transfer(Context& from, Context& to) { swapcontext(&from.context, &to.context); }
#else
// swapcontext makes a system call, so it is kept for the sanitizer, which understands it.
__attribute__((noinline)) static void jump(Context& to) { __builtin_longjmp(to.registers, 1); }

__attribute__((noinline)) static void transfer(Context& from, Context& to) {
    from.started = true;
    if (__builtin_setjmp(from.registers)) return;
    if (to.started) jump(to);
    setcontext(&to.context);
}
#endif

static void pause(State state) {
    states[threadIdx.x] = state;
    transfer(fibres[threadIdx.x], scheduler);
}

// Waits until `size` threads from `first` on have arrived.
static void meet(State state, unsigned& arrived, unsigned first, unsigned size) {
    if (++arrived < size) return pause(state);
    arrived = 0;
    std::fill_n(states + first, size, READY);
    pause(READY);
}

static void fibre_main() {
    while (true) {
        body();
        pause(FINISHED);
    }
}

static void create_fibres(unsigned count) {
    for (unsigned thread = 0; thread < count; thread++) {
        ucontext_t& context = fibres[thread].context;
        if (context.uc_stack.ss_sp) continue;
        getcontext(&context);
        context.uc_stack.ss_size = 65536 + 192 * (thread % 16);  // Uneven, to spread them over the cache.
        context.uc_stack.ss_sp = new char[context.uc_stack.ss_size];
        makecontext(&context, fibre_main, 0);
    }
}

static std::vector<unsigned> turns(unsigned count) {
    std::vector<unsigned> numbers(count);
    std::iota(numbers.begin(), numbers.end(), 0u);
    if (order == BACKWARD) std::reverse(numbers.begin(), numbers.end());
    if (order == SHUFFLED) std::shuffle(numbers.begin(), numbers.end(), generator);
    return numbers;
}

// False if some threads wait at a barrier or an exchange that the others never reach.
static bool run_block() {
    std::fill_n(states, blockDim.x, READY);
    std::fill_n(exchanges, blockDim.x, 0);
    const std::vector<unsigned> threads = turns(blockDim.x);
    for (bool moved = true; moved;) {
        moved = false;
        for (unsigned thread : threads) {
            if (states[thread] != READY) continue;
            threadIdx.x = thread;
            transfer(scheduler, fibres[thread]);
            moved = true;
        }
    }
    if (std::all_of(states, states + blockDim.x, [](State state) { return state == FINISHED; })) return true;
    at_barrier = 0;
    std::fill_n(at_exchange, 32, 0);
    std::memset(fibres, 0, sizeof fibres);  // Abandons the fibres that are stuck.
    return false;
}

template <class T>
static T argument(const void* bytes) {
    T value;
    std::memcpy(&value, bytes, sizeof value);
    return value;
}

template <class... Parameters, size_t... I>
static void call(void (*kernel)(Parameters...), void** arguments, std::index_sequence<I...>) {
    kernel(argument<Parameters>(arguments[I])...);
}

template <class... Parameters>
static bool launch(void (*kernel)(Parameters...), unsigned grid, unsigned block, int wanted_order, void** arguments) {
    order = wanted_order;
    blockDim.x = block;
    body = [=] { call(kernel, arguments, std::index_sequence_for<Parameters...>()); };
    create_fibres(block);
    for (unsigned number : turns(grid)) {
        blockIdx.x = number;
        if (!run_block()) return false;
    }
    return true;
}

// For each parameter: whether it is a pointer, and the size and kind (as NumPy's) of what it gives.
template <class T>
static void describe_one(int*& out) {
    using Value = std::remove_cv_t<std::remove_pointer_t<T>>;
    *out++ = std::is_pointer_v<T>;
    *out++ = sizeof(Value);
    *out++ = std::is_class_v<Value> ? 'V' : std::is_floating_point_v<Value> ? 'f' : 'i';
}

template <class... Parameters>
static int describe(void (*)(Parameters...), int* out) {
    (describe_one<Parameters>(out), ...);
    return sizeof...(Parameters);
}

}  // namespace host

#define EXPORT(name)                                                                               \
    extern "C" int describe_##name(int* out) { return host::describe(name, out); }                 \
    extern "C" int launch_##name(unsigned grid, unsigned block, int order, void** arguments) {     \
        return host::launch(name, grid, block, order, arguments);                                  \
    }

template <class T>
static T min(T a, T b) { return a < b ? a : b; }

template <class T>
static T max(T a, T b) { return a < b ? b : a; }

static inline double __dmul_rn(double a, double b) {
    volatile double product = a * b;  // Never fused with an addition.
    return product;
}

static inline int __popc(unsigned word) { return __builtin_popcount(word); }

static inline unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }

static inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned places) {
    return ((unsigned long long)high << 32 | low) >> (places & 31);
}

static inline void __syncthreads() { host::meet(host::AT_BARRIER, host::at_barrier, 0, blockDim.x); }

static inline unsigned __shfl_xor_sync(unsigned mask, unsigned value, unsigned distance) {
    if (mask != ~0u || distance > 31) __builtin_trap();
    const unsigned thread = threadIdx.x, side = host::exchanges[thread]++ % 2;
    host::offered[side][thread] = value;
    host::meet(host::AT_EXCHANGE, host::at_exchange[thread / 32], thread / 32 * 32, 32);
    return host::offered[side][thread ^ distance];
}

template <class T>
static T atomicCAS(T* address, T expected, T desired) {
    if (host::order == host::SHUFFLED) host::pause(host::READY);
    const T old = *address;
    if (old == expected) *address = desired;
    return old;
}

template <class T>
static T atomicAdd(T* address, T amount) {
    if (host::order == host::SHUFFLED) host::pause(host::READY);
    return std::exchange(*address, *address + amount);
}
