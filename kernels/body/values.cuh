// Rust's compound types and references in C++. src/body/portable.rs says which Rust type has which
// twin, and src/body/pack.rs lays values out as these structs do.
//
// Each field has `f_` before its Rust name, so `pair.0` is `pair.f_0` and `z.re` is `z.f_re`.
#pragma once
#include <stridekit/numbers.cuh>

using namespace stridekit;
using namespace stridekit::detail;

#define INLINE STRIDEKIT_INLINE

template <class T, int N> struct Array { T at[N > 0 ? N : 1]; };
template <class T> struct Complex { T f_re, f_im; };
template <class T> struct Option { bool is_some; T value; };

// Each length is spelled out as a plain struct, so that it has the layout that the host packs.
template <class... Parts> struct Tuple {};
using Unit = Tuple<>;
#define CLASSES_3 class A, class B, class C
#define CLASSES_6 CLASSES_3, class D, class E, class F
#define CLASSES_9 CLASSES_6, class G, class H, class I
#define FIELDS_3 A f_0; B f_1; C f_2;
#define FIELDS_6 FIELDS_3 D f_3; E f_4; F f_5;
#define FIELDS_9 FIELDS_6 G f_6; H f_7; I f_8;
template <class A> struct Tuple<A> { A f_0; };
template <class A, class B> struct Tuple<A, B> { A f_0; B f_1; };
template <CLASSES_3> struct Tuple<A, B, C> { FIELDS_3 };
template <CLASSES_3, class D> struct Tuple<A, B, C, D> { FIELDS_3 D f_3; };
template <CLASSES_3, class D, class E> struct Tuple<A, B, C, D, E> { FIELDS_3 D f_3; E f_4; };
template <CLASSES_6> struct Tuple<A, B, C, D, E, F> { FIELDS_6 };
template <CLASSES_6, class G> struct Tuple<A, B, C, D, E, F, G> { FIELDS_6 G f_6; };
template <CLASSES_6, class G, class H> struct Tuple<A, B, C, D, E, F, G, H> { FIELDS_6 G f_6; H f_7; };
template <CLASSES_9> struct Tuple<A, B, C, D, E, F, G, H, I> { FIELDS_9 };
template <CLASSES_9, class J> struct Tuple<A, B, C, D, E, F, G, H, I, J> { FIELDS_9 J f_9; };
template <CLASSES_9, class J, class K> struct Tuple<A, B, C, D, E, F, G, H, I, J, K> { FIELDS_9 J f_9; K f_10; };
template <CLASSES_9, class J, class K, class L>
struct Tuple<A, B, C, D, E, F, G, H, I, J, K, L> { FIELDS_9 J f_9; K f_10; L f_11; };

// The number of parts of a tuple, and the length of an array. Each is -1 for any other type.
template <class T> constexpr int PARTS = -1;
template <class... Parts> constexpr int PARTS<Tuple<Parts...>> = sizeof...(Parts);
template <class T> constexpr int LENGTH = -1;
template <class T, int N> constexpr int LENGTH<Array<T, N>> = N;
template <class T> constexpr bool IS_COMPLEX = false;
template <class T> constexpr bool IS_COMPLEX<Complex<T>> = true;
template <class T> constexpr bool IS_OPTION = false;
template <class T> constexpr bool IS_OPTION<Option<T>> = true;

// Field N of a tuple.
template <int N, class T> INLINE auto& part(T& tuple) {
#define PART_IF(n) if constexpr (N == n) return tuple.f_##n; else
    PART_IF(0) PART_IF(1) PART_IF(2) PART_IF(3) PART_IF(4) PART_IF(5)
    PART_IF(6) PART_IF(7) PART_IF(8) PART_IF(9) PART_IF(10) return tuple.f_11;
#undef PART_IF
}

