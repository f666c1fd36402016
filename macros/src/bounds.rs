//! The compile-time half of the bounds proof, which lets a loop check an index once and not in
//! every iteration.
//!
//! Ranges and extents are known only at run time, so the macro cannot do the proof. Instead, as it
//! lowers an integer expression, it builds a [`Formula`]: code that works out the least and
//! greatest value of that expression, in the interval arithmetic of stridekit's
//! `src/body/bounds.rs`.
//!
//! ```text
//! expression   formula                             its value in a loop over 1..10
//! i            plan.range(0)                       1..=9
//! 1            bounds(&1)                          1..=1
//! i - 1        plan.range(0).minus(bounds(&1))     0..=8
//! ```
//!
//! `body.rs` hands the formula of each index to `plan.require`, which compares it with the view's
//! extent. An expression with no formula, such as a `mut` variable or an element of a view, is
//! checked each time that it is used as an index.

use std::collections::BTreeSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;

use crate::tokens::{hidden, support};

/// The most operands and operations in one formula. Each `let` may use the one before it twice, so
/// with no limit a formula could double in size with each line. An index over the limit only keeps
/// its check.
const MAX_SIZE: usize = 64;

/// Code for the bounds of an integer, or of all the integers in an array.
#[derive(Clone)]
pub struct Formula {
    /// An expression of type `Bounds`, which is valid inside the planning closure.
    pub code: TokenStream,
    /// The numbers of the loop variables and counters that it depends on. See
    /// `lower::FIRST_COUNTER`.
    pub variables: BTreeSet<usize>,
    /// It is one such variable and nothing more.
    pub is_variable: bool,
    /// It depends on nothing but literals and constants.
    pub is_constant: bool,
    /// Its type is surely a primitive integer, so a method such as `min` is surely the standard
    /// one.
    pub is_primitive: bool,
    /// What [`MAX_SIZE`] limits.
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

    /// Marks this as the formula of the loop variable or counter with that number.
    pub fn into_variable(mut self, number: usize) -> Formula {
        self.variables.insert(number);
        Formula { is_variable: true, is_constant: false, ..self }
    }

    /// Appends a call of the method `name` of `Bounds`. Its `arguments` are plain code.
    pub fn then(&self, name: &str, arguments: TokenStream) -> Formula {
        let (code, name) = (&self.code, Ident::new(name, Span::call_site()));
        let code = quote!(#code.#name(#arguments));
        Formula { code, is_variable: false, size: self.size + 1, ..self.clone() }
    }

    /// `left.name(right)`, or `None` if a side has no formula or the result would be too large.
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

    /// Given the formula of an array, the formula of any one of its elements.
    pub fn element(&self) -> Formula {
        Formula { is_constant: false, is_primitive: false, ..self.then("element", quote!()) }
    }
}
