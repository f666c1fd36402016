// Runs the copy kernels on the CPU, for tests on machines with no GPU. It checks every global
// access for bounds and alignment, and that a block keeps within its shared memory.
#include <algorithm>
#include <cstring>

struct alignas(16) uint4 { unsigned x, y, z, w; };
struct Dim { unsigned x, y, z; };
struct Bounds { unsigned long long start, end; };

static thread_local Dim threadIdx, blockIdx, blockDim;
static thread_local Bounds readable, writable;
static thread_local unsigned faults, barriers_left;

using std::max;
using std::min;
#define __device__
#define __global__
#define __forceinline__ inline
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ thread_local
// Each thread is run from its start to the first barrier, then again to the second, and so on. The
// kernels allow that, because repeating a phase writes the same values.
#define __syncthreads() if (barriers_left-- == 0) return

static uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
static unsigned __umulhi(unsigned a, unsigned b) { return (unsigned long long)a * b >> 32; }
// The half types name these, and the plain kernels never use those.
unsigned __float_as_uint(float);
float __uint_as_float(unsigned);
static unsigned __clz(unsigned n) { return n ? __builtin_clz(n) : 32; }
static unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
    return ((unsigned long long)high << 32 | low) >> shift;
}
static unsigned __byte_perm(unsigned low, unsigned high, unsigned picks) {
    unsigned long long both = (unsigned long long)high << 32 | low;
    unsigned result = 0;
    for (int i = 0; i < 4; ++i) result |= (both >> 8 * (picks >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

template <class T> static bool allowed(const T* pointer, Bounds bounds) {
    auto address = reinterpret_cast<unsigned long long>(pointer);
    bool ok = address % sizeof(T) == 0 && address >= bounds.start && address + sizeof(T) <= bounds.end;
    faults += !ok;
    return ok;
}
template <class T> static T load(const T* from) { return allowed(from, readable) ? *from : T{}; }
template <class T> static void store(T* to, T value) {
    if (allowed(to, writable)) *to = value;
}

#include "copy/plain.cu"

constexpr unsigned MOST_SHARED = 256 << 10, GUARD = 4096, BARRIERS = 3;
thread_local uint4 tile_memory[(MOST_SHARED + GUARD) / sizeof(uint4)];

// As in src/copy/device/kernels.rs.
enum Family { ROWS, DEEP_ROWS, TILES, SMALL_SQUARES, LARGE_SQUARES, WORDS };

template <class Plan> static void call(void (*kernel)(), const void* plan) {
    reinterpret_cast<void (*)(Plan)>(kernel)(*static_cast<const Plan*>(plan));
}

// Returns the number of bad accesses.
extern "C" unsigned emulate(void (*kernel)(), unsigned kind, const void* plan, const Dim* grid, const Dim* threads, unsigned shared_bytes, const Bounds* src,
                            const Bounds* dst) {
    faults = 0, readable = *src, writable = *dst, blockDim = *threads;
    auto* shared = reinterpret_cast<unsigned char*>(tile_memory);
    const bool is_matrix = kind == SMALL_SQUARES || kind == LARGE_SQUARES;
    for (unsigned block = 0; block < grid->x * grid->y * grid->z; ++block) {
        blockIdx = {block % grid->x, block / grid->x % grid->y, block / grid->x / grid->y};
        std::memset(shared, 0xEE, shared_bytes + GUARD);
        for (unsigned phase = 0; phase <= (kind == TILES ? BARRIERS : is_matrix); ++phase) {
            for (threadIdx.z = 0; threadIdx.z < blockDim.z; ++threadIdx.z) {
                for (threadIdx.y = 0; threadIdx.y < blockDim.y; ++threadIdx.y) {
                    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) {
                        barriers_left = phase;
                        if (kind == ROWS) call<RowsPlan<FEW_DIGITS>>(kernel, plan);
                        if (kind == DEEP_ROWS) call<RowsPlan<MAX_DIGITS>>(kernel, plan);
                        if (kind == TILES) call<TilesPlan>(kernel, plan);
                        if (is_matrix) call<MatrixPlan>(kernel, plan);
                        if (kind == WORDS) call<WordsPlan>(kernel, plan);
                    }
                }
            }
        }
        faults += GUARD - std::count(shared + shared_bytes, shared + shared_bytes + GUARD, 0xEE);
    }
    return faults;
}
