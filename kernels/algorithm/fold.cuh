// What the kernels of reductions and scans share. The generated text before this defines
// `combine(thread, earlier, later)`, which is the user's operation, and `initial(p)`.
#pragma once

// `combine` as a function of two items, which is the form that body/nested.cuh takes.
INLINE auto operation(Worker& thread) {
    return [&](const Item& earlier, const Item& later) { return combine(thread, earlier, later); };
}

// To *post* a total is to send it to another block, or to the host. It travels as WORDS pieces of
// 32 bits, each in a 64-bit word with the flag POSTED. The reader waits until every word, which was
// zero, has its flag. A piece and its flag arrive in one store, so no fence is needed.
constexpr int WORDS = InWords<Item>::COUNT;
constexpr u64 POSTED = 1ull << 32;

INLINE void post_to(volatile u64* to, const Item& total) {
    const InWords<Item> words = InWords<Item>::of(total);
#pragma unroll
    for (int k = 0; k < WORDS; k++) to[k] = POSTED | words.word[k];
}

// The total of the items that a thread has met so far, of which there may be none.
struct Total : Partial<Item> {
    INLINE void add(Worker& thread, const Item& item) { Partial<Item>::add(item, operation(thread)); }

    INLINE void add(Worker& thread, const Total& later) {
        if (later.has_items) add(thread, later.value);
    }

    // These two make it the sink of a walk.
    INLINE void put(Worker& thread, const At&, const Item& item) { add(thread, item); }

    INLINE void put_vector(Worker& thread, Offset, const Item (&items)[VECTOR]) {
#pragma unroll
        for (int v = 0; v < VECTOR; v++) add(thread, items[v]);
    }
};
