// Views in a kernel. `x[[i, j]]` is `fetch(thread, address<AXES>(site, x, i, j))`: `address` checks
// the index and finds the element, and `fetch` loads it. Writes go through `store` in teams.cuh.
#pragma once
#include "body/operators.cuh"

// `Packer::view` in src/body/pack.rs writes this. `T` is const unless the body changes the view.
// The stride of UNIT_AXIS is known to be 1, and -1 means that there is no such axis. Strides are in
// elements, and `label` is where the view's label starts among the kernel's labels.
template <class T, int RANK, int UNIT_AXIS> struct View {
    T* start;
    Offset extents[RANK > 0 ? RANK : 1], strides[RANK > 0 ? RANK : 1];
    u32 label;
};

// Returns `offset`, but hides from the compiler how a 32-bit one was computed. It would otherwise
// do all that arithmetic in 64 bits, as the pointer needs, which takes twice the instructions.
INLINE long long settled(long long offset) { return offset; }
INLINE int settled(int offset) {
#ifdef __CUDA_ARCH__
    asm("" : "+r"(offset));
#endif
    return offset;
}

// The address of an element. The axes whose bits are set in PROVED_AXES need no check. After a bad
// index, this notes the failure and gives the view's first element, which is always safe to read.
template <u32 PROVED_AXES, class T, int RANK, int UNIT_AXIS, class... Parts>
INLINE T* address(Site site, const View<T, RANK, UNIT_AXIS>& view, Parts... parts) {
    const u64 index[RANK + 1] = {parts...};
    // Only one of these two offsets is used: the first if every axis is proved. The second is
    // unsigned, since a bad index may overflow it.
    Offset proved = 0;
    Unsigned<Offset> others = 0;
    bool is_inside = true;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) {
        const Offset stride = axis == UNIT_AXIS ? 1 : view.strides[axis];
        if (PROVED_AXES == u32((1ull << RANK) - 1)) {
            // Signed arithmetic cannot wrap, which lets the compiler fold constants into the
            // address.
            proved += Offset(index[axis]) * stride;
            continue;
        }
        others += Unsigned<Offset>(index[axis]) * stride;
        if (!(PROVED_AXES >> axis & 1))
            is_inside &= require_below(site, index[axis], view.extents[axis], axis, view.label);
    }
    if (PROVED_AXES == u32((1ull << RANK) - 1)) return view.start + proved;
    return view.start + settled(is_inside ? Offset(others) : 0);
}

// Loads from a view that the body changes. After a bad index, `element` is the view's first, which
// another team may be writing. The warps of a wide team could then load different values and fall
// out of step, so they all take zero instead.
template <class T> INLINE T fetch(Thread& thread, T* element) { return TEAM > 32 && thread.failed ? T{} : *element; }

// Loads from a view that the body only reads. Nothing writes it, so `__ldg` is safe, and lets the
// compiler move the load past any store. That takes only plain words, so the element comes in
// pieces.
template <class T> INLINE T fetch(Thread&, const T* element) {
    using Piece = Word<(alignof(T) < 8 ? alignof(T) : 8)>;
    Array<Piece, sizeof(T) / sizeof(Piece)> pieces;
#pragma unroll
    for (u32 k = 0; k < sizeof(T) / sizeof(Piece); k++) pieces.at[k] = __ldg(reinterpret_cast<const Piece*>(element) + k);
    return same_bits<T>(pieces);
}

// A `for` loop with heavy code waits for each load before it makes the next. So this prefetches the
// element two steps further along AXIS, unless that is the axis with stride 1. A prefetch past the
// end of the view does no harm.
template <int AXIS, class T, int RANK, int UNIT_AXIS> INLINE void look_ahead(T* element, const View<T, RANK, UNIT_AXIS>& view) {
#ifdef __CUDA_ARCH__
    if (AXIS != UNIT_AXIS) asm volatile("prefetch.global.L2 [%0];" ::"l"(element + 2 * i64(view.strides[AXIS])));
#endif
}

namespace op {

// The methods of views. `R` is the type of the result.
#define METHOD(name) template <class R, class T, int RANK, int UNIT_AXIS> INLINE R name
METHOD(extent)(Site site, const View<T, RANK, UNIT_AXIS>& view, u64 axis) {
    return Unsigned<Offset>(view.extents[require(site, axis < RANK) ? axis : 0]);
}

METHOD(extents)(Site, const View<T, RANK, UNIT_AXIS>& view) {
    R all = {};
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) all.at[axis] = Unsigned<Offset>(view.extents[axis]);
    return all;
}

METHOD(len)(const View<T, RANK, UNIT_AXIS>& view) {
    u64 product = 1;
#pragma unroll
    for (int axis = 0; axis < RANK; axis++) product *= Unsigned<Offset>(view.extents[axis]);
    return product;
}

METHOD(len)(Site, const View<T, RANK, UNIT_AXIS>& view) { return len<R>(view); }
#undef METHOD

template <class R, class T, int N> INLINE R len(Site, const Array<T, N>&) { return N; }

}  // namespace op