// Calls `visit` with the matching parts of some tuples, or the matching elements of some arrays.
// All have the shape of `Like`. For two pairs, that is `visit(a.f_0, b.f_0)` and
// `visit(a.f_1, b.f_1)`.
template <class Like, int N = 0, class Visit, class... T> INLINE void for_parts(Visit visit, T&... wholes) {
    if constexpr (LENGTH<Like> >= 0) {
#pragma unroll
        for (int k = 0; k < LENGTH<Like>; k++) visit(wholes.at[k]...);
    } else if constexpr (N < PARTS<Like>) {
        visit(part<N>(wholes)...);
        for_parts<Like, N + 1>(visit, wholes...);
    }
}

template <class T> constexpr bool HAS_PARTS = PARTS<T> >= 0 || LENGTH<T> >= 0;

// `&mut T`. A shared reference is just the value, since nothing can change that while it lives.
template <class T> struct Mut {
    T* to;

    Mut() = default;
    INLINE Mut(T& place) : to(&place) {}
    INLINE operator T&() const { return *to; }
};

template <class T> constexpr bool IS_MUT = false;
template <class T> constexpr bool IS_MUT<Mut<T>> = true;
template <class T> constexpr bool IS_MUT<const Mut<T>> = true;
template <class T> constexpr bool IS_MUT<T&> = IS_MUT<T>;

template <class T> INLINE Mut<T> borrow_mutably(T& place) { return Mut<T>(place); }

// Rust's `*`.
template <class T> INLINE auto& deref(T&& value) {
    if constexpr (IS_MUT<T>) return *value.to;
    else return value;
}

// What lies behind any number of references, as Rust finds it for a field, an index or a method.
template <class T> INLINE auto& peel(T&& value) {
    if constexpr (IS_MUT<T>) return peel(*value.to);
    else return value;
}

// A field as a pattern binds it. If `whole` is a `&mut`, Rust binds a `&mut` to the field.
#define PART(whole, field) project<IS_MUT<decltype(whole)>>(peel(whole).field)
template <bool IS_BORROWED, class T> INLINE decltype(auto) project(T& field) {
    if constexpr (IS_BORROWED) return Mut<T>(field);
    else return (field);
}

// The value of `return` or `panic!`, which is never used.
struct Never {
    template <class T> INLINE operator T() const { return {}; }
};

// Delivers the value of a branch. A branch that has jumped away has none.
template <class T, class Value> INLINE void assign(T& variable, const Value& value) {
    if constexpr (!SAME<Value, Never>) variable = value;
}

template <class... Parts> INLINE Tuple<Parts...> tuple(const Parts&... parts) { return {parts...}; }
template <class T> INLINE Option<T> some(const T& value) { return {true, value}; }
// A pattern's literal, in the type of the value that it is compared with.
template <class T> INLINE T like(const T&, u128 literal) { return T(literal); }

// `[value; N]`.
template <class Whole, class T> INLINE Whole repeat(const T& value) {
    Whole whole;
    for (int k = 0; k < LENGTH<Whole>; k++) whole.at[k] = value;
    return whole;
}

// A constant of up to 8 bytes, from its bits.
template <class T> INLINE T from_word(u64 word) { return same_bits<T>(word); }

// An element as the loops of kernels/algorithm/ move it. They know only its size and alignment.
template <int SIZE, int ALIGN> struct Raw { Word<ALIGN> word[SIZE / ALIGN]; };

// Copies a value, with any `Raw` on either side taken as the bits of what is on the other.
template <class To, class From> INLINE void transfer(To& to, const From& from) {
    if constexpr (SAME<To, From>) {
        to = from;
    } else if constexpr (PARTS<To> >= 0 && PARTS<From> >= 0) {
        for_parts<To>([](auto& to, const auto& from) { transfer(to, from); }, to, from);
    } else {
        static_assert(sizeof(To) == sizeof(From), "the struct in a view cannot have an empty field");
        to = same_bits<To>(from);
    }
}

// Turns what a loop has loaded into the type of a body's parameter.
template <class To, class From> INLINE To as(const From& from) {
    To to;
    transfer(to, from);
    return to;
}
