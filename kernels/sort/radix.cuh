// A stable radix sort, from the lowest byte of the keys to the highest.
// src/algorithm/sort/device.rs launches it.
//
// A *digit* is one byte of a key, and its *place* says which byte. Each pass sorts by one place and
// keeps the order of equal digits, so after the last the keys are in order. In decimal:
//
//   keys             31 12 21 11
//   by the ones      31 21 11 12
//   by the tens      11 12 21 31
//
// `count_digits` reads the keys once, and counts the digits at every place. Then each launch of
// `sort_pass` sorts by one place, and reads and writes each record once. In it, each block sorts
// one tile (tile.cuh), and learns from the earlier tiles where its records with each digit belong.
// This is Adinets and Merrill's "Onesweep". Places at which all keys agree are skipped.
//
// Keys that fit one tile need only one launch, of `sort_tile` or `sort_few`.
#pragma once
#include "sort/tile.cuh"

// Matches `SortParams` in src/algorithm/sort/device.rs. The last three point to zeros at first.
struct SortParams {
    Views views;
    Packed* buffers[2];  // each has room for all records, between passes
    u64* varying;        // a bit for each place at which any two keys differ
    Count* totals;       // how many keys have each digit, for each place
    Count* posts;        // one for each pass, tile and digit
};

// Fills `totals` and `varying`. Each thread takes BATCH keys at a time, and each block counts in
// shared memory before it adds to the totals.
extern "C" __global__ void __launch_bounds__(THREADS) count_digits(const SortParams params) {
    __shared__ u32 counts[PLACES * DIGITS];
    for (u32 k = threadIdx.x; k < PLACES * DIGITS; k += THREADS) counts[k] = 0;
    __syncthreads();
    const Count len = params.views.len;
    const Key reference = ordinal(params.views.keys[0]);
    Key varying = 0;
    constexpr Count STEP = BATCH * THREADS;
    for (Count first = blockIdx.x * STEP + threadIdx.x; first < len; first += gridDim.x * STEP) {
        Key keys[BATCH];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) keys[i] = params.views.keys[min(first + i * THREADS, len - 1)];
#pragma unroll
        for (u32 i = 0; i < BATCH; i++) {
            if (first + i * THREADS >= len) break;
            varying |= ordinal(keys[i]) ^ reference;
#pragma unroll
            for (u32 place = 0; place < PLACES; place++)
                atomicAdd(&counts[place * DIGITS + digit_of(ordinal(keys[i]), place)], 1);
        }
    }
    u64 places = 0;
#pragma unroll
    for (u32 place = 0; place < PLACES; place++)
        places |= u64(__syncthreads_or(digit_of(varying, place)) != 0) << place;
    if (threadIdx.x == 0) atomicOr(params.varying, places);
    for (u32 k = threadIdx.x; k < PLACES * DIGITS; k += THREADS)
        if (counts[k] > 0) atomicAdd(&params.totals[k], Count(counts[k]));
}

// A *post* is a word in which a tile tells later tiles about one digit. It is 0 until then. Its
// number shares the word with one of two flags, so no fence is needed.
//
// A tile first posts with OWN, and the number is how many of its records have the digit.
constexpr Count OWN = Count(1) << (8 * sizeof(Count) - 2);
// Once it knows, it posts again with END, and the number is where in the output those records end.
constexpr Count END = 2 * OWN;

// Where in the output this tile's records with one digit start. `post` is the tile's own for that
// digit. This goes back through the earlier tiles' posts and adds them up, as far as the first END.
// So with END 40, OWN 3 and OWN 5 before it, a tile starts at 48. A tile waits only for lower ones,
// which start no later.
STRIDEKIT_INLINE Count look_back(const volatile Count* post) {
    // So many posts are read at once, since each read takes as long as several tiles take to post.
    constexpr u32 WINDOW = 4;
    Count start = 0;
    for (u32 back = 1;; back += WINDOW) {
        // Tile 0 posts only its END, so nothing past it is ever used.
        const auto earlier = [&](u32 k) { return *(post - u64(min(back + k, blockIdx.x)) * DIGITS); };
        Count seen[WINDOW];
#pragma unroll
        for (u32 k = 0; k < WINDOW; k++) seen[k] = earlier(k);
#pragma unroll
        for (u32 k = 0; k < WINDOW; k++) {
            while (seen[k] == 0) seen[k] = earlier(k);
            start += seen[k] % OWN;
            if (seen[k] & END) return start;
        }
    }
}

