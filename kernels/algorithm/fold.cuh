// What reductions and scans share. The generated text has `combine(thread, p, q)` and `initial(p)`.
#pragma once

// The operation, as nested.cuh takes one.
INLINE auto operation(Worker& thread) {
    return [&](const Item& earlier, const Item& later) { return combine(thread, earlier, later); };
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
