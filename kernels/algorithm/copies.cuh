// A block's private copies of the views that a body only adds to, as in a histogram.
//
// The body's atomic adds go to a copy in shared memory, where they are far quicker and meet no
// other block's. At the end, each element that is not zero takes one atomic add to the view itself.
// src/algorithm/device/teams.rs picks the views. The generated macro COPIES calls X(number, element
// type) for each, and with none, all of this compiles to just the work.
#pragma once

// Runs `work` with the copies, which start as zeros and are then added to their views.
template <class Work> INLINE void with_copies(Worker& thread, Work work) {
#define EACH_ELEMENT(k, T)                                                  \
    T* const copy##k = reinterpret_cast<T*>(shared + thread.p.copied[k].at); \
    for (u32 n = threadIdx.x; n < u32(thread.p.copied[k].span); n += THREADS)
#define CLEAR(k, T)                                                               \
    {                                                                             \
        EACH_ELEMENT(k, T) copy##k[n] = 0;                                        \
        thread.copies[k] = reinterpret_cast<char*>(copy##k + thread.p.copied[k].first); \
    }
// A thread that has failed a check writes nothing, but the copy holds other threads' adds too,
// which must arrive. So the merge acts as a fresh thread, `sound`. The gaps of a view stay zero in
// the copy, and so are never written.
#define MERGE(k, T)                                                                   \
    {                                                                                 \
        Thread sound;                                                                 \
        T* const view = reinterpret_cast<T*>(thread.p.copied[k].lowest);              \
        EACH_ELEMENT(k, T) if (copy##k[n] != 0) atomic_add(sound, view + n, copy##k[n]); \
    }
    COPIES(CLEAR)
    if (COPY_MASK) __syncthreads();
    work();
    if (COPY_MASK) __syncthreads();
    COPIES(MERGE)
#undef MERGE
#undef CLEAR
#undef EACH_ELEMENT
}
