//! Integer expressions whose least and greatest values can be worked out before the loop starts.
//!
//! In a loop over `1..n`, the index `i - 1` lies within `0..=n - 2`. If that fits the view, no
//! iteration has to check it. A [`Formula`] is the code that does this sum, with the arithmetic of
//! `Bounds` in stridekit's `body/bounds.rs`.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::tokens::{hidden, support};

/// Each `let` may use the one before twice, so formulas could double in size with each line.
const MAX_SIZE: usize = 64;

#[derive(Clone)]
pub struct Formula {
    /// An expression of type `Bounds`.
    pub code: TokenStream,
    /// The loop variables and the counters of `for` loops that it depends on, by their numbers.
    pub variables: BTreeSet<usize>,
    /// It is one such variable and nothing more.
    pub is_variable: bool,
    /// It depends on nothing but literals and constants.
    pub is_constant: bool,
    /// Its type is surely a primitive, so that a method's name surely means the standard one.
    pub is_primitive: bool,
    size: usize,
}

impl Formula {
    fn leaf(code: TokenStream, is_constant: bool, is_primitive: bool) -> Formula {
        let variables = BTreeSet::new();
        Formula { code, variables, is_variable: false, is_constant, is_primitive, size: 1 }
    }

    /// A value that is the same in every iteration.
    pub fn exactly(value: TokenStream, is_constant: bool) -> Formula {
        let support = support(Span::call_site());
        Formula::leaf(quote!(#support::Portable::bounds(&#value)), is_constant, false)
    }

    pub fn literal(value: TokenStream) -> Formula {
        Formula { is_primitive: true, ..Formula::exactly(value, true) }
    }

    /// Part `axis` of the loop's index. Loop variables have the first numbers.
    pub fn loop_variable(axis: usize) -> Formula {
        let plan = hidden("plan");
        Formula::leaf(quote!(#plan.range(#axis)), false, true).into_variable(axis)
    }

    pub fn into_variable(mut self, number: usize) -> Formula {
        self.variables.insert(number);
        Formula { is_variable: true, is_constant: false, ..self }
    }

    /// The method `name` of `Bounds`, with further `arguments` that are no formulas.
    pub fn then(&self, name: &str, arguments: TokenStream) -> Formula {
        let (code, name) = (&self.code, Ident::new(name, Span::call_site()));
        let code = quote!(#code.#name(#arguments));
        Formula { code, is_variable: false, size: self.size + 1, ..self.clone() }
    }

    /// The method `name` of `Bounds` on two formulas, if both are there and are small enough.
    pub fn join(name: &str, left: &Option<Formula>, right: &Option<Formula>) -> Option<Formula> {
        let (left, right) = (left.as_ref()?, right.as_ref()?);
        let joined = Formula {
            variables: &left.variables | &right.variables,
            is_constant: left.is_constant && right.is_constant,
            is_primitive: left.is_primitive && right.is_primitive,
            size: left.size + right.size + 1,
            ..left.then(name, right.code.clone())
        };
        (joined.size <= MAX_SIZE).then_some(joined)
    }

    /// Any element of an array.
    pub fn element(&self) -> Formula {
        Formula { is_constant: false, is_primitive: false, ..self.then("element", quote!()) }
    }
}
