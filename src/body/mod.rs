//! What `body!` and `#[portable]` expand to.
//!
//! Take `body!(|[i]| y[[i]] = alpha * x[[i]])`. The macro makes a closure, and a loop calls that once
//! to get a [`Lazy`](lazy::Lazy), which holds:
//!
//! - The *captures*, which are what the code takes from outside. `alpha` is copied (`capture.rs`),
//!   and `x` and `y` are borrowed to read and to write (`views.rs`).
//! - A closure that runs the code on the host.
//! - One that tries to prove before the loop that `i` stays within both views (`plan.rs`).
//! - One that writes the code as a CUDA C++ function (`program.rs`), with the types that the
//!   compiler has worked out (`probe.rs`). It runs once for each body and set of types.
//!
//! For each launch, the captures are packed into the kernel's argument (`pack.rs`). `portable.rs`
//! says which types can go there, and `methods.rs` which calls a GPU can make. `nested.rs` has the
//! loops inside a body, and `added.rs` the views that it only adds to.
#![cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU needs a description"))]

mod added;
mod atomics;
mod bounds;
mod capture;
mod function;
mod lazy;
mod methods;
mod nested;
mod numbers;
mod pack;
mod plan;
mod portable;
mod probe;
mod program;
mod totals;
mod value;
mod views;

pub(crate) use self::{
    added::Added,
    function::Function,
    pack::{Packer, Unpacker},
    plan::{Copies, Needs, Plan, Proof},
    portable::{ON_DEVICE, ON_HOST, place_of},
    program::Program,
    totals::{Accumulator, Totals},
    value::{LANES, Lanes},
    views::{Access, LendToWrite, Writing},
};
#[cfg(feature = "cuda")]
pub(crate) use self::{added::MAX_COPIED, pack::needs_wide_offsets};
pub use self::{
    function::{AnySpace, Body, Body2, Body3},
    nested::{Scratch, scratch},
    numbers::{Arithmetic, Bits, Integer, Real, Scalar},
    portable::Portable,
    totals::{Summable, SummableElement},
    value::Value,
};

/// All that the macros' expansions name. None of it is for people to use.
pub mod expansion {
    pub use super::{
        atomics::Unproved,
        capture::{capture, constant, plain_integer, plain_integers},
        lazy::{Adds, Anywhere, Header, Identity, Reads, Writes, lazy, same_side},
        methods::{Method, Operator, key},
        nested::as_scratch,
        pack::{Packer, Unpacker, largest},
        portable::{
            Discrete, Owned, Portable, PortableStructsCannotImplementDerefOrDrop, enum_name,
        },
        probe::{
            Probe, any_value, array_index, each, each_borrowed, exact, only_for_arrays, see,
            see_mut, see_ref, stop,
        },
        program::{Program, unrolled},
        value::{LANES, Value},
    };
    pub use crate::runtime::{Check, Problem};

    pub mod nested {
        pub use crate::body::nested::{parallel_for, parallel_reduce, parallel_scan, parallel_sum};
    }

    pub mod prelude {
        pub use crate::body::{
            atomics::{Atomics as _, NotAtomic as _},
            capture::{HoldBorrow as _, HoldCopy as _},
            probe::Probed as _,
            views::{Elements as _, LendToRead as _, LendToWrite as _},
        };
    }
}

/// Calls a macro once for each length of tuple, with a type name and a field number for each part.
macro_rules! for_tuples {
    ($each:ident) => {
        $crate::body::for_tuples!($each [] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
    };
    ($each:ident [$($done:tt)*]) => {};
    ($each:ident [$($done:tt)*] $name:ident $field:tt $($rest:tt)*) => {
        $each!($($done)* $name $field);
        $crate::body::for_tuples!($each [$($done)* $name $field] $($rest)*);
    };
}
pub(crate) use for_tuples;
