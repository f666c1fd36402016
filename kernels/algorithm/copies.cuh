// A block's private copies of the views that a body only adds to. COPIES calls its argument with the
// number and the element type of each.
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
// The adds of other threads must arrive even if this one has failed. A view's gaps stay zero.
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
