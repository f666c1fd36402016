//! `#[portable]`, on each kind of item that it takes.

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
