//! Works out, for the race proof in `race.rs`, which loop variables an index separates. An index
//! *separates* a variable if it is sure to differ whenever that variable does.
//!
//! Loops have *levels*. A body's own loop is level 1, a parallel loop inside it level 2, and so on.
//! An expression's level is that of the innermost loop whose iterations may see different values of
//! it, or 0 if none do. Adding an offset keeps a variable separated if the offset has a lower
//! level, since all iterations of that variable's loop then add the same amount.
//!
//! In a loop over `[i, j]`, with `n` captured and inside `for k in 0..n`:
//!
//! | Expression | Level | Separates |
//! | --- | --- | --- |
//! | `n`, `1` | 0 | nothing |
//! | `i` | 1 | `i` |
//! | `i - 1`, `n - i` | 1 | `i` |
//! | `i + j` | 1 | nothing, since `j` is of the same level: 0 + 1 = 1 + 0 |
//! | `i * n` | 1 | nothing, since `n` may be 0. But it starts a *block* of `n` indices |
//! | `i * n + k` | 1 | `i`, since `k` is below `n` and so stays within the block |

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{BinOp, Expr, Pat, spanned::Spanned};

use super::{Lowering, place::is_spelled_as_constant};
use crate::{
    captures::{Role, variable_near},
    race::{Separator, TypeChecks},
    tokens::{bare, hidden, near, spelling, support},
};

/// The most bytes in a term's text, which bounds the macro's time and memory. A longer expression
/// separates nothing, so a write that depends on it is refused.
const LONGEST_TEXT: usize = 1000;

/// What the race proof knows of an expression made of variables, literals and operators.
#[derive(Clone, Default)]
pub struct Term {
    /// The expression, spelled with the unique C++ names. Equal texts mean equal values.
    text: String,
    level: usize,
    /// These make sure that each variable in it is a plain integer.
    pub checks: TypeChecks,
    pub separators: Vec<Separator>,
    /// For the `k` of `for k in a..n`: the text of `n`, if that has level 0.
    pub limit: Option<String>,
    /// For a name or number of level 0: code for its `Bounds`. Only such a term can be the `step`
    /// of a block, since the loop's plan must check that the product cannot wrap around.
    bounds: Option<TokenStream>,
    /// For `i * step`: the text of `step`, and the separator that `i * step + k` gets if `k` is
    /// below `step`.
    block: Option<(String, Separator)>,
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

    /// Some function of this term, such as a cast. It keeps the level, but separates nothing.
    fn derived(self, text: impl Fn(&str) -> String) -> Term {
        Term { text: text(&self.text), level: self.level, checks: self.checks, ..Term::default() }
    }

    /// Makes this the loop variable with that number, which separates itself.
    pub fn make_loop_variable(&mut self, variable: usize) {
        self.separators = vec![Separator { variable, level: self.level, ..Separator::default() }];
    }
}

fn plain(value: TokenStream, span: Span) -> TokenStream {
    let support = support(near(span));
    quote_spanned!(near(span)=> #support::plain_integer(&#value);)
}

impl Lowering {
    /// What is known of `expr`, or `None` for an expression that the proof does not look into, such
    /// as a call or an element of a view. This emits no code.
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
            // The type must be spelled `usize`. An alias may mean two types in two places, and then
            // equal texts would not mean equal values.
            Expr::Cast(cast) if spelling(&cast.ty) == "usize" => {
                self.term(&cast.expr)?.derived(|text| format!("({text} as usize)"))
            }
            // No iteration can change the extents of a view.
            Expr::MethodCall(call)
                if (call.method == "extent" || call.method == "len")
                    && self.is_free(&call.receiver)
                    && self.is_indexed_view(&call.receiver) =>
            {
                let axis =
                    call.args.first().map_or(Some(Term::default()), |axis| self.term(axis))?;
                let view = self.captured(&call.receiver, Role::View);
                axis.derived(|axis| format!("extent(c{view}, {axis})"))
            }
            // An element of a captured array varies only as its index does.
            Expr::Index(index) if self.captures.is_some() && self.is_free(&index.expr) => {
                let position = self.term(&index.index)?;
                let (name, held) = self.captured_value(&index.expr);
                let mut element = position.derived(|position| format!("{name}[{position}]"));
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

    /// Passes on what is known of a value to the variable that `pattern` has just declared for it,
    /// so that `let row = i + 1; v[[row]] = ..` is accepted.
    pub(super) fn inherit(&mut self, pattern: &Pat, value: Term, bounds: Option<TokenStream>) {
        self.refine(pattern, |term| {
            // The text stays the variable's own, since a `let` can give a value another type.
            if value.level == 0 {
                (term.level, term.checks, term.bounds) = (0, value.checks, bounds);
            }
            (term.separators, term.limit, term.block) =
                (value.separators, value.limit, value.block);
        })
    }
}

fn union(left: &TypeChecks, right: &TypeChecks) -> TypeChecks {
    left.clone().into_iter().chain(right.clone()).collect()
}

/// The term for `left operator right`.
fn joined(left: &Term, operator: BinOp, right: &Term) -> Term {
    let sign = spelling(operator);
    let mut term = Term {
        text: format!("({} {sign} {})", left.text, right.text),
        level: left.level.max(right.level),
        checks: union(&left.checks, &right.checks),
        ..Term::default()
    };
    // Either side may be the one that holds a loop variable.
    for (one, other, is_swapped) in [(left, right, false), (right, left, true)] {
        let shifted = |separator: &Separator, text| Separator {
            text,
            checks: union(&separator.checks, &other.checks),
            ..separator.clone()
        };
        // Adding or subtracting a fixed amount keeps different values different, even where it
        // wraps.
        for separator in one.separators.iter().filter(|separator| other.level < separator.level) {
            match &*sign {
                "-" if is_swapped => term
                    .separators
                    .push(shifted(separator, format!("({} - {})", other.text, separator.text))),
                "+" | "-" => term.separators.push(shifted(
                    separator,
                    format!("({} {sign} {})", separator.text, other.text),
                )),
                // Only a plain variable of the body's own loop can start a block, since the plan
                // knows the ranges of no others.
                "*" if separator.level == 1 && separator.text.is_empty() => {
                    let (plan, variable) = (hidden("plan"), separator.variable);
                    term.block = other.bounds.as_ref().map(|step| {
                        let guard = Some(quote!(#plan.require_blocks(#variable, #step);));
                        let block = shifted(separator, format!("block({})", other.text));
                        (other.text.clone(), Separator { guard, ..block })
                    });
                }
                _ => {}
            }
        }
        if let Some((step, separator)) = &one.block
            && sign == "+"
            && other.limit.as_ref() == Some(step)
        {
            term.separators.push(separator.clone());
        }
    }
    term
}