// The host does not wait to learn which places vary, so it launches all the passes that keys of
// this type can need. The first pass reads the views and the last writes them, so there are at
// least two. The others go from one buffer to the other.
extern "C" __global__ void __launch_bounds__(THREADS, 2) sort_pass(const SortParams params, const u32 pass) {
    // For each digit, what takes a record's position in the sorted tile to its position in the
    // output.
    __shared__ Count shifts[DIGITS];
    // Pass number k sorts by the k-th place that varies.
    u32 places = u32(__ldg(params.varying));
    const u32 passes = max(__popc(places), 2);
    if (pass >= passes) return;
    for (u32 done = 0; done < pass; done++) places &= places - 1;
    // Once all are done, sorting by the highest place again changes nothing.
    const u32 place = places ? __ffs(places) - 1 : PLACES - 1;

    Tile<ITEMS> tile;
    const Count first = Count(blockIdx.x) * tile.LEN;
    const u32 len = min(Count(params.views.len) - first, Count(tile.LEN));
    const Packed* const from = (pass % 2 ? params.buffers[0] : params.buffers[1]) + first;
    if (pass == 0) tile.load(len, [&](u64 at) { return params.views.read(first + at); });
    else tile.load(len, [&](u64 at) { return from[at].record(); });

    // The last tile's counts include its padding, but no tile reads its posts.
    volatile Count* const post = params.posts + (u64(pass) * gridDim.x + blockIdx.x) * DIGITS + threadIdx.x;
    const bool has_digit = threadIdx.x < DIGITS;
    const u32 count = tile.count(place);
    Count start = 0;
    if (blockIdx.x == 0) {
        start = sum_of_lower_digits(has_digit ? params.totals[place * DIGITS + threadIdx.x] : 0);
        if (has_digit) *post = END | (start + count);
        __syncthreads();
    } else if (has_digit) {
        *post = OWN | count;
    }
    const u32 start_in_tile = tile.allot(count);
    tile.scatter(place);
    if (has_digit) {
        if (blockIdx.x > 0) {
            start = look_back(post);
            *post = END | (start + count);
        }
        shifts[threadIdx.x] = start - start_in_tile;
    }
    __syncthreads();

    // Neighbours in `sorted` with the same digit are neighbours in the output too.
    const auto store = [&](auto write) {
        const auto one = [&](u32 at) {
            const Record record = sorted[at].record();
            write(shifts[digit_of(ordinal(record.key), place)] + at, record);
        };
        if (len == tile.LEN) {
#pragma unroll
            for (u32 i = 0; i < ITEMS; i++) one(position<THREADS, ITEMS, THREADS>(i));
        } else {
#pragma unroll 4
            for (u32 at = threadIdx.x; at < len; at += THREADS) one(at);
        }
    };
    Packed* const to = pass % 2 ? params.buffers[1] : params.buffers[0];
    if (pass == passes - 1) store([&](Count index, Record record) { params.views.write(index, record); });
    else store([&](Count index, Record record) { to[index] = Packed::of(record); });
}

// Sorts keys that fit one tile, of COUNT records for each thread. One block does all the passes,
// between its registers and shared memory.
template <u32 COUNT> STRIDEKIT_INLINE void sort_alone(const Views& views) {
    Tile<COUNT> tile;
    const u32 len = views.len;
    const Key reference = ordinal(views.keys[0]);
    tile.load(len, [&](u64 at) { return views.read(at); });
    Key varying = 0;
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        if (tile.position(i) < len) varying |= ordinal(tile.records[i].key) ^ reference;
#pragma unroll 1
    for (u32 place = 0; place < PLACES; place++) {
        if (!__syncthreads_or(digit_of(varying, place))) continue;
        tile.allot(tile.count(place));
        tile.scatter(place);
        __syncthreads();
        tile.load(tile.LEN, [](u64 at) { return sorted[at].record(); });
    }
#pragma unroll
    for (u32 i = 0; i < COUNT; i++)
        if (tile.position(i) < len) views.write(tile.position(i), tile.records[i]);
}

extern "C" __global__ void __launch_bounds__(THREADS) sort_tile(const SortParams params) {
    sort_alone<ITEMS>(params.views);
}

extern "C" __global__ void __launch_bounds__(THREADS) sort_few(const SortParams params) {
    sort_alone<FEW_ITEMS>(params.views);
}
