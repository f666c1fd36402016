// The tile kernel, which does large transposes. Each thread block moves one tile. It loads the tile
// into shared memory as it lies in the source, by aligned vectors. It then gathers aligned vectors
// of the destination from there, word by word. So both sides of global memory see only long,
// aligned accesses. src/copy/device/tiling.rs works out the sizes.
//
// Terms
//
//   row      A stretch of the source that a tile loads. It is contiguous but for small gaps.
//   line     Such a stretch of the destination. It has nothing to do with a cache line.
//   window   The part of a line that one tile writes.
//   X, Y     The slowest axis of a line, and of a row. A tile takes only a part of these two, and
//            the whole of any faster axis. Either can be several axes that are contiguous on
//            its side, so short axes cost nothing. src/copy/device/roles.rs picks them.
//   column   A word's place in a line, counted from the start of the tile.
//
// In a transpose of floats with rows and windows of 256 bytes, a tile has 64 rows and 64 lines:
//
//   source, and shared memory             destination
//             Y ->                                   X ->
//   row 0     a0 a1 a2 .. a63             line 0     .. | a0  b0  c0  .. | ..
//   row 1     b0 b1 b2 .. b63             line 1     .. | a1  b1  c1  .. | ..
//   row 2     c0 c1 c2 .. c63             line 2     .. | a2  b2  c2  .. | ..
//   ..                                    ..              the window
//
// The halo
//
// To write only a part of a sector, the L2 cache must first read the rest. So lines are cut into
// windows at aligned addresses, not at indices, and no two tiles write to one sector. A line's
// *phase* is the bytes by which it starts past an aligned address, and its windows start that much
// earlier in it. With lines of 4097 floats, the second window holds these floats:
//
//   line 0, phase 0    64 to 127
//   line 1, phase 4    63 to 126
//   line 7, phase 28   57 to 120
//
// The tile must serve all its lines, so it loads the 71 rows from 57 to 127. The largest phase,
// here 28 bytes, is the *halo*.
//
// The tables
//
// Dividing indices for each word would be slow. So a thread block first builds tables in shared
// memory, behind the rows:
//
//   row_address[row]       where the row starts in the source
//   line_address[line]     where the line starts in the destination
//   line_in_shared[line]   how far along the rows this line's words lie
//   columns[column]        where in shared memory the first line has this column's word
//
// Any word of the tile is then at `line_in_shared[line] + columns[column]`. Where X runs along the
// row, as from RGB to BGR, the columns repeat with each position of X. The table then holds just
// one such period, and the kernel adds the stride of X for each period that it has passed.
#pragma once
#include "copy/common.cuh"

// The most axes that a line can have below X.
constexpr u32 MAX_LINE_AXES = 12;
// In the column table, marks a gap between the destination's elements, which must not be written.
constexpr int HOLE = -2147483647 - 1;

// An axis of a line below X. It either runs along the row too, or picks rows.
struct LineAxis {
    Divisor stride;  // in the destination, in bytes
    u32 extent;
    int along_row;  // its stride in bytes within a row, or 0 if it picks rows
    u32 rows;       // how many rows one step moves on, or 0 if it runs along the row
};

// Which of a line's sectors also hold bytes that are not its own: none, those at its two ends, or
// any, because it has holes.
enum SharedSectors : u32 { NO_SECTORS, END_SECTORS, ANY_SECTORS };

struct TilesPlan {
    u64 src;
    u64 dst;
    // A thread block's number has these three digits, fastest first, and then the outer axes. One
    // of the two counts of windows is 1, so the grid walks the windows either before or after Y.
    Divisor early_windows;
    Divisor y_cuts;
    Divisor late_windows;

    u32 block;  // bytes that are contiguous on both sides
    u32 line_bytes;
    u32 window_bytes;
    u32 align_mask;    // the bits of a line's address that make its phase
    u32 halo;          // the largest phase
    Divisor x_stride;  // in the destination, in bytes
    u32 x_last;        // the last position of X at which a tile can start
    int x_along_row;   // for X, as `along_row` in LineAxis
    u32 x_rows;        // for X, as `rows` in LineAxis

    u32 y_tile;       // positions of Y in a tile
    u32 y_last;       // the last position of Y at which a tile can start
    int y_along_row;  // Y's stride in the source, in bytes
    u32 y_lines;      // lines for each position of Y

    u32 rows;   // in a tile
    u32 lines;  // in a tile
    u32 row_bytes;
    int row_start;        // from a row's first element to its lowest byte: 0 or negative
    Divisor row_vectors;  // aligned vectors that cover any row
    u32 row_pitch;        // bytes from row to row in shared memory
    u32 row_skew;         // rows shift by one vector for each 2^row_skew, to avoid bank conflicts

    Divisor column_period;  // the column table repeats after this many bytes of a line
    u32 columns;            // entries in the column table
    u32 tables;             // where the tables start in shared memory

    u32 line_axis_count;
    // `digits` has the outer axes first. Those that pick rows start at `row_digits`, and those that
    // pick lines at `line_digits`.
    u32 row_digits;
    u32 line_digits;
    u32 digit_count;
    SharedSectors shared_sectors;
    u32 padding;                        // keeps the struct free of bytes that are never set
    LineAxis line_axes[MAX_LINE_AXES];  // slowest first
    Digit digits[MAX_DIGITS];
};

