// Writes the items in a block's registers to a tile of THREADS * ITEMS consecutive items.
//
// The block is THREADS threads along x, and all of them make the call, with the same tile and
// count. Put a __syncthreads() between two uses of one storage.
#pragma once

#include <stridekit/block_method.cuh>

namespace stridekit {

template <class T, u32 THREADS, u32 ITEMS, Method METHOD> class BlockStore {
    using Access = detail::Access<T, THREADS, ITEMS, METHOD>;
    using Row = typename Access::Row;

  public:
    // Shared memory for the transposing methods, and empty for the others.
    using Storage = typename Access::Storage;

    static STRIDEKIT_INLINE void store(Storage& storage, T* tile, const T (&items)[ITEMS]) {
        if (Access::WIDENS && Row::aligned(tile)) {
            auto words = reinterpret_cast<typename Row::Word*>(tile);
            Row row = Row::of(items);
            if constexpr (Access::EXCHANGES) Access::WordExchange::template from_blocked<Access::GROUP>(storage.words, row.word);
            Access::template for_each<Row::COUNT>([&](u32 k, u64 at) { words[at] = row.word[k]; });
        } else {
            deal(storage, items, [&](u64 at, const T& item) { tile[at] = item; });
        }
    }

    // Writes the tile's first `valid` items and touches nothing past them. `valid` may be negative
    // or more than a tile.
    static STRIDEKIT_INLINE void store(Storage& storage, T* tile, const T (&items)[ITEMS], i64 valid) {
        if (valid >= Access::TILE) return store(storage, tile, items);
        deal(storage, items, [&](u64 at, const T& item) {
            if (i64(at) < valid) tile[at] = item;
        });
    }

  private:
    template <class Write> static STRIDEKIT_INLINE void deal(Storage& storage, const T (&items)[ITEMS], Write write) {
        T dealt[ITEMS];
#pragma unroll
        for (u32 i = 0; i < ITEMS; i++) dealt[i] = items[i];
        if constexpr (Access::EXCHANGES) Access::ItemExchange::template from_blocked<Access::GROUP>(storage.items, dealt);
        Access::template for_each<ITEMS>([&](u32 i, u64 at) { write(at, dealt[i]); });
    }
};

}  // namespace stridekit
