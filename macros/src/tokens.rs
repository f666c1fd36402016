//! Small helpers for names and spans.
//!
//! A span does two jobs: it says where an error points, and it decides which variables a name can
//! see (*hygiene*). Names with `Span::mixed_site()` are invisible to the user's code.

use std::fmt::Display;

use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};
use syn::{Expr, Member, ext::IdentExt};

/// The types whose names start in lower case, so that their spelling does not tell them from
/// modules.
pub const NUMBER_TYPES: [&str; 17] = [
    "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128", "usize", "f16",
    "bf16", "f32", "f64", "bool",
];

/// A span that lies at the user's words but counts as the macro's own. Errors point there, but
/// lints stay quiet and no name of the user's can clash. A panic in code with this span names the
/// line of the whole macro call, so calls that can panic keep the user's own span.
pub fn near(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// A variable of the expansion, which the user's code cannot name.
pub fn hidden(name: impl Display) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// The path of the module that expansions call into, which is `expansion` in `src/body/mod.rs`.
pub fn support(span: Span) -> TokenStream {
    quote_spanned!(span=> ::stridekit::__private)
}

/// Code for the hash that stands for a method's or an operator's name in a trait bound. See
/// `src/body/methods.rs`.
pub fn key(name: &str, span: Span) -> TokenStream {
    let support = support(span);
    quote_spanned!(span=> { #support::key(#name) })
}

/// `(a, (b, ()))`: a list of any length, as a type or a value.
pub fn nested<T: ToTokens>(items: impl DoubleEndedIterator<Item = T>) -> TokenStream {
    items.rfold(quote::quote!(()), |rest, item| quote::quote!((#item, #rest)))
}

/// Text that is equal for two names, with any fields, only if they name the same thing. Two
/// variables may have one spelling if one comes from a `macro_rules!`, and only their spans tell
/// them apart.
pub fn identity(code: impl ToTokens) -> String {
    fn flatten(tokens: TokenStream, text: &mut String, origin: &mut Option<Span>) {
        for token in tokens {
            match token {
                TokenTree::Group(group) => flatten(group.stream(), text, origin),
                TokenTree::Ident(name) => {
                    origin.get_or_insert(Span::call_site().resolved_at(name.span()));
                    *text += &format!("{} ", name.unraw());
                }
                other => *text += &format!("{other} "),
            }
        }
    }
    let (mut text, mut origin) = (String::new(), None);
    flatten(code.into_token_stream(), &mut text, &mut origin);
    format!("{text}{origin:?}")
}

/// Code as a message should quote it.
pub fn spelling(code: impl ToTokens) -> String {
    code.into_token_stream().to_string().replace(" . ", ".").replace(" [", "[")
}

/// Looks through parentheses, and the invisible ones around a `macro_rules!` fragment.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// A field's name in C++, such as `f_0` or `f_mass`. The prefix avoids C++ keywords. A character
/// outside ASCII becomes `Z` and six hex digits, and `Z` itself is doubled.
pub fn cuda_field(member: &Member) -> String {
    let escape = |c: char| match c {
        'Z' => "ZZ".into(),
        _ if c.is_ascii_alphanumeric() || c == '_' => c.to_string(),
        _ => format!("Z{:06x}", c as u32),
    };
    match member {
        Member::Unnamed(index) => format!("f_{}", index.index),
        Member::Named(name) => {
            format!("f_{}", name.unraw().to_string().chars().map(escape).collect::<String>())
        }
    }
}

/// A compile error that underlines all of `code`.
pub fn refuse<T>(code: impl ToTokens, message: impl Display) -> syn::Result<T> {
    Err(syn::Error::new_spanned(code, message))
}
