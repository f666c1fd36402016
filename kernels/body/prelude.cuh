// All that the CUDA form of portable Rust calls. macros/src/lower/ writes that form.
//
// The text before this header defines `Offset`: int, or long long where an offset needs it.
#pragma once
#include "body/atomics.cuh"
#include "body/complex.cuh"
#include "body/floats.cuh"
#include "body/integers.cuh"
#include "body/sequences.cuh"
#include "body/views.cuh"

// Each function has its own `thread`, FIRST_CHECK, DEBUG and IS_PROVED.
#define SITE(check) Site{thread, FIRST_CHECK + check, DEBUG}
#define PROVED(axes) (IS_PROVED ? axes : 0u)
// A `!=` that stands on a user's `==`.
#define negated(equal) !equal
