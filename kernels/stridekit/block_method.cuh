// The ways in which a block reads or writes a tile.
#pragma once

#include <stridekit/block_exchange.cuh>

namespace stridekit {

// `Striped` has the items striped. All the others have them blocked.
enum class Method {
    // Each thread reaches its own items, one by one.
    Direct,
    // Neighbouring threads reach neighbouring items.
    Striped,
    // As `Direct`, in the widest words that divide a thread's items, if the tile is aligned to them.
    Vectorised,
    // Memory is reached in stripes, with an exchange across the block.
    Transposed,
    // The same within each warp, which needs no block-wide barrier.
    WarpTransposed,
};

namespace detail {

// What a load and a store by one method have in common.
template <class T, u32 THREADS, u32 ITEMS, Method METHOD> struct Access {
    static constexpr u32 TILE = THREADS * ITEMS;
    static constexpr bool EXCHANGES = METHOD == Method::Transposed || METHOD == Method::WarpTransposed;
    // The arrangement in which memory is reached, as `position` takes it.
    static constexpr u32 GROUP = METHOD == Method::WarpTransposed                            ? WARP
                                 : METHOD == Method::Direct || METHOD == Method::Vectorised ? 1
                                                                                            : THREADS;

    // A whole, aligned tile moves as a tile of these words, which has the same blocked arrangement.
    using Row = Words<ITEMS * sizeof(T)>;
    using Word = typename Row::Word;
    static constexpr bool WIDENS = (EXCHANGES || METHOD == Method::Vectorised) && Row::WIDTH > alignof(T);

    using ItemExchange = BlockExchange<T, THREADS, ITEMS>;
    using WordExchange = BlockExchange<Word, THREADS, Row::COUNT>;

    template <bool NEEDED, class = void> struct Scratch {};
    template <class Unused> struct Scratch<true, Unused> {
        union {
            typename ItemExchange::Storage items;
            typename WordExchange::Storage words;
        };
    };
    using Storage = Scratch<EXCHANGES>;

    // Calls `visit(i, position)` for each of this thread's `COUNT` items.
    template <u32 COUNT, class Visit> static STRIDEKIT_INLINE void for_each(Visit visit) {
        // Added in 64 bits, so that the steps become constant offsets from one address.
        u64 first = position<THREADS, COUNT, GROUP>(0);
#pragma unroll
        for (u32 i = 0; i < COUNT; i++) visit(i, first + i * GROUP);
    }
};

}  // namespace detail
}  // namespace stridekit
