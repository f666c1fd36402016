//! Lowers patterns. C++ has none, so each is taken apart into conditions and declarations.
//!
//! Against the value `t1`, the pattern `(Some(x), _)` gives:
//!
//! ```text
//! condition:    peel(PART(t1, f_0)).is_some
//! declaration:  auto v2 = PART(PART(t1, f_0), value);
//! ```
//!
//! A bare name in a pattern may be a new variable or a constant, and the macro cannot look it up.
//! It goes by the spelling, and writes both forms so that a wrong guess fails to compile.

use proc_macro2::Ident;
use quote::quote_spanned;
use syn::{Expr, Lit, Pat, PatIdent, RangeLimits, Result, UnOp, spanned::Spanned};

use super::{Lowering, control::check_leading_attributes};
use crate::{
    bounds::Formula,
    tokens::{bare, cuda_field, is_capitalised, near, refuse},
};

/// A pattern, taken apart.
#[derive(Default)]
pub struct PatternParts {
    /// The C++ tests that must all hold for the pattern to match.
    conditions: Vec<String>,
    /// Each variable, with the C++ for its value and its bounds.
    bindings: Vec<(PatIdent, String, Option<Formula>)>,
    /// The pattern may fail, so that a name in it may be a constant.
    is_refutable: bool,
}

impl PatternParts {
    pub fn condition(&self) -> String {
        if self.conditions.is_empty() { "true".into() } else { self.conditions.join(" && ") }
    }
}

/// The names in `[i, j]`, with `None` for a part that is no plain name.
pub fn loop_variables(parameter: &Pat) -> Option<Vec<Option<Ident>>> {
    let Pat::Slice(index) = parameter else { return None };
    let variable = |part: &Pat| match part {
        Pat::Rest(_) => None,
        Pat::Ident(name) if name.mutability.is_none() && name.subpat.is_none() => {
            Some(Some(name.ident.clone()))
        }
        _ => Some(None),
    };
    index.elems.iter().map(variable).collect()
}

impl Lowering {
    /// Declares the variables of a pattern that cannot fail. With `is_alias`, nothing changes
    /// `value` while they live, so they need no copy of it.
    pub(super) fn bind(
        &mut self,
        pattern: &Pat,
        value: &str,
        formula: Option<Formula>,
        is_alias: bool,
    ) -> Result<()> {
        let mut parts = PatternParts::default();
        self.take_apart(&mut pattern.clone(), value, formula, &mut parts)?;
        self.declare_all(parts, is_alias);
        Ok(())
    }

    /// The host form of a pattern that may fail, and its parts for
    /// [`declare_all`](Self::declare_all).
    pub(super) fn test(&mut self, pattern: &Pat, value: &str) -> Result<(Pat, PatternParts)> {
        let (mut pattern, mut parts) =
            (pattern.clone(), PatternParts { is_refutable: true, ..PatternParts::default() });
        self.take_apart(&mut pattern, value, None, &mut parts)?;
        Ok((pattern, parts))
    }

    pub(super) fn declare_all(&mut self, parts: PatternParts, is_alias: bool) {
        for (name, value, formula) in parts.bindings {
            let is_mutable = name.mutability.is_some();
            let cuda = self.declare(&name.ident, is_mutable, formula);
            let kind = if is_alias && !is_mutable { "auto&&" } else { "auto" };
            self.emit(format_args!("{kind} {cuda} = {value};"));
        }
    }

