// What reductions and scans share. The generated text has `combine(thread, p, q)` and `initial(p)`.
#pragma once

// The operation, as nested.cuh takes one.
INLINE auto operation(Worker& thread) {
    return [&](const Item& earlier, const Item& later) { return combine(thread, earlier, later); };
}

// Sends a total to another block, or to the host. Each of its words shares 8 bytes with the flag that
// says it has come, so no fence is needed.
constexpr int WORDS = InWords<Item>::COUNT;
constexpr u64 POSTED = 1ull << 32;

INLINE void post_to(volatile u64* to, const Item& total) {
    const InWords<Item> words = InWords<Item>::of(total);
#pragma unroll
    for (int k = 0; k < WORDS; k++) to[k] = POSTED | words.word[k];
}

struct Total : Partial<Item> {
    INLINE void add(Worker& thread, const Item& item) { Partial<Item>::add(item, operation(thread)); }

    INLINE void add(Worker& thread, const Total& later) {
        if (later.has_items) add(thread, later.value);
    }

    // As the sink of a walk.
    INLINE void put(Worker& thread, const At&, const Item& item) { add(thread, item); }

    INLINE void put_vector(Worker& thread, Offset, const Item (&items)[VECTOR]) {
#pragma unroll
        for (int v = 0; v < VECTOR; v++) add(thread, items[v]);
    }
};
