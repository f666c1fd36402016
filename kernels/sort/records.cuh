// What is sorted: *records* of a key and its value, and the order of keys.
//
// A radix sort orders unsigned numbers, so each key is mapped to one, its *ordinal*, whenever a
// digit is needed. The key itself keeps its bits. For i8, the keys -128, -1, 0 and 127 have the
// ordinals 0, 127, 128 and 255.
//
// `Variant::text` in src/algorithm/sort/device.rs defines the constants that these files use:
//
//   THREADS, ITEMS, FEW_ITEMS      the threads in a block, and the records for each of them
//   BATCH                          the keys that a thread of `count_digits` loads at once
//   KEY_BYTES, KEY_IS_SIGNED       the type of the keys
//   KEY_INFINITY                   the bits of infinity if they are floats, and else 0
//   VALUE_BYTES, RECORD_BYTES      the sizes of a `Value`, or 0 with no values, and of a `Packed`
//   VALUE_IS_POSITION              whether a key's value is its position before the sort
//   ELEMENT_ALIGN, ELEMENT_WORDS   an element of the view of values: so many words of this size
//   COUNT_BYTES                    the size of a `Count`
#pragma once
#include <stridekit/words.cuh>

using namespace stridekit;
using namespace stridekit::detail;

// Keys and values travel as their bits.
using Key = Word<KEY_BYTES>;
using Value = Word<(VALUE_BYTES > 0 ? VALUE_BYTES : 1)>;
// Holds the number of keys, with two bits to spare.
using Count = Word<COUNT_BYTES>;

// A record in registers. With no values, `value` is never used.
struct Record {
    Key key;
    Value value;
};

// A record in shared or scratch memory. Both parts get the wider one's size, so that it moves in
// one access.
struct alignas(RECORD_BYTES) Packed {
    static constexpr u32 PARTS = VALUE_BYTES > 0 ? 2 : 1;
    Word<RECORD_BYTES / PARTS> parts[PARTS];

    static Packed of(Record record) {
        Packed packed;
        packed.parts[PARTS - 1] = record.value;
        packed.parts[0] = record.key;
        return packed;
    }

    Record record() const {
        const auto whole = *reinterpret_cast<const Words<RECORD_BYTES>::Word*>(this);
        const Packed packed = same_bits<Packed>(whole);
        return {Key(packed.parts[0]), Value(packed.parts[PARTS - 1])};
    }
};

// An element of the view of values. It may be less aligned than a `Value`, and of another size.
struct Element {
    Word<ELEMENT_ALIGN> words[ELEMENT_WORDS];
};

// A view of rank 1.
template <class T> struct StridedSlice {
    u8* start;
    i64 stride;  // in bytes

    T& operator[](u64 index) const { return *reinterpret_cast<T*>(start + i64(index) * stride); }
};

// The caller's views. Matches the start of `SortParams` in src/algorithm/sort/device.rs.
struct Views {
    StridedSlice<Key> keys;
    StridedSlice<Element> values;
    u64 len;
    u64 writes_keys;

    Record read(u64 index) const {
        Record record = {keys[index]};
        if constexpr (VALUE_IS_POSITION) record.value = Value(index);
        else if constexpr (VALUE_BYTES > 0) record.value = resized<Value>(values[index]);
        return record;
    }

    void write(u64 index, Record record) const {
        if (!VALUE_IS_POSITION || writes_keys) keys[index] = record.key;
        if constexpr (VALUE_BYTES > 0) values[index] = resized<Element>(record.value);
    }

    // Keeps the lowest bytes, or adds zeros above them.
    template <class To, class From> static To resized(From from) {
        To to = {};
        memcpy(&to, &from, sizeof(To) < sizeof(From) ? sizeof(To) : sizeof(From));
        return to;
    }
};

constexpr Key SIGN = Key(1) << (8 * KEY_BYTES - 1);
// No key sorts after this one. For floats it is a NaN.
constexpr Key LAST_KEY = KEY_IS_SIGNED ? Key(~SIGN) : Key(~Key(0));

// An unsigned number that is in the keys' order. Both zeros of a float get the same, as do all
// NaNs.
STRIDEKIT_INLINE Key ordinal(Key key) {
    if constexpr (KEY_INFINITY == 0) {
        return KEY_IS_SIGNED ? key ^ SIGN : key;
    } else {
        const Key magnitude = key & Key(~SIGN);
        return magnitude > KEY_INFINITY ? Key(~Key(0)) : key & SIGN ? SIGN - magnitude : SIGN + magnitude;
    }
}

// An ordinal has PLACES digits, which are its bytes.
constexpr u32 DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, PLACES = KEY_BYTES;

// Byte number `place` of an ordinal. In the selector of `__byte_perm`, each 4 picks a byte of
// zeros.
STRIDEKIT_INLINE u32 digit_of(Key ordinal, u32 place) {
    if constexpr (KEY_BYTES <= 4) return __byte_perm(ordinal, 0, 0x4440 + place);
    else return __byte_perm(u32(ordinal), u32(u64(ordinal) >> 32), place) % DIGITS;
}
