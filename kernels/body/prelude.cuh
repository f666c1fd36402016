// All that the CUDA form of portable Rust calls. macros/src/lower/ writes that form, and
// src/body/definition.rs shows a whole function of it. These are the lines for
// `y[[i]] = x[[i - 1]]`:
//
//     auto t2 = op::sub(SITE(0), v1, from_word<u64>(0x1ull));   // i - 1
//     auto t3 = address<PROVED(1u)>(SITE(1), peel(c0), t2);     // where x[[i - 1]] lies
//     auto t4 = fetch(thread, t3);
//     auto t6 = address<PROVED(1u)>(SITE(2), peel(c1), v1);     // where y[[i]] lies
//     store(thread, (*t6), t4);
//
//     values.cuh      Rust's compound types and references: `peel`, `PART`, `from_word`
//     fault.cuh       `Thread` and `Site`: what happens where the host would panic
//     operators.cuh   `op::sub` and the other operators
//     integers.cuh, floats.cuh, complex.cuh    The standard methods of numbers
//     views.cuh       `View`, `address` and `fetch`
//     atomics.cuh     The atomic operations
//     sequences.cuh   `for` loops
//     teams.cuh       Threads that run one iteration together, and `store`
//     nested.cuh      The parallel loops inside a body
//
// src/algorithm/device/unit.rs defines three names before it includes this header:
//
//     Offset      The type of extents and strides: int, or long long if some view needs it
//     TEAM        How many threads share one iteration
//     COPY_MASK   A bit for each view of which a block has a private copy: see `or_copy`
#pragma once
#include "body/atomics.cuh"
#include "body/complex.cuh"
#include "body/floats.cuh"
#include "body/integers.cuh"
#include "body/nested.cuh"

// These macros use the names `thread`, FIRST_CHECK, DEBUG, IS_PROVED and IS_MAIN, which each
// generated function declares for itself.
//
// A place that can fail. A function numbers its own from 0, and FIRST_CHECK is where they start in
// the kernel's list.
#define SITE(check) Site{thread, FIRST_CHECK + check, DEBUG}
// The axes of an index that need no check. `axes` has a bit for each that the plan asked about.
#define PROVED(axes) (IS_PROVED ? axes : 0u)
// Only the body of the loop itself IS_MAIN, and has a team and private copies. Any other code, such
// as the operation of a reduction, does not.
#define INNER_WIDTH (IS_MAIN ? TEAM : 1)
#define COPIED (IS_MAIN ? COPY_MASK : 0u)
// The callee for `!=` on a type with a user's `==`: `negated(f)(site, a, b)` is `!f(site, a, b)`.
#define negated(equal) !equal
