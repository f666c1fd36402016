//! The macros `body!` and `#[portable]`. Use them through the `stridekit` crate, which documents
//! them.
//!
//! Both read Rust and write it out twice: as Rust for the host, and as CUDA C++ text for a GPU. The
//! expansions call into stridekit's `src/body/`, and the C++ calls into `kernels/body/`.
//!
//! # One loop, from start to end
//!
//! ```text
//! parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))
//! ```
//!
//! At compile time, in this crate:
//!
//! 1. `lower/` walks the closure once and writes both forms. On the way it finds the *captures*,
//!    `x` and `y`, and records how each is indexed (`captures.rs`).
//! 2. `race.rs` proves from that record that no two iterations touch an element that one of them
//!    writes. If it cannot, the macro gives a compile error.
//! 3. `body.rs` puts the expansion together. **Its header shows the expansion of this loop.**
//!
//! At run time, in stridekit, where **`src/body/mod.rs` takes up the story**:
//!
//! 4. The loop runs the code that `bounds.rs` has generated, to see whether `i` and `i - 1` stay
//!    within the views. If so, no iteration checks them.
//! 5. The host runs the Rust form. For a GPU, the C++ is completed and compiled instead.
//!    `src/body/definition.rs` shows the finished C++ of this loop.
//!
//! # Probes and holes
//!
//! A macro sees no types, but C++ needs them: is the `1` in `i - 1` a `u64` or an `i32`, and is `-`
//! the standard operator or a user's? So the C++ text has numbered *holes*, such as `$0$`, and the
//! Rust form has *probes*. A probe is a variable of size 0 whose type the compiler infers from a
//! value that is passed along with it. `see(probe, x)` and `exact(probe, x)` both just return `x`.
//!
//! ```text
//! source:   i - 1
//! Rust:     see(probe1, i) - see(probe2, exact(probe0, 1))
//! C++:      auto t2 = $1$(SITE(0), v1, $0$);
//! fillers:  definition.literal(probe0, 1);                $0$ = from_word<u64>(0x1ull)
//!           definition.operator::<"-">(probe1, probe2);   $1$ = op::sub
//! ```
//!
//! The *fillers* run when a GPU first needs the text. Their trait bounds are checked at compile
//! time, so an operation that a GPU lacks is a compile error even in a program that uses no GPU.
//!
//! # Words
//!
//! | Word | Meaning |
//! | --- | --- |
//! | portable code | The inside of a `body!` or of a `#[portable]` function |
//! | lowering | Translating portable code into its *host form* (Rust) and *CUDA form* (C++) |
//! | capture | Something that a body takes from the code around it (`captures.rs`) |
//! | loop variable | A part of a parallel loop's index: `i` or `j` in a body over `[i, j]` |
//! | inner loop | A parallel loop inside a body (`lower/nested.rs`) |
//! | formula | Generated code for the least and greatest value of an integer (`bounds.rs`) |
//! | term | What the race proof knows of an integer (`lower/terms.rs`) |
//! | site | A place in the code where a check can fail, `SITE(n)` in C++ (`lower/holes.rs`) |
//! | heavy | Code that loops or calls functions, so that one iteration may take long |
//!
//! `portable/` expands `#[portable]`, with the same lowering. `tokens.rs` has helpers for all.

mod body;
mod bounds;
mod captures;
mod lower;
mod portable;
mod race;
mod tokens;

use proc_macro::TokenStream;
use syn::parse_macro_input;

#[proc_macro]
pub fn body(input: TokenStream) -> TokenStream {
    body::expand(parse_macro_input!(input as body::Input))
        .unwrap_or_else(body::error_expression)
        .into()
}

#[proc_macro_attribute]
pub fn portable(arguments: TokenStream, input: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    let item = parse_macro_input!(input as syn::Item);
    // The item stays after an error, so that its users do not fail too.
    portable::expand(item.clone())
        .unwrap_or_else(|error| {
            let error = error.into_compile_error();
            quote::quote!(#error #item)
        })
        .into()
}
