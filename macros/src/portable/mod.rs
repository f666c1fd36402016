//! Expands `#[portable]`. The item stays ordinary Rust, and beside it go the `impl`s by which a
//! body finds its C++ form. This folder calls such an `impl` of `Method` or `Operator` a
//! *description*.
//!
//! | Item | What is added | File |
//! | --- | --- | --- |
//! | Function | A struct of the same name, with a description | `function.rs` |
//! | `impl` block | A description of each method, and of each operator | `methods.rs` |
//! | Trait | A `Method` supertrait for each method | `methods.rs` |
//! | Struct, enum | `Portable`, and `Value` if it is plain data | `data.rs` |
//!
//! `signature.rs` prepares the types that a description names.

mod data;
mod function;
mod methods;
mod signature;

use proc_macro2::TokenStream;
use syn::{Item, Result};

pub fn expand(item: Item) -> Result<TokenStream> {
    match item {
        Item::Fn(function) => function::free(function),
        Item::Impl(block) => methods::implementation(block),
        Item::Trait(declaration) => methods::declaration(declaration),
        Item::Struct(structure) => data::structure(structure),
        Item::Enum(choices) => data::enumeration(choices),
        other => crate::tokens::refuse(
            other,
            "`#[portable]` goes on a function, a struct, an enum, a trait or a whole `impl` block",
        ),
    }
}
