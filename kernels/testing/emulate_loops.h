// Lets a C++ compiler for the CPU build the CUDA of a loop, for tests on machines with no GPU.
//
// Blocks run one after another. Each thread of a block has a stack of its own, and runs until it has
// to wait at a barrier or a shuffle. Then the next one has its turn. The caller runs one kernel of a
// library at a time.
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct Dim { unsigned x; };
static Dim threadIdx, blockIdx, gridDim;
static uint4 shared[(64 << 10) / sizeof(uint4)];

template <class T> static T min(T a, T b) { return b < a ? b : a; }
template <class T> static T __ldg(const T* from) { return *from; }
static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
static int __clz(unsigned n) { return n ? __builtin_clz(n) : 32; }
static int __clzll(unsigned long long n) { return n ? __builtin_clzll(n) : 64; }
static int __popc(unsigned n) { return __builtin_popcount(n); }
static int __popcll(unsigned long long n) { return __builtin_popcountll(n); }
static unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
static float __uint_as_float(unsigned n) { return __builtin_bit_cast(float, n); }
static void __threadfence() {}

static unsigned long long __brevll(unsigned long long n) {
    unsigned long long reversed = 0;
    for (int bit = 0; bit < 64; bit++) reversed |= (n >> bit & 1) << (63 - bit);
    return reversed;
}

// Only one thread runs at a time, so these need be no more than this.
#define ATOMIC(name, changed, ...)                                        \
    template <class T, class U> static T name(T* at, __VA_ARGS__ U value) { \
        const T old = *at;                                                \
        *at = changed;                                                    \
        return old;                                                       \
    }
ATOMIC(atomicAdd, old + value)
ATOMIC(atomicInc, old >= value ? 0 : old + 1)
ATOMIC(atomicMin, value < old ? value : old)
ATOMIC(atomicMax, value > old ? value : old)
ATOMIC(atomicCAS, old == expected ? value : old, U expected,)

#include <stridekit/types.cuh>

inline stridekit::f16::f16(float value) : bits(__builtin_bit_cast(unsigned short, _Float16(value))) {}
inline stridekit::f16::operator float() const { return __builtin_bit_cast(_Float16, bits); }

namespace emulator {

constexpr unsigned MAX_THREADS = 1024, STACK = 256 << 10;

struct Barrier { unsigned waiting, generation; };
struct Fiber { void* resume[5]; bool is_started, is_done; };

struct Block {
    Fiber fibers[MAX_THREADS];
    // One for the block, and one for each size of a group of lanes, at the number of its first thread.
    Barrier all, groups[6][MAX_THREADS];
    unsigned passed[MAX_THREADS], running, votes;
    bool has_moved;
    void* scheduler[5];
    void (*kernel)();
};
static Block* block;

// GCC's own setjmp makes no system call, unlike `swapcontext`.
[[gnu::noinline]] static void jump(void** to) { __builtin_longjmp(to, 1); }
[[gnu::noinline]] static void switch_to(void** from, void** to) {
    if (!__builtin_setjmp(from)) jump(to);
}

static void yield() { switch_to(block->fibers[threadIdx.x].resume, block->scheduler); }

template <class Count> static void meet(Barrier& barrier, Count expected) {
    const unsigned generation = barrier.generation;
    barrier.waiting++;
    block->has_moved = true;
    while (barrier.generation == generation) {
        if (barrier.waiting < expected()) yield();
        else barrier = {0, generation + 1};
    }
    block->has_moved = true;
}

static void fiber() {
    for (;;) {
        block->kernel();
        block->fibers[threadIdx.x].is_done = block->has_moved = true;
        block->running--;
        yield();
    }
}

[[gnu::noinline]] static void start(char* stack) {
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stack, 0, STACK};
    makecontext(&context, fiber, 0);
    if (!__builtin_setjmp(block->scheduler)) setcontext(&context);
}

// Returns false if the threads of a block wait for each other for ever.
template <class First, class Second>
static bool run(void (*kernel)(First, Second), const void* first, const void* second, unsigned blocks, unsigned threads) {
    static struct { void (*kernel)(First, Second); First first; Second second; } call;
    call.kernel = kernel;
    memcpy((void*)&call.first, first, sizeof(First));
    memcpy((void*)&call.second, second, sizeof(Second));
    char* stacks = (char*)malloc(size_t(threads) * STACK);
    block = (Block*)calloc(1, sizeof(Block));
    block->kernel = [] { call.kernel(call.first, call.second); };
    block->has_moved = true;
    for (gridDim.x = blocks, blockIdx.x = 0; blockIdx.x < blocks && block->has_moved; blockIdx.x++) {
        memset(shared, 0xEE, sizeof(shared));
        for (unsigned thread = 0; thread < threads; thread++) block->fibers[thread].is_done = false;
        for (block->running = threads; block->running > 0 && block->has_moved;) {
            block->has_moved = false;
            for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) {
                Fiber& next = block->fibers[threadIdx.x];
                if (!next.is_started) next.is_started = true, start(stacks + size_t(threadIdx.x) * STACK);
                else if (!next.is_done) switch_to(block->scheduler, next.resume);
            }
        }
    }
    const bool has_ended = block->running == 0;
    free(block);
    free(stacks);
    return has_ended;
}

}  // namespace emulator

static void __syncthreads() {
    emulator::meet(emulator::block->all, [] { return emulator::block->running; });
}

static void __syncwarp(unsigned lanes = ~0u) {
    emulator::meet(emulator::block->groups[__builtin_ctz(__popc(lanes))][threadIdx.x / 32 * 32 + __builtin_ctz(lanes)], [=] { return unsigned(__popc(lanes)); });
}

static unsigned __shfl_sync(unsigned lanes, unsigned value, int source, int width = 32) {
    emulator::block->passed[threadIdx.x] = value;
    __syncwarp(lanes);
    value = emulator::block->passed[threadIdx.x / width * width + (source & (width - 1))];
    __syncwarp(lanes);
    return value;
}

static bool __syncthreads_or(bool holds) {
    emulator::block->votes += holds;
    __syncthreads();
    const bool any = emulator::block->votes > 0;
    __syncthreads();
    emulator::block->votes -= holds;
    __syncthreads();
    return any;
}

#define ENTRY(name)                                                                                  \
    extern "C" bool emulate_##name(const void* first, const void* second, unsigned blocks, unsigned threads) { \
        return emulator::run(name, first, second, blocks, threads);                                  \
    }
#define ENTRY_FOR(name) ENTRY(name)
