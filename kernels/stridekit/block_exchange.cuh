// Rearranges a tile of THREADS * ITEMS items among the threads of a block.
//
//   blocked        thread t holds items t * ITEMS + i
//   striped        thread t holds items t + i * THREADS
//   warp-striped   lane l of warp w holds items w * 32 * ITEMS + l + i * 32
//
// Every thread of the block makes the call. Put a __syncthreads() between two uses of one storage.
#pragma once

#include <stridekit/words.cuh>

namespace stridekit {
namespace detail {

constexpr u32 BANK = 4;
// The bytes that shared memory serves at once: a word from each bank.
constexpr u32 LINE = 32 * BANK;

// Shared memory with `GAP` spare bytes after every `PERIOD`, which moves what follows to other banks.
template <u32 PERIOD, u32 GAP> struct Padded {
    u8* bytes;

    __host__ __device__ static constexpr u32 spread(u32 offset) { return offset + offset / PERIOD * GAP; }

    template <class W> STRIDEKIT_INLINE void write(u32 offset, const W& words) const {
#pragma unroll
        for (u32 k = 0; k < W::COUNT; k++) at<W>(offset, k) = words.word[k];
    }

    template <class W> STRIDEKIT_INLINE W read(u32 offset) const {
        W words;
#pragma unroll
        for (u32 k = 0; k < W::COUNT; k++) words.word[k] = at<W>(offset, k);
        return words;
    }

    template <class W> STRIDEKIT_INLINE typename W::Word& at(u32 offset, u32 k) const {
        constexpr bool STRADDLES = PERIOD % sizeof(W) != 0;
        u32 place = STRADDLES ? spread(offset + k * W::WIDTH) : spread(offset) + k * W::WIDTH;
        return *reinterpret_cast<typename W::Word*>(bytes + place);
    }
};

// One step of a transpose: in each word, the odd fields of one lane trade places with the even
// fields of the lane `DISTANCE` above. Half of each word travels, so two words share a shuffle.
template <u32 FIELD_BYTES, u32 DISTANCE, u32 COUNT>
STRIDEKIT_INLINE void trade_fields(u32 (&words)[COUNT], u32 rank) {
    constexpr bool BYTES = FIELD_BYTES == 1;
    bool upper = rank & DISTANCE;
    u32 leaving = upper ? (BYTES ? 0x6240 : 0x5410) : (BYTES ? 0x7351 : 0x7632);
    u32 first = upper ? (BYTES ? 0x3614 : 0x3254) : (BYTES ? 0x6240 : 0x5410);
    u32 second = upper ? (BYTES ? 0x3715 : 0x3276) : (BYTES ? 0x7250 : 0x7610);
    if constexpr (COUNT == 1) {
        words[0] = __byte_perm(words[0], __shfl_xor_sync(ALL_LANES, words[0], DISTANCE), upper ? second : first);
    } else {
#pragma unroll
        for (u32 k = 0; k < COUNT; k += 2) {
            u32 arriving = __shfl_xor_sync(ALL_LANES, __byte_perm(words[k], words[k + 1], leaving), DISTANCE);
            words[k] = __byte_perm(words[k], arriving, first);
            words[k + 1] = __byte_perm(words[k + 1], arriving, second);
        }
    }
}

}  // namespace detail

template <class T, u32 THREADS, u32 ITEMS> class BlockExchange {
    static_assert(THREADS > 0 && ITEMS > 0, "a tile cannot be empty");

    static constexpr u32 SIZE = sizeof(T);
    // A thread's blocked items are a row, rounded up so that it moves as words.
    static constexpr u32 ROW =
        ITEMS * SIZE <= 2 ? ITEMS * SIZE : (ITEMS * SIZE + detail::BANK - 1) / detail::BANK * detail::BANK;
    using Row = detail::Words<ROW>;
    using Item = detail::Words<SIZE>;
    using Banks = detail::Words<ROW, detail::BANK>;

    // Rows of an odd number of words start in different banks by themselves. The others get a gap
    // each time that they come round to the first bank.
    using Rows = detail::Padded<detail::lcm(ROW, detail::LINE), Row::COUNT % 2 ? 0 : detail::VECTOR>;
    using Plain = detail::Padded<THREADS * ROW, 0>;

    // How many items share a bank.
    static constexpr u32 PACK = SIZE <= 2 ? detail::BANK / SIZE : 1;
    // Whether the striped side moves whole words too, and sorts out their items between lanes.
    static constexpr bool PACKED = PACK > 1 && ITEMS % 4 == 0 && Row::COUNT == 1 && THREADS % detail::WARP == 0;
    // A warp then reaches into PACK stripes at once, and a gap keeps them in different banks.
    static constexpr u32 WARP_BYTES = detail::WARP * SIZE;
    template <u32 GROUP>
    using Stripes = detail::Padded<detail::lcm(GROUP * SIZE, detail::LINE),
                                   detail::gcd(GROUP * SIZE, detail::LINE) == WARP_BYTES ? 0 : WARP_BYTES>;

  public:
    // Declare one `__shared__`, or lay it over dynamic shared memory. It may be part of a union.
    struct alignas(detail::VECTOR) Storage {
        u8 bytes[PACKED ? Stripes<THREADS>::spread(THREADS * ROW) : Rows::spread(THREADS * ROW)];
    };

    static STRIDEKIT_INLINE void blocked_to_striped(Storage& storage, T (&items)[ITEMS]) {
        from_blocked<THREADS>(storage, items);
    }

    static STRIDEKIT_INLINE void striped_to_blocked(Storage& storage, T (&items)[ITEMS]) {
        to_blocked<THREADS>(storage, items);
    }

    static STRIDEKIT_INLINE void blocked_to_warp_striped(Storage& storage, T (&items)[ITEMS]) {
        from_blocked<detail::WARP>(storage, items);
    }

    static STRIDEKIT_INLINE void warp_striped_to_blocked(Storage& storage, T (&items)[ITEMS]) {
        to_blocked<detail::WARP>(storage, items);
    }

    // Makes `items[i]` item `ranks[i]` of a blocked tile. The block's ranks name each item once.
    template <class Rank>
    static STRIDEKIT_INLINE void scatter_to_blocked(Storage& storage, T (&items)[ITEMS], const Rank (&ranks)[ITEMS]) {
        Rows rows{storage.bytes};
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) rows.write(offset_in_rows(ranks[i]), Item::of(items[i]));
        __syncthreads();
        rows.template read<Row>(rank() * ROW).unpack(items);
    }

