// The transpose. A block loads a tile into shared memory as it lies in the source, by aligned
// vectors, and then gathers aligned vectors of the destination from it.
//
// In the source the tile is some *rows*; in the destination it is a *window* on each of some
// *lines*. Lines are cut into windows at aligned addresses, not at indices, so that two blocks never
// share a sector, which would cost a read of the destination. A window therefore starts up to
// `halo` bytes early, by a different amount on each line, and the tile holds that much more.
//
// Two axes are cut by the tile. X is the slow end of a line, and Y the slow end of a row. Either
// can be several axes that are contiguous on that side, so short axes cost nothing.
#pragma once
#include "copy/common.cuh"

constexpr u32 MAX_LINE_AXES = 12;
// Marks a gap between the destination's elements.
constexpr int HOLE = -2147483647 - 1;

// An axis within one step of X.
struct LineAxis {
    Divisor stride;  // in the destination
    u32 extent;
    int along_row;  // its stride within a row, or 0
    u32 rows;       // its stride in rows, or 0
};

struct TilesPlan {
    u64 src;
    u64 dst;
    Divisor first_cuts;  // tiles along whichever of X and Y the grid walks first
    Divisor second_cuts;
    u32 y_first;

    u32 block;  // bytes that are contiguous on both sides
    u32 line_bytes;
    u32 window_bytes;
    u32 align_mask;
    u32 halo;
    Divisor x_stride;  // in the destination
    u32 x_last;        // the last position at which a tile can start
    int x_along_row;   // X either runs along the rows...
    u32 x_rows;        // ...or picks them

    u32 y_tile;
    u32 y_last;
    int y_along_row;
    u32 y_lines;

    u32 rows;
    u32 lines;
    u32 row_bytes;
    int row_start;  // a row's lowest byte, from its first element
    Divisor row_vectors;
    u32 row_pitch;
    u32 row_skew;  // rows shift by one vector for each 2^row_skew, to spread over the banks

    Divisor column_period;  // the column table repeats after this many bytes of a line
    u32 columns;
    u32 tables;  // where the tables start in shared memory

    u32 line_axis_count;
    u32 row_digits;  // the digits for the grid come first, then from here those for rows...
    u32 line_digits;  // ...and from here those for lines
    u32 digit_count;
    u32 unused;
    LineAxis line_axes[MAX_LINE_AXES];  // slowest first
    Digit digits[MAX_DIGITS];
};

extern __shared__ uint4 tile_memory[];

__device__ __forceinline__ void start_load(char* shared, u64 global) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(shared))), "l"(global)
                 : "memory");
#else
    *reinterpret_cast<uint4*>(shared) = load_global<VECTOR>(global);
#endif
}

__device__ __forceinline__ void finish_loads() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

__device__ __forceinline__ Offsets locate(const TilesPlan& plan, u32 first, u32 end, u32 index) {
    Offsets at = {0, 0};
#pragma unroll 1
    for (u32 digit = first; digit < end; ++digit) plan.digits[digit].apply(index, at);
    return at;
}

__device__ __forceinline__ u32 row_in_shared(const TilesPlan& plan, u32 row) {
    return row * plan.row_pitch + (row >> plan.row_skew) * VECTOR;
}

// Threads read the column table K entries apart. One spare entry in 17 keeps them in different banks.
template <u32 K> __device__ __forceinline__ u32 column_slot(u32 column) {
    return K >= 8 ? column + column / 16 : column;
}

// Where in shared memory the first line finds the byte at `position`, counted from the tile's start.
__device__ __forceinline__ int find_column(const TilesPlan& plan, const u64* row_address, u32 position) {
    u32 x = position, rest = plan.x_stride.split(x);
    u32 row = x * plan.x_rows;
    int along_row = int(x) * plan.x_along_row - plan.row_start;
#pragma unroll 1
    for (u32 i = 0; i < plan.line_axis_count; ++i) {
        const LineAxis& axis = plan.line_axes[i];
        u32 index = rest;
        rest = axis.stride.split(index);
        if (index >= axis.extent) return HOLE;
        row += index * axis.rows;
        along_row += int(index) * axis.along_row;
    }
    if (rest >= plan.block) return HOLE;
    return int(row_in_shared(plan, row) + row_address[row] % VECTOR + rest) + along_row;
}

