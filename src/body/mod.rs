//! The run-time half of `body!` and `#[portable]`: all that their expansions call.
//!
//! The macros are in `macros/`. Read the headers of `macros/src/lib.rs` and `macros/src/body.rs`
//! first: they show the expansion of the loop below. The loops that run a body are in `algorithm/`.
//!
//! # One loop, at run time
//!
//! ```text
//! parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))
//! ```
//!
//! 1. The expansion borrows `x` to read and `y` to write (`lend.rs`), and yields a closure.
//! 2. `parallel_for` calls that closure once. This runs none of the user's code, but returns the
//!    captures and three closures, to *run*, *plan* and *describe* it (`lazy.rs`). From here on,
//!    the loop knows the body only as a [`Function`] (`function.rs`).
//! 3. The loop calls *plan* (`plan.rs`). With `n` = 10, `i` lies in `1..=9` and `i - 1` in `0..=8`
//!    (`bounds.rs`). If both fit their views, the loop is *proved*, and needs no index checks.
//! 4. On the host, the loop calls *run* for each index, which reads and writes through `views.rs`.
//! 5. For a GPU, the loop calls *describe* when it first needs the kernel. That completes the C++
//!    text (`definition.rs`, which shows the result) with the types that the compiler has inferred
//!    (`probe.rs`), and adds it to a [`Program`] (`program.rs`). Each launch then packs the
//!    captures into the kernel's argument (`pack.rs`).
//!
//! # Words
//!
//! | Word | Meaning |
//! | --- | --- |
//! | portable code | The inside of a `body!` or of a `#[portable]` function |
//! | capture | Something that a body takes from the code around it |
//! | probe | A value of size 0 that carries an inferred type to the code that writes C++ |
//! | hole | A gap in the macro's C++ text, such as `$0$`, for something that depends on types |
//! | describe | To write something as CUDA C++ |
//! | reach | A type that says where a body's views lie, and the most that it does to them |
//! | team | The GPU threads that run one iteration together, and share out its inner loops |
//! | private copy | Zeros to which one host thread or GPU block adds, in place of a shared view |
//!
//! # The other files
//!
//! | File | Job |
//! | --- | --- |
//! | `portable.rs`, `value.rs` | Which types a GPU knows, and which of those are plain data |
//! | `numbers.rs`, `totals.rs` | Bounds for generic numbers, and the types that hold sums |
//! | `methods.rs` | Which calls and operators a GPU has |
//! | `capture.rs` | Captures other than the views that a body indexes |
//! | `arrays.rs` | Indexing arrays, and looping over them |
//! | `atomics.rs`, `added.rs` | Atomic operations on the host, and private copies |
//! | `nested.rs` | Inner loops on the host, and scratch |
#![cfg_attr(not(feature = "cuda"), allow(dead_code, reason = "only a GPU needs a description"))]

mod added;
mod arrays;
mod atomics;
mod bounds;
mod capture;
mod definition;
mod function;
mod lazy;
mod lend;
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
    added::AddedView,
    function::Function,
    lend::LendToWrite,
    pack::{Packer, Unpacker},
    plan::{Copies, LoopPlan, Needs, Proof},
    portable::{ON_DEVICE, ON_HOST, place_of},
    program::Program,
    totals::{Accumulator, Totals},
    value::{LANES, Lanes},
    views::{Access, Writing},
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
        arrays::{array_index, each, each_borrowed, only_for_arrays},
        atomics::Unproved,
        capture::{capture, constant, plain_integer, plain_integers},
        definition::unrolled,
        lazy::{Adds, Anywhere, Header, Identity, Reads, Writes, lazy, same_side},
        methods::{Method, Operator, key},
        nested::as_scratch,
        pack::{Packer, Unpacker, largest},
        portable::{
            Discrete, Owned, Portable, PortableStructsCannotImplementDerefOrDrop, enum_name,
        },
        probe::{Probe, any_value, exact, see, see_mut, see_ref, stop},
        program::Program,
        value::{LANES, Value},
    };
    pub use crate::runtime::{Check, Problem};

    pub mod nested {
        pub use crate::body::nested::{parallel_for, parallel_reduce, parallel_scan, parallel_sum};
    }

    /// The traits whose methods an expansion calls. It imports them with no names, so none can
    /// clash with the user's.
    pub mod prelude {
        pub use crate::body::{
            atomics::{Atomics as _, NotAtomic as _},
            capture::{HoldBorrow as _, HoldCopy as _},
            lend::{LendToRead as _, LendToWrite as _},
            probe::Probed as _,
            views::Elements as _,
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
