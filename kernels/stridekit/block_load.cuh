// Reads a tile of THREADS * ITEMS consecutive items into the registers of a block.
//
// The block is THREADS threads along x, and all of them make the call, with the same tile and
// count. Put a __syncthreads() between two uses of one storage.
#pragma once

#include <stridekit/block_method.cuh>

namespace stridekit {

template <class T, u32 THREADS, u32 ITEMS, Method METHOD> class BlockLoad {
    using Access = detail::Access<T, THREADS, ITEMS, METHOD>;
    using Row = typename Access::Row;

  public:
    // Shared memory for the transposing methods, and empty for the others.
    using Storage = typename Access::Storage;

    static STRIDEKIT_INLINE void load(Storage& storage, const T* tile, T (&items)[ITEMS]) {
        if (Access::WIDENS && Row::aligned(tile)) {
            auto words = reinterpret_cast<const typename Row::Word*>(tile);
            Row row;
            Access::template for_each<Row::COUNT>([&](u32 k, u64 at) { row.word[k] = words[at]; });
            if constexpr (Access::EXCHANGES) Access::WordExchange::template to_blocked<Access::GROUP>(storage.words, row.word);
            row.unpack(items);
        } else {
            gather(storage, items, [&](u64 at) { return tile[at]; });
        }
    }

    // Reads only the tile's first `valid` items, and gives `rest` for the others. `valid` may be
    // negative or more than a tile.
    static STRIDEKIT_INLINE void load(Storage& storage, const T* tile, T (&items)[ITEMS], i64 valid, T rest = T()) {
        if (valid >= Access::TILE) return load(storage, tile, items);
        gather(storage, items, [&](u64 at) {
            T item = rest;
            if (i64(at) < valid) item = tile[at];
            return item;
        });
    }

  private:
    template <class Read> static STRIDEKIT_INLINE void gather(Storage& storage, T (&items)[ITEMS], Read read) {
        Access::template for_each<ITEMS>([&](u32 i, u64 at) { items[i] = read(at); });
        if constexpr (Access::EXCHANGES) Access::ItemExchange::template to_blocked<Access::GROUP>(storage.items, items);
    }
};

}  // namespace stridekit
