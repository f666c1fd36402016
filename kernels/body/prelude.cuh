// All that the CUDA form of portable Rust calls. macros/src/lower/ writes that form.
//
// The text before this header defines `Offset`, which is int, or long long where an offset needs it.
// It also defines TEAM, the threads that share an iteration, and COPY_MASK, for `or_copy`.
#pragma once
#include "body/atomics.cuh"
#include "body/complex.cuh"
#include "body/floats.cuh"
#include "body/integers.cuh"
#include "body/nested.cuh"

// Each function has its own `thread`, FIRST_CHECK, DEBUG and IS_PROVED. Only the body of the loop
// itself IS_MAIN, and not the operation of a reduction, say.
#define SITE(check) Site{thread, FIRST_CHECK + check, DEBUG}
#define PROVED(axes) (IS_PROVED ? axes : 0u)
#define INNER_WIDTH (IS_MAIN ? TEAM : 1)
#define COPIED (IS_MAIN ? COPY_MASK : 0u)
// A `!=` that stands on a user's `==`.
#define negated(equal) !equal