    // The same, to a striped tile.
    template <class Rank>
    static STRIDEKIT_INLINE void scatter_to_striped(Storage& storage, T (&items)[ITEMS], const Rank (&ranks)[ITEMS]) {
        // PACK stripes are interleaved, so that a thread finds that many of its items in one word.
        constexpr u32 SHARED = ROW < detail::BANK ? ITEMS : PACK;
        constexpr u32 CELL = SHARED * SIZE, CELLS = (ITEMS + SHARED - 1) / SHARED;
        Plain plain{storage.bytes};
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) {
            u32 to = ranks[i], stripe = to / THREADS;
            u32 cell = SHARED == 1 ? to : stripe / SHARED * THREADS + to % THREADS;
            plain.write(cell * CELL + stripe % SHARED * SIZE, Item::of(items[i]));
        }
        __syncthreads();
        detail::Words<CELL> cells[CELLS];
#pragma unroll
        for (u32 k = 0; k < CELLS; k++) cells[k] = plain.template read<detail::Words<CELL>>((k * THREADS + rank()) * CELL);
        detail::Words<CELLS * CELL, detail::BANK>::of(cells).unpack(items);
    }

    // The exchanges between blocked and striped within groups of `GROUP` threads: a warp or the block.
    template <u32 GROUP> static STRIDEKIT_INLINE void from_blocked(Storage& storage, T (&items)[ITEMS]) {
        if constexpr (PACKED) {
            Stripes<GROUP> stripes{storage.bytes};
            stripes.write(rank() * ROW, Row::of(items));
            synchronise<GROUP>();
            Banks banks;
#pragma unroll
            for (u32 k = 0; k < Banks::COUNT; k++) banks.word[k] = stripes.template at<Bank>(offset_of_bank<GROUP>(k), 0);
            transpose_lanes(banks);
            banks.unpack(items);
        } else if constexpr (ITEMS > 1) {
            Rows rows{storage.bytes};
            rows.write(rank() * ROW, Row::of(items));
            synchronise<GROUP>();
#pragma unroll
            for (u32 i = 0; i < ITEMS; i++) rows.template read<Item>(offset_in_rows(position<GROUP>(i))).unpack(items[i]);
        }
    }

    template <u32 GROUP> static STRIDEKIT_INLINE void to_blocked(Storage& storage, T (&items)[ITEMS]) {
        if constexpr (PACKED) {
            Stripes<GROUP> stripes{storage.bytes};
            Banks banks = Banks::of(items);
            transpose_lanes(banks);
#pragma unroll
            for (u32 k = 0; k < Banks::COUNT; k++) stripes.template at<Bank>(offset_of_bank<GROUP>(k), 0) = banks.word[k];
            synchronise<GROUP>();
            stripes.template read<Row>(rank() * ROW).unpack(items);
        } else if constexpr (ITEMS > 1) {
            Rows rows{storage.bytes};
#pragma unroll
            for (u32 i = 0; i < ITEMS; i++) rows.write(offset_in_rows(position<GROUP>(i)), Item::of(items[i]));
            synchronise<GROUP>();
            rows.template read<Row>(rank() * ROW).unpack(items);
        }
    }

  private:
    using Bank = detail::Words<detail::BANK>;

    static STRIDEKIT_INLINE u32 rank() { return detail::thread_rank<THREADS>(); }

    template <u32 GROUP> static STRIDEKIT_INLINE u32 position(u32 item) {
        return detail::position<THREADS, ITEMS, GROUP>(item);
    }

    template <u32 GROUP> static STRIDEKIT_INLINE void synchronise() {
        if constexpr (GROUP == detail::WARP) {
            __syncwarp();
        } else {
            __syncthreads();
        }
    }

    static STRIDEKIT_INLINE u32 offset_in_rows(u32 position) {
        return position * SIZE + position / ITEMS * (ROW - ITEMS * SIZE);
    }

    // PACK neighbouring lanes have their items of a stripe in one word. Each fetches one stripe's.
    template <u32 GROUP> static STRIDEKIT_INLINE u32 offset_of_bank(u32 k) {
        u32 lane = rank() % PACK;
        return (position<GROUP>(k * PACK + lane) - lane) * SIZE;
    }

    // Transposes the PACK by PACK items that neighbouring lanes hold in their `k`th words.
    static STRIDEKIT_INLINE void transpose_lanes(Banks& banks) {
        detail::trade_fields<SIZE, 1>(banks.word, rank());
        if constexpr (SIZE == 1) detail::trade_fields<2, 2>(banks.word, rank());
    }
};

}  // namespace stridekit
