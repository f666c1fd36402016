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

// Which of a line's sectors also hold bytes that are not its own.
enum SharedSectors : u32 { NO_SECTORS, END_SECTORS, ANY_SECTORS };

struct TilesPlan {
    u64 src;
    u64 dst;
    // The grid walks the windows either before or after Y. The other count is 1.
    Divisor early_windows;
    Divisor y_cuts;
    Divisor late_windows;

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
    SharedSectors shared_sectors;
    u32 padding;
    LineAxis line_axes[MAX_LINE_AXES];  // slowest first
    Digit digits[MAX_DIGITS];
};

__device__ __forceinline__ void start_load(char* shared, u64 global) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16;" ::"r"(u32(__cvta_generic_to_shared(shared))), "l"(global)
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
    // Each digit is fetched a turn early, because a small copy spends much of its time here.
    Digit next = plan.digits[first];
#pragma unroll 1
    for (u32 digit = first; digit < end;) {
        const Digit current = next;
        next = plan.digits[++digit];
        current.apply(index, at);
    }
    return at;
}

__device__ __forceinline__ u32 row_in_shared(const TilesPlan& plan, u32 row) {
    return row * plan.row_pitch + (row >> plan.row_skew) * VECTOR;
}

// A thread reads K entries of the column table from anywhere, and its neighbour the next K. Each
// group of K is therefore followed by a copy of the next K - 1: the reads then need no arithmetic,
// and an odd pitch keeps neighbours in different banks.
template <u32 K> __device__ __forceinline__ u32 column_slot(u32 column) { return column + column / K * (K - 1); }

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

// L2 must read a sector before it can write a part of it. Asking for that beside the tile's own
// loads keeps the stores from waiting.
__device__ __forceinline__ void prefetch_shared_sectors(const TilesPlan& plan, const u64* line_address, u32 window,
                                                        u32 thread, u32 threads) {
    constexpr u32 SECTOR = 32, FETCH = 64;
    const u32 end = min(window + plan.window_bytes, plan.line_bytes);
    if (plan.shared_sectors == ANY_SECTORS) {
        const u32 pieces = plan.window_bytes / FETCH + 2;
        for (u32 i = thread; i < plan.lines * pieces; i += threads) {
            prefetch(line_address[i / pieces] + min(window + i % pieces * FETCH, end - 1));
        }
    } else if (window == 0 || end == plan.line_bytes) {
        for (u32 line = thread; line < plan.lines; line += threads) {
            const u64 start = line_address[line];
            if (window == 0 && start % SECTOR) prefetch(start);
            if (end == plan.line_bytes && (start + end) % SECTOR) prefetch(start + end - 1);
        }
    }
}

// A slot is K words of W bytes. Only K = 1 allows holes. Threads are laid out with x along a line,
// y across lines, and z along a line again.
template <u32 W, u32 K, class Read> __device__ __forceinline__ void copy_tiles(const TilesPlan& plan) {
    constexpr u32 SLOT = W * K;
    char* const tile = reinterpret_cast<char*>(tile_memory);
    u64* const row_address = reinterpret_cast<u64*>(tile + plan.tables);
    u64* const line_address = row_address + plan.rows;
    int* const line_in_shared = reinterpret_cast<int*>(line_address + plan.lines);
    int* const columns = line_in_shared + plan.lines;
    const u32 thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const u32 threads = blockDim.x * blockDim.y * blockDim.z;

    u32 rest = blockIdx.x;
    const u32 early_window = plan.early_windows.split(rest);
    const u32 y_wanted = plan.y_cuts.split(rest) * plan.y_tile;
    const u32 window = (early_window + plan.late_windows.split(rest)) * plan.window_bytes;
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
    if (plan.shared_sectors != NO_SECTORS) {
        __syncthreads();
        prefetch_shared_sectors(plan, line_address, window, thread, threads);
    }
#pragma unroll 1
    for (u32 column = threads - 1 - thread; column < plan.columns; column += threads) {
        const int found = columns[column_slot<K>(column)] = find_column(plan, row_address, column * W);
        if (column >= K && column % K < K - 1) columns[column_slot<K>(column) - (K - 1)] = found;
    }
    finish_loads();
    __syncthreads();

    const u32 tile_start = x * plan.x_stride.value;
    const u32 first_line = (y_wanted - y) * plan.y_lines + threadIdx.y;
    // A thread mostly meets the same columns again, so it keeps them in registers.
    u32 held = ~0u;
    int held_columns[K];
#pragma unroll 1
    for (u32 byte = (threadIdx.x + blockDim.x * threadIdx.z) * SLOT; byte < plan.window_bytes;
         byte += blockDim.x * blockDim.z * SLOT) {
        // What the slot holds of a line depends only on that line's phase.
        u32 phase = ~0u;
        int first, words, shift;
#pragma unroll 1
        for (u32 line = first_line; line < plan.lines; line += blockDim.y) {
            const u64 address = line_address[line];
            const char* source = tile + line_in_shared[line];
            if ((u32(address) & plan.align_mask) != phase) {
                phase = u32(address) & plan.align_mask;
                const int position = int(window + byte - phase);
                first = max(position, 0);
                words = max(min(position + int(SLOT), int(plan.line_bytes)) - first, 0) / W;
                u32 periods = first - tile_start;
                const u32 column = plan.column_period.split(periods) / W;
                shift = int(periods) * plan.x_along_row;
                if (words > 0 && column != held) {
                    held = column;
#pragma unroll
                    for (u32 i = 0; i < K; ++i) held_columns[i] = columns[column_slot<K>(column) + i];
                }
                if (K == 1 && words > 0 && held_columns[0] == HOLE) words = 0;
            }
            source += shift;
            auto read = [&](u32 i) {
                return Read::apply(*reinterpret_cast<const Word<Read::BYTES>*>(source + held_columns[i]));
            };
            if (words == K) {
                store_global<SLOT>(address + u32(first), join<W, K>(read));
            } else if (K > 1 && words > 0) {
#pragma unroll
                for (int i = 0; i < int(K) - 1; ++i) {
                    if (i < words) store_global<W>(address + u32(first) + i * W, read(i));
                }
            }
        }
    }
}
