//! The macros `body!` and `#[portable]`. Use them through the `stridekit` crate, which documents
//! them.
//!
//! Both read Rust and write it out twice: once as Rust for the host, and once as CUDA C++ text.
//! A macro sees no types, so the text has *holes*, and the Rust has *probes*: calls that change
//! nothing, but let the compiler tell the type of what passes through them. In outline,
//!
//! ```text
//! alpha * x + 2.0
//!
//! host:  see(p2, see(p0, alpha) * see(p1, x)) + see(p3, literal(p4, 2.0))
//! CUDA:  auto t1 = $0$(SITE(0), c0, v0);
//!        auto t2 = $1$;
//!        return $2$(SITE(1), t1, t2);
//! ```
//!
//! When a GPU first needs the text, generated code fills each hole from the probes: here with the
//! multiplication that suits `p0` and `p1`, and with the bits of `2.0` as `p4`'s type. A type that has
//! no such operation on a GPU fails a trait bound there, which is the user's compile error.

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
    body::expand(parse_macro_input!(input as body::Input)).unwrap_or_else(body::stand_in).into()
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