// A slot is K words of W bytes. Only K = 1 allows holes. Threads are laid out with x along a line,
// y across lines, and z along a line again.
template <u32 W, u32 K> __device__ __forceinline__ void copy_tiles(const TilesPlan& plan) {
    constexpr u32 SLOT = W * K;
    char* const tile = reinterpret_cast<char*>(tile_memory);
    u64* const row_address = reinterpret_cast<u64*>(tile + plan.tables);
    u64* const line_address = row_address + plan.rows;
    int* const line_in_shared = reinterpret_cast<int*>(line_address + plan.lines);
    int* const columns = line_in_shared + plan.lines;
    const u32 thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const u32 threads = blockDim.x * blockDim.y * blockDim.z;

    u32 rest = blockIdx.x;
    const u32 first_cut = plan.first_cuts.split(rest), second_cut = plan.second_cuts.split(rest);
    const u32 window = (plan.y_first ? second_cut : first_cut) * plan.window_bytes;
    const u32 y_wanted = (plan.y_first ? first_cut : second_cut) * plan.y_tile;
    // The last tile along X or Y is pulled back over its neighbour, so all tiles load alike.
    const u32 x = min(plan.x_stride.quotient(max(window, plan.halo) - plan.halo), plan.x_last);
    const u32 y = min(y_wanted, plan.y_last);
    const Offsets corner = locate(plan, 0, plan.row_digits, rest);

    const i64 y_offset = i64(y) * plan.y_along_row;
    const u64 first_row = plan.src + corner.src + y_offset + i64(x) * plan.x_along_row + plan.row_start;
#pragma unroll 1
    for (u32 row = thread; row < plan.rows; row += threads) {
        row_address[row] = first_row + locate(plan, plan.row_digits, plan.line_digits, row + x * plan.x_rows).src;
    }
    __syncthreads();

#pragma unroll 2
    for (u32 i = thread; i < plan.rows * plan.row_vectors.value; i += threads) {
        u32 row = i, byte = plan.row_vectors.split(row) * VECTOR;
        u64 address = row_address[row];
        u32 phase = address % VECTOR;
        if (byte < phase + plan.row_bytes) start_load(tile + row_in_shared(plan, row) + byte, address - phase + byte);
    }
    // The other tables are built while the loads are in flight.
#pragma unroll 1
    for (u32 line = thread; line < plan.lines; line += threads) {
        Offsets at = locate(plan, plan.line_digits, plan.digit_count, line + y * plan.y_lines);
        line_address[line] = plan.dst + corner.dst + at.dst;
        line_in_shared[line] = int(at.src - y_offset);
    }
#pragma unroll 1
    for (u32 column = threads - 1 - thread; column < plan.columns; column += threads) {
        columns[column_slot<K>(column)] = find_column(plan, row_address, column * W);
    }
    finish_loads();
    __syncthreads();

    const u32 tile_start = x * plan.x_stride.value;
    const u32 first_line = (y_wanted - y) * plan.y_lines + threadIdx.y;
    auto read = [&](int address) { return *reinterpret_cast<const Word<W>*>(tile + address); };
    // A thread mostly meets the same columns line after line, so it keeps them in registers.
    u32 held = ~0u;
    int held_columns[K];
#pragma unroll 1
    for (u32 byte = (threadIdx.x + blockDim.x * threadIdx.z) * SLOT; byte < plan.window_bytes;
         byte += blockDim.x * blockDim.z * SLOT) {
#pragma unroll 1
        for (u32 line = first_line; line < plan.lines; line += blockDim.y) {
            const u64 address = line_address[line];
            const int position = int(window + byte) - int(address & plan.align_mask);
            const int first = max(position, 0), end = min(position + int(SLOT), int(plan.line_bytes));
            if (first >= end) continue;
            u32 periods = first - tile_start;
            const u32 column = plan.column_period.split(periods) / W;
            const int base = line_in_shared[line] + int(periods) * plan.x_along_row;
            if (K == 1 || end - first == SLOT) {
                if (column != held) {
                    held = column;
#pragma unroll
                    for (u32 i = 0; i < K; ++i) held_columns[i] = columns[column_slot<K>(column + i)];
                }
                if (K == 1 && held_columns[0] == HOLE) continue;
                store_global<SLOT>(address + first, join<W, K>([&](u32 i) { return read(base + held_columns[i]); }));
            } else {
#pragma unroll 1
                for (u32 i = 0; i < (end - first) / W; ++i) {
                    store_global<W>(address + first + i * W, read(base + columns[column_slot<K>(column + i)]));
                }
            }
        }
    }
}