// Starts to copy one vector from global to shared memory. From sm_80 on, the thread does not wait
// for it until `finish_loads`.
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

// The offsets of the flat `index` over the digits from `first` up to `end`.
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

// The offset in shared memory of a row's first aligned vector.
__device__ __forceinline__ u32 row_in_shared(const TilesPlan& plan, u32 row) {
    return row * plan.row_pitch + (row >> plan.row_skew) * VECTOR;
}

// Where the column table stores a column. A thread reads the K entries for its slot, which can
// start at any column, and its neighbour reads the next K. So each group of K entries is followed
// by a copy of the next K - 1. A thread's entries are then always adjacent, and the odd pitch of 2K
// - 1 keeps neighbours in different banks. For K = 4:
//
//   0 1 2 3 4 5 6 | 4 5 6 7 8 9 10 | 8 9 10 11 ..
template <u32 K> __device__ __forceinline__ u32 column_slot(u32 column) { return column + column / K * (K - 1); }

// Works out one entry of the column table: where in shared memory the first line has the byte at
// `position`, counted from the tile's start. Dividing by the line's strides, slowest first, gives
// the position on each axis. Returns HOLE if the byte lies in a gap.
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
    // A row was loaded from the aligned vector in which it starts, so it lies that far into its
    // place.
    return int(row_in_shared(plan, row) + row_address[row] % VECTOR + rest) + along_row;
}

// Prefetches the sectors that this tile will write only in part. L2 must read those before it can
// write them, and asking for that beside the tile's own loads keeps the stores from waiting.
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

// A slot is K words of W bytes, and `Read` is as in entry.cuh. Only K = 1 allows holes. For the
// stores, threadIdx.x and threadIdx.z pick a slot of the window, and threadIdx.y picks a line.
template <u32 W, u32 K, class Read> __device__ __forceinline__ void copy_tiles(const TilesPlan& plan) {
    constexpr u32 SLOT = W * K;
    char* const tile = reinterpret_cast<char*>(tile_memory);
    u64* const row_address = reinterpret_cast<u64*>(tile + plan.tables);
    u64* const line_address = row_address + plan.rows;
    int* const line_in_shared = reinterpret_cast<int*>(line_address + plan.lines);
    int* const columns = line_in_shared + plan.lines;
    const u32 thread = threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
    const u32 threads = blockDim.x * blockDim.y * blockDim.z;

    // 1. Find this thread block's tile. `window` is the offset of its window on a line of phase 0.
    u32 rest = blockIdx.x;
    const u32 early_window = plan.early_windows.split(rest);
    const u32 y_wanted = plan.y_cuts.split(rest) * plan.y_tile;
    const u32 window = (early_window + plan.late_windows.split(rest)) * plan.window_bytes;
    // The tile's first positions along X and Y. The last tile along either is pulled back over its
    // neighbour, so that all tiles load the same shape. It still writes only its own part.
    const u32 x = min(plan.x_stride.quotient(max(window, plan.halo) - plan.halo), plan.x_last);
    const u32 y = min(y_wanted, plan.y_last);
    const Offsets corner = locate(plan, 0, plan.row_digits, rest);

    // 2. Work out where each row starts.
    const i64 y_offset = i64(y) * plan.y_along_row;
    const u64 first_row = plan.src + corner.src + y_offset + i64(x) * plan.x_along_row + plan.row_start;
#pragma unroll 1
    for (u32 row = thread; row < plan.rows; row += threads) {
        row_address[row] = first_row + locate(plan, plan.row_digits, plan.line_digits, row + x * plan.x_rows).src;
    }
    __syncthreads();

    // 3. Start loading the rows, by the aligned vectors that they touch.
#pragma unroll 2
    for (u32 i = thread; i < plan.rows * plan.row_vectors.value; i += threads) {
        u32 row = i, byte = plan.row_vectors.split(row) * VECTOR;
        u64 address = row_address[row];
        u32 phase = address % VECTOR;
        if (byte < phase + plan.row_bytes) start_load(tile + row_in_shared(plan, row) + byte, address - phase + byte);
    }
    // 4. Build the other tables while the loads are in flight.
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
    // Columns are dealt from the last thread down, since the first threads have had the lines.
#pragma unroll 1
    for (u32 column = threads - 1 - thread; column < plan.columns; column += threads) {
        const int found = columns[column_slot<K>(column)] = find_column(plan, row_address, column * W);
        if (column >= K && column % K < K - 1) columns[column_slot<K>(column) - (K - 1)] = found;
    }
    finish_loads();
    __syncthreads();

    // 5. Gather and store the slots. A tile that was pulled back along Y skips its neighbour's
    //    lines.
    const u32 tile_start = x * plan.x_stride.value;
    const u32 first_line = (y_wanted - y) * plan.y_lines + threadIdx.y;
    // A thread mostly meets the same columns again, so it keeps their K entries in registers.
    // `held` is the first of those columns.
    u32 held = ~0u;
    int held_columns[K];
#pragma unroll 1
    for (u32 byte = (threadIdx.x + blockDim.x * threadIdx.z) * SLOT; byte < plan.window_bytes;
         byte += blockDim.x * blockDim.z * SLOT) {
        // Which part of a line the slot holds depends only on the line's phase, so it is worked out
        // only when that changes. The part starts at byte `first` of the line, and has `words`
        // words, which is fewer than K at the line's ends. `shift` is the bytes along the row for
        // the whole periods of the column table that come before it.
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
