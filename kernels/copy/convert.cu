// The copy kernels with a change of type, from FROM to TO, by the rules of `convert_copy`.
// TO_BYTES is the size of TO, and TO_WORDS how many of it fill a vector.
#include "copy/entry.cuh"

template <class Part> struct Complex {
    Part re, im;
};
using Complex32 = Complex<f32>;
using Complex64 = Complex<f64>;
template <class T> constexpr bool IS_COMPLEX = SAME<T, Complex32> || SAME<T, Complex64>;

// `convert`, for complex numbers too. Those become only complex numbers and bools.
template <class To, class From> __device__ To convert_any(From x) {
    if constexpr (IS_COMPLEX<To>) {
        using Part = decltype(To::re);
        if constexpr (IS_COMPLEX<From>) return {Part(x.re), Part(x.im)};
        else return {convert<Part>(x), 0};
    } else if constexpr (IS_COMPLEX<From>) {
        return x.re != 0 || x.im != 0;
    } else {
        return convert<To>(x);
    }
}

struct Converted {
    static constexpr u32 BYTES = sizeof(FROM);
    static constexpr bool CHANGES = true;
    __device__ static Word<TO_BYTES> apply(Word<BYTES> word) {
        return same_bits<Word<TO_BYTES>>(convert_any<TO>(same_bits<FROM>(word)));
    }
};

// One more macro, so that W and K become numbers before they are pasted into names.
#define CONVERTING_KERNELS(W, K) COPY_KERNELS(W, K, Converted)
CONVERTING_KERNELS(TO_BYTES, 1)
#if TO_WORDS > 1
CONVERTING_KERNELS(TO_BYTES, TO_WORDS)
#endif
