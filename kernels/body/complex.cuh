// The operators and methods of complex numbers. The arithmetic rounds at the same steps as the
// `num-complex` crate's does, so do not simplify it: `T(0) - x` and `-x` differ when `x` is zero.
#pragma once
#include "body/operators.cuh"

namespace op {

#define Z Complex<T>
template <class T> INLINE T squared_norm(Z a) { return a.f_re * a.f_re + a.f_im * a.f_im; }

#define OPERATOR(name, A, B) template <class T> INLINE Z name(Site site, A a, B b)
OPERATOR(add, Z, Z) { return {a.f_re + b.f_re, a.f_im + b.f_im}; }
OPERATOR(add, Z, T) { return {a.f_re + b, a.f_im}; }
OPERATOR(add, T, Z) { return {a + b.f_re, b.f_im}; }
OPERATOR(sub, Z, Z) { return {a.f_re - b.f_re, a.f_im - b.f_im}; }
OPERATOR(sub, Z, T) { return {a.f_re - b, a.f_im}; }
OPERATOR(sub, T, Z) { return {a - b.f_re, T(0) - b.f_im}; }
OPERATOR(mul, Z, Z) { return {a.f_re * b.f_re - a.f_im * b.f_im, a.f_re * b.f_im + a.f_im * b.f_re}; }
OPERATOR(mul, Z, T) { return {a.f_re * b, a.f_im * b}; }
OPERATOR(mul, T, Z) { return {a * b.f_re, a * b.f_im}; }
OPERATOR(div, Z, T) { return {a.f_re / b, a.f_im / b}; }
OPERATOR(div, Z, Z) { return div(site, mul(site, a, Z{b.f_re, -b.f_im}), squared_norm(b)); }
OPERATOR(div, T, Z) { return {a * b.f_re / squared_norm(b), T(0) - a * b.f_im / squared_norm(b)}; }
OPERATOR(rem, Z, T) { return {::fmod(a.f_re, b), ::fmod(a.f_im, b)}; }
OPERATOR(rem, Z, Z) {
    const Z quotient = div(site, a, b);
    return sub(site, a, mul(site, b, sub(site, quotient, rem(site, quotient, T(1)))));
}
OPERATOR(rem, T, Z) { return rem(site, Z{a, 0}, b); }
#undef OPERATOR

// `+=` and its like, for all number types. They stand here, and not in operators.cuh, since they
// must come after every overload of their operators.
#define ASSIGNING(name) \
    template <class T, class U> INLINE void name##_assign(Site site, T& a, U b) { a = name(site, a, b); }
ASSIGNING(add) ASSIGNING(sub) ASSIGNING(mul) ASSIGNING(div) ASSIGNING(rem)
ASSIGNING(bit_and) ASSIGNING(bit_or) ASSIGNING(bit_xor) ASSIGNING(shl) ASSIGNING(shr)
#undef ASSIGNING

// As for every method, `R` is the type of the result.
template <class R> INLINE R i(Site) { return {0, 1}; }
#define METHOD(name, ...) template <class R, class T> INLINE R name(Site site, __VA_ARGS__)
METHOD(new_, T re, T im) { return {re, im}; }
METHOD(cis, T angle) { return {::cos(angle), ::sin(angle)}; }
METHOD(from_polar, T length, T angle) { return mul(site, length, cis<R>(site, angle)); }
METHOD(conj, Z a) { return {a.f_re, -a.f_im}; }
METHOD(inv, Z a) { return div(site, conj<R>(site, a), squared_norm(a)); }
METHOD(scale, Z a, T b) { return mul(site, a, b); }
METHOD(unscale, Z a, T b) { return div(site, a, b); }
METHOD(norm, Z a) { return ::hypot(a.f_re, a.f_im); }
METHOD(norm_sqr, Z a) { return squared_norm(a); }
METHOD(l1_norm, Z a) { return ::fabs(a.f_re) + ::fabs(a.f_im); }
METHOD(arg, Z a) { return ::atan2(a.f_im, a.f_re); }
METHOD(ln, Z a) { return {::log(norm<T>(site, a)), arg<T>(site, a)}; }

// Beside the formula, these two follow C's rules for infinities and for the axes.
METHOD(exp, Z a) {
    const T length = ::exp(a.f_re);
    const bool has_angle = isfinite(a.f_im);
    if (a.f_im == 0 && (isnan(a.f_re) || (isinf(a.f_re) && a.f_re > 0))) return a;
    if (isinf(a.f_re) && !has_angle) return {length, a.f_re < 0 ? T(0) : a.f_im - a.f_im};
    return from_polar<R>(site, length, a.f_im);
}

METHOD(sqrt, Z a) {
    if (a.f_im == 0) {
        const T root = ::sqrt(::fabs(a.f_re));
        return signbit(a.f_re) ? Z{0, ::copysign(root, a.f_im)} : Z{root, a.f_im};
    }
    if (a.f_re == 0) {
        const T root = ::sqrt(::fabs(a.f_im) / 2);
        return {root, ::copysign(root, a.f_im)};
    }
    return from_polar<R>(site, ::sqrt(norm<T>(site, a)), arg<T>(site, a) / 2);
}
#undef METHOD
#undef Z

}  // namespace op
