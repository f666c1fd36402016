//! What the proof against races knows of an index: which loop variables it tells apart.
//!
//! Loops have *levels*. A body's own loop is level 1, a parallel loop inside it level 2, and so on. A
//! term's level is that of the innermost loop whose iterations may see different values of it. So
//! `i + offset` differs between the iterations of `i`'s loop if `offset` has a lower level than `i`.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{BinOp, Expr, Pat, spanned::Spanned};

use super::{Lowering, place::is_spelled_as_constant};
use crate::{
    captures::{Role, variable_near},
    race::{Checks, Owner},
    tokens::{bare, hidden, near, spelling, support},
};

/// An expression with a longer text is not analysed, which bounds the macro's time and memory.
const LONGEST_TEXT: usize = 1000;

/// An expression made of variables, literals and operators.
#[derive(Clone, Default)]
pub struct Term {
    /// Equal only for expressions with equal values.
    text: String,
    level: usize,
    pub checks: Checks,
    pub owners: Vec<Owner>,
    /// The text of a term of level 0 that this one is always below.
    pub limit: Option<String>,
    /// Code for the `Bounds` of a term of level 0 that is one name or number.
    bounds: Option<TokenStream>,
    /// For `i * step`: the text of `step`, and what `i * step + k` owns if `k` is below `step`.
    block: Option<(String, Owner)>,
}

impl Term {
    /// A variable of which nothing is known, named `text` in C++ and `host` in Rust.
    pub fn variable(text: &str, level: usize, host: TokenStream, span: Span) -> Term {
        Term {
            text: text.into(),
            level,
            checks: [(text.into(), plain(host, span))].into(),
            ..Term::default()
        }
    }

    /// Some function of this term, which tells no loop variable's values apart.
    fn within(self, text: impl Fn(&str) -> String) -> Term {
        Term { text: text(&self.text), level: self.level, checks: self.checks, ..Term::default() }
    }

    /// Makes this the loop variable with that number.
    pub fn own(&mut self, variable: usize) {
        self.owners = vec![Owner { variable, level: self.level, ..Owner::default() }];
    }
}

fn plain(value: TokenStream, span: Span) -> TokenStream {
    let support = support(near(span));
    quote_spanned!(near(span)=> #support::plain_integer(&#value);)
}

impl Lowering {
    pub(super) fn term(&mut self, expr: &Expr) -> Option<Term> {
        if let Some((local, _)) = self.local(expr) {
            return self.is_certain(local).then(|| local.term.clone());
        }
        let support = support(Span::call_site());
        let term = match bare(expr) {
            Expr::Lit(literal) => Term {
                text: spelling(literal),
                bounds: Some(quote!(<usize as #support::Portable>::bounds(&#literal))),
                ..Term::default()
            },
            Expr::Binary(both) => {
                let (left, right) = (self.term(&both.left)?, self.term(&both.right)?);
                joined(&left, both.op, &right)
            }
            // Only `usize`, since an alias may mean two types in two places.
            Expr::Cast(cast) if spelling(&cast.ty) == "usize" => {
                self.term(&cast.expr)?.within(|text| format!("({text} as usize)"))
            }
            Expr::MethodCall(call)
                if (call.method == "extent" || call.method == "len")
                    && self.is_free(&call.receiver)
                    && self.indexes(&call.receiver) =>
            {
                let axis =
                    call.args.first().map_or(Some(Term::default()), |axis| self.term(axis))?;
                let view = self.captured(&call.receiver, Role::View);
                axis.within(|axis| format!("extent(c{view}, {axis})"))
            }
            Expr::Index(index) if self.captures.is_some() && self.is_free(&index.expr) => {
                let position = self.term(&index.index)?;
                let (name, held) = self.captured_value(&index.expr);
                let mut element = position.within(|position| format!("{name}[{position}]"));
                let check = quote_spanned!(held.span()=> #support::plain_integers(&#held););
                element.checks.insert(format!("{name}[]"), check);
                element
            }
            free if self.captures.is_some() && self.is_free(free) && spelling(free) != "None" => {
                let (name, held) = self.captured_value(free);
                Term {
                    bounds: Some(quote!(#support::Portable::bounds(#held))),
                    ..Term::variable(&name, 0, quote!(#held), free.span())
                }
            }
            _ => return None,
        };
        (term.text.len() <= LONGEST_TEXT).then_some(term)
    }

    /// The names of a capture in C++ and in Rust.
    fn captured_value(&mut self, place: &Expr) -> (String, Ident) {
        let role = if is_spelled_as_constant(place) { Role::Constant } else { Role::Value };
        let number = self.captured(place, role);
        (format!("c{number}"), variable_near(number, place.span()))
    }

    /// The text of the end of a range, if no iteration of any loop changes it.
    pub(super) fn limit(&mut self, end: &Expr) -> Option<String> {
        self.term(end).filter(|end| end.level == 0).map(|end| end.text)
    }

    /// Changes the term of the variable that `pattern` has just declared, if it is one fixed name.
    pub(super) fn refine(&mut self, pattern: &Pat, change: impl FnOnce(&mut Term)) {
        if let Pat::Ident(name) = pattern
            && name.mutability.is_none()
            && let Some(local) = self.local_mut(&name.ident)
        {
            change(&mut local.term);
        }
    }

    /// Passes on what is known of a value to the variable that `pattern` has just declared for it.
    pub(super) fn inherit(&mut self, pattern: &Pat, value: Term, bounds: Option<TokenStream>) {
        self.refine(pattern, |term| {
            // The text stays the variable's own, since a `let` can give a value another type.
            if value.level == 0 {
                (term.level, term.checks, term.bounds) = (0, value.checks, bounds);
            }
            (term.owners, term.limit, term.block) = (value.owners, value.limit, value.block);
        })
    }
}

fn union(left: &Checks, right: &Checks) -> Checks {
    left.clone().into_iter().chain(right.clone()).collect()
}

fn joined(left: &Term, operator: BinOp, right: &Term) -> Term {
    let sign = spelling(operator);
    let mut term = Term {
        text: format!("({} {sign} {})", left.text, right.text),
        level: left.level.max(right.level),
        checks: union(&left.checks, &right.checks),
        ..Term::default()
    };
    for (one, other, is_swapped) in [(left, right, false), (right, left, true)] {
        let shifted = |owner: &Owner, text| Owner {
            text,
            checks: union(&owner.checks, &other.checks),
            ..owner.clone()
        };
        // A sum differs whenever one of its terms does, even where it wraps.
        for owner in one.owners.iter().filter(|owner| other.level < owner.level) {
            match &*sign {
                "-" if is_swapped => {
                    term.owners.push(shifted(owner, format!("({} - {})", other.text, owner.text)))
                }
                "+" | "-" => term
                    .owners
                    .push(shifted(owner, format!("({} {sign} {})", owner.text, other.text))),
                "*" if owner.level == 1 && owner.text.is_empty() => {
                    let (plan, variable) = (hidden("plan"), owner.variable);
                    term.block = other.bounds.as_ref().map(|step| {
                        let guard = Some(quote!(#plan.require_blocks(#variable, #step);));
                        let block = shifted(owner, format!("block({})", other.text));
                        (other.text.clone(), Owner { guard, ..block })
                    });
                }
                _ => {}
            }
        }
        if let Some((step, owner)) = &one.block
            && sign == "+"
            && other.limit.as_ref() == Some(step)
        {
            term.owners.push(owner.clone());
        }
    }
    term
}
