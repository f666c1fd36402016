// What reductions and scans share. The generated text has `combine(thread, p, q)` and `initial(p)`.
#pragma once

// A value as 32-bit words, which is how it passes between threads.
template <class T> struct InWords {
    static constexpr int COUNT = (sizeof(T) + 3) / 4;
    u32 word[COUNT];

    static INLINE InWords of(const T& value) {
        InWords words = {};
        memcpy(words.word, &value, sizeof(T));
        return words;
    }

    INLINE T value() const { return same_bits<T>(*this); }
};

// `value` as lane `source` holds it, modulo the warp.
template <class T> INLINE T shuffle(const T& value, int source) {
    InWords<T> words = InWords<T>::of(value);
#pragma unroll
    for (u32& word : words.word) word = __shfl_sync(~0u, word, source);
    return words.value();
}

// The total of some items, or of none. A user's operation has no identity to start from, and must
// not meet made-up values, on which it might fail.
struct Total {
    bool has_items = false;
    Item value = {};

    INLINE void add(Worker& thread, const Item& item) {
        if (has_items) value = combine(thread, value, item);
        else value = item;
        has_items = true;
    }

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