    /// Adds the conditions and variables of `pattern` to `into`. It also rewrites `pattern` for the
    /// host, so that `Some`, `None` and new variables can mean nothing else there.
    fn take_apart(
        &mut self,
        pattern: &mut Pat,
        value: &str,
        formula: Option<Formula>,
        into: &mut PatternParts,
    ) -> Result<()> {
        check_leading_attributes(&pattern)?;
        let part = |field: &str| format!("PART({value}, {field})");
        let numbered = |number: usize| part(&format!("f_{number}"));
        match pattern {
            Pat::Wild(_) => {}
            Pat::Paren(inner) => self.take_apart(&mut inner.pat, value, formula, into)?,
            Pat::Type(inner) => self.take_apart(&mut inner.pat, value, formula, into)?,
            Pat::Reference(inner) if inner.mutability.is_some() => {
                self.take_apart(&mut inner.pat, &format!("deref({value})"), None, into)?
            }
            Pat::Reference(inner) => self.take_apart(&mut inner.pat, value, formula, into)?,
            Pat::Ident(name) if name.by_ref.is_some() => {
                return refuse(
                    name,
                    "portable code has no `ref`: bind by value, or borrow with `&`",
                );
            }
            Pat::Ident(name) if name.ident == "None" => {
                *pattern = syn::parse_quote!(::core::option::Option::None);
                into.conditions.push(format!("!peel({value}).is_some"));
            }
            Pat::Ident(name)
                if into.is_refutable && name.subpat.is_none() && is_capitalised(&name.ident) =>
            {
                let name = &name.ident;
                let constant = self.pattern_value(&syn::parse_quote!(#name), value)?;
                into.conditions.push(format!("peel({value}) == {constant}"));
            }
            Pat::Ident(name) => {
                into.bindings.push((name.clone(), value.into(), formula));
                match &mut name.subpat {
                    Some((_, inner)) => self.take_apart(inner, value, None, into)?,
                    // With `@ _`, the compiler refuses the name if it is in fact a constant.
                    None if into.is_refutable => {
                        let span = near(name.ident.span());
                        name.subpat =
                            Some((syn::Token![@](span), syn::parse_quote_spanned!(span=> _)));
                    }
                    None => {}
                }
            }
            Pat::Lit(syn::ExprLit { lit, .. }) => {
                let literal = self.pattern_value(&syn::parse_quote!(#lit), value)?;
                into.conditions.push(format!("peel({value}) == {literal}"));
            }
            Pat::Path(path) => {
                let constant = self.pattern_value(&Expr::Path(path.clone()), value)?;
                into.conditions.push(format!("peel({value}) == {constant}"));
            }
            Pat::Range(range) => {
                let below = if matches!(range.limits, RangeLimits::Closed(_)) { "<=" } else { "<" };
                for (bound, comparison) in [(&range.start, ">="), (&range.end, below)] {
                    let Some(bound) = bound else { continue };
                    let bound = self.pattern_value(bound, value)?;
                    into.conditions.push(format!("peel({value}) {comparison} {bound}"));
                }
            }
            Pat::Or(choices) => {
                let mut conditions = Vec::new();
                for choice in &mut choices.cases {
                    let mut parts = PatternParts { is_refutable: true, ..PatternParts::default() };
                    self.take_apart(choice, value, None, &mut parts)?;
                    if !parts.bindings.is_empty() {
                        return refuse(
                            choice,
                            "a choice with `|` cannot bind names here: give each its own arm",
                        );
                    }
                    conditions.push(format!("({})", parts.condition()));
                }
                into.conditions.push(format!("({})", conditions.join(" || ")));
            }
            Pat::Tuple(tuple) => self.take_apart_each(&mut tuple.elems, numbered, None, into)?,
            Pat::TupleStruct(some) if some.path.is_ident("Some") => {
                some.path = syn::parse_quote!(::core::option::Option::Some);
                into.conditions.push(format!("peel({value}).is_some"));
                self.take_apart_each(&mut some.elems, |_| part("value"), None, into)?
            }
            Pat::TupleStruct(tuple) => {
                self.take_apart_each(&mut tuple.elems, numbered, None, into)?
            }
            Pat::Slice(array) => {
                let element = |number| part(&format!("at[{number}]"));
                self.take_apart_each(
                    &mut array.elems,
                    element,
                    formula.as_ref().map(Formula::element),
                    into,
                )?
            }
            Pat::Struct(fields) => {
                for field in &mut fields.fields {
                    check_leading_attributes(&field)?;
                    self.take_apart(&mut field.pat, &part(&cuda_field(&field.member)), None, into)?;
                    field.colon_token.get_or_insert(syn::Token![:](near(field.member.span())));
                }
            }
            _ => {
                return refuse(
                    pattern,
                    "portable code cannot use this pattern: use `..` only at the end, and with no name",
                );
            }
        }
        Ok(())
    }

    /// Takes apart the elements of a tuple or an array. `part` gives the C++ for the nth of them.
    fn take_apart_each<'p>(
        &mut self,
        patterns: impl IntoIterator<Item = &'p mut Pat, IntoIter: ExactSizeIterator>,
        part: impl Fn(usize) -> String,
        formula: Option<Formula>,
        into: &mut PatternParts,
    ) -> Result<()> {
        let patterns = patterns.into_iter();
        let count = patterns.len();
        for (number, pattern) in patterns.enumerate() {
            if !(matches!(pattern, Pat::Rest(_)) && number + 1 == count) {
                self.take_apart(pattern, &part(number), formula.clone(), into)?;
            }
        }
        Ok(())
    }

    /// C++ for a literal or a constant in a pattern, with the type of `like`.
    fn pattern_value(&mut self, expr: &Expr, like: &str) -> Result<String> {
        let (sign, magnitude) = match bare(expr) {
            Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => ("-", bare(&unary.expr)),
            other => ("", other),
        };
        let number: i128 = match magnitude {
            Expr::Path(path) => {
                let span = near(path.span());
                return Ok(self.holes.hole(quote_spanned!(span=> pattern(const { #path })), span));
            }
            Expr::Lit(syn::ExprLit { lit: Lit::Bool(truth), .. }) => truth.value.into(),
            Expr::Lit(syn::ExprLit { lit: Lit::Byte(byte), .. }) => byte.value().into(),
            Expr::Lit(syn::ExprLit { lit: Lit::Int(int), .. })
                if !int.suffix().starts_with('f') =>
            {
                int.base10_parse().or_else(|_| int.base10_parse::<u128>().map(u128::cast_signed))?
            }
            _ => {
                return refuse(
                    expr,
                    "a pattern can hold only integers and `bool`s: compare with `if`",
                );
            }
        };
        // C++ has no literals of 128 bits, so the number is put together from its halves.
        let (high, low) = ((number >> 64) as u64, number as u64);
        Ok(format!("like(peel({like}), {sign}(u128({high}ull) << 64 | {low}ull))"))
    }
}
