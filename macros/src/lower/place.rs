//! Lowers *places*, the expressions that name a location: variables, their fields and elements, and
//! what a reference points to.
//!
//! A place is lowered without being read, so the caller can go on to read, assign or borrow it. For
//! `a[k].x`, this emits the check `auto t3 = within(SITE(0), peel(v1), v2);`, and returns the C++
//! lvalue `peel(peel(v1).at[t3]).f_x`. `peel` stands for Rust's automatic dereferencing.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, ExprIndex, Result, UnOp, spanned::Spanned};

use super::{Lowered, Lowering};
use crate::{
    bounds::Formula,
    captures::{AccessKind, Role, variable_near, without_array_indices},
    tokens::{bare, cuda_field, hidden, is_capitalised, near, refuse, spelling, support},
};

/// What a place is a part of. That decides whether its value can change, and how it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Root {
    /// A variable that later statements may change, or what a reference points to.
    Changing,
    /// A variable with no `mut`. It may still be a `&mut`.
    Fixed,
    /// A capture, which the code can only read.
    Captured,
    /// An element of a view.
    Element,
    /// The result of some other expression.
    Temporary,
}

pub struct Place {
    pub host: TokenStream,
    /// A C++ lvalue. Its indices have been evaluated and checked.
    pub cuda: String,
    pub root: Root,
    pub formula: Option<Formula>,
}

/// What is to be done with a place.
pub enum Purpose<'a> {
    Read,
    /// The place is assigned to. The host form evaluates its indices beforehand, in statements that
    /// are added here, so that nothing reads an element while it is borrowed for writing.
    Assign(&'a mut TokenStream),
    BorrowMutably,
}

impl Lowering {
    pub(super) fn place(&mut self, expr: &Expr, purpose: &mut Purpose) -> Result<Place> {
        let expr = bare(expr);
        if let Some((local, name)) = self.local(expr) {
            if local.scratch.is_some() {
                return refuse(
                    name,
                    format_args!(
                        "a body can only index scratch, with double brackets as in `{name}[[i]]`, \
                         and ask for its extents"
                    ),
                );
            }
            let root = if local.is_mutable { Root::Changing } else { Root::Fixed };
            let (cuda, formula) =
                (local.cuda.clone(), local.formula.clone().filter(|_| self.is_certain(local)));
            return Ok(Place { host: local.host(name), cuda, root, formula });
        }
        if self.is_free(expr) && (self.captures.is_some() || matches!(expr, Expr::Path(_))) {
            return self.free_place(expr, purpose);
        }
        match expr {
            Expr::Field(field) => {
                let (base, member) = (self.place(&field.base, purpose)?, &field.member);
                let (host, cuda) = (&base.host, &base.cuda);
                let cuda = format!("peel({cuda}).{}", cuda_field(member));
                Ok(Place {
                    host: quote!(#host.#member),
                    cuda,
                    root: base.root.part(),
                    formula: None,
                })
            }
            Expr::Index(index) => match bare(&index.index) {
                Expr::Array(parts) => {
                    let kind = match purpose {
                        Purpose::Read => AccessKind::Read,
                        Purpose::Assign(_) => AccessKind::Write,
                        Purpose::BorrowMutably => {
                            return refuse(
                                expr,
                                "an element of a view cannot be borrowed with `&mut`: copy it to a \
                                 variable, change that, and assign it back",
                            );
                        }
                    };
                    self.view_element(index, parts, kind, purpose)
                }
                _ if !matches!(purpose, Purpose::Read)
                    && self.captures.is_some()
                    && self.is_free(without_array_indices(expr)) =>
                {
                    refuse(
                        expr,
                        format_args!(
                            "in a body, a view takes double brackets: write `{}[[{}]]`. If this is \
                             an array, all iterations share it, so none can change it",
                            spelling(&index.expr),
                            spelling(&index.index)
                        ),
                    )
                }
                _ => {
                    let base = self.place(&index.expr, purpose)?;
                    self.array_element(base, index, purpose)
                }
            },
            Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => {
                let Place { host, cuda, root, formula } = self.place(&unary.expr, purpose)?;
                let host = quote_spanned!(near(expr.span())=> (*#host));
                Ok(Place { host, cuda: format!("deref({cuda})"), root: root.part(), formula })
            }
            _ => {
                let Lowered { host, cuda, formula } = self.value(expr)?;
                let host = quote_spanned!(near(expr.span())=> (#host));
                Ok(Place { host, cuda: self.temporary(cuda), root: Root::Temporary, formula })
            }
        }
    }

    /// The value that a place holds at this point. The C++ copies it if a later statement could
    /// change it, as in `x + { x = 2; x }`.
    pub(super) fn read(&mut self, expr: &Expr) -> Result<Lowered> {
        let Place { host, cuda, root, formula } = self.place(expr, &mut Purpose::Read)?;
        let cuda = if root == Root::Changing { self.temporary(cuda) } else { cuda };
        Ok(Lowered { host, cuda, formula })
    }

    /// Lowers the `[i]` of `array[i]`, where `array` has been lowered.
    pub(super) fn array_element(
        &mut self,
        array: Place,
        index: &ExprIndex,
        purpose: &mut Purpose,
    ) -> Result<Place> {
        let (position, span) = (self.value(&index.index)?, index.bracket_token.span.join());
        if let Some(formula) = &position.formula {
            self.note_array_index(formula);
        }
        let (host, support) = (position.host, support(near(span)));
        let mut position_host = quote_spanned!(near(span)=> #support::array_index(#host));
        if could_be_view(&index.expr) {
            position_host = refusing_views(position_host, &array.host, near(index.span()));
        }
        let position_host = self.evaluated(position_host, purpose);
        let site = self.holes.index_site(&spelling(&index.expr), span);
        let Place { host, cuda, root, formula } = array;
        let checked =
            self.temporary(format_args!("within({site}, peel({cuda}), {})", position.cuda));
        Ok(Place {
            host: quote_spanned!(span=> #host[#position_host]),
            cuda: format!("peel({cuda}).at[{checked}]"),
            root: root.part(),
            formula: formula.as_ref().map(Formula::element),
        })
    }

    /// Returns `index` itself, or for an assignment a variable that is set to it beforehand.
    pub(super) fn evaluated(&mut self, index: TokenStream, purpose: &mut Purpose) -> TokenStream {
        let Purpose::Assign(before) = purpose else { return index };
        let name = hidden(self.name("index"));
        before.extend(quote!(let #name = #index;));
        name.into_token_stream()
    }

    /// Lowers a name from outside. In a body it becomes a capture, and in a function it is a
    /// constant.
    fn free_place(&mut self, expr: &Expr, purpose: &Purpose) -> Result<Place> {
        if !matches!(purpose, Purpose::Read) {
            return refuse(
                expr,
                "all iterations share this variable, so none can change it: return a value from \
                 `parallel_sum` or `parallel_reduce`, or write to a view",
            );
        }
        let span = near(expr.span());
        if matches!(expr, Expr::Path(path) if path.path.is_ident("None")) {
            let (host, probe) = self.holes.see(quote!(::core::option::Option::None), span);
            let none = format!("{}{{}}", self.holes.type_of(&probe));
            return Ok(Place {
                host,
                cuda: self.temporary(none),
                root: Root::Temporary,
                formula: None,
            });
        }
        let Some(captures) = &mut self.captures else {
            let cuda = self.holes.hole(quote_spanned!(span=> constant(&#expr)), span);
            let formula = Some(Formula::exactly(quote!(#expr), true));
            return Ok(Place { host: quote!(#expr), cuda, root: Root::Captured, formula });
        };
        let is_constant = is_spelled_as_constant(expr);
        let number = captures.number(expr, if is_constant { Role::Constant } else { Role::Value });
        let held = variable_near(number, span);
        let (host, formula) = match is_constant {
            true => (quote_spanned!(span=> #held.get()), quote!(*#held)),
            false => (quote_spanned!(span=> (**#held)), quote!(*#held)),
        };
        let formula = Some(Formula::exactly(formula, is_constant));
        Ok(Place { host, cuda: format!("c{number}"), root: Root::Captured, formula })
    }
}

impl Root {
    /// The root of a field or an element. It may change even if its variable has no `mut`, since
    /// that variable may be a `&mut`.
    fn part(self) -> Root {
        match self {
            Root::Fixed | Root::Temporary => Root::Changing,
            other => other,
        }
    }
}

/// Whether `expr` is a name with any fields, `*`s and array indices. Anything else is hardly ever a
/// view, and may be too long for [`refusing_views`] to write out twice.
fn could_be_view(expr: &Expr) -> bool {
    match without_array_indices(expr) {
        Expr::Path(_) => true,
        Expr::Field(field) => could_be_view(&field.base),
        Expr::Unary(unary) => could_be_view(&unary.expr),
        _ => false,
    }
}

/// Wraps the host form of the `i` in `indexed[i]`, so that the compiler says to write `v[[i]]` if
/// `indexed` is a view. It would refuse a view anyway, but with a message about `Index`.
///
/// The second mention of `indexed` stands in unreachable code. The compiler checks types there but
/// not borrows, so it cannot clash with the borrow in `&mut indexed[i]`.
fn refusing_views(position: TokenStream, indexed: &TokenStream, span: Span) -> TokenStream {
    let support = support(span);
    quote_spanned!(span=> {
        #[allow(unreachable_code)]
        let indexed = if true {
            #support::Probe::new()
        } else {
            #support::stop(&());
            #support::Probe::of(&#indexed)
        };
        #support::only_for_arrays(indexed, #position).accepted()
    })
}

/// Whether `expr` is a capitalised name, or a path such as `f64::MAX`. A wrong guess only costs
/// speed: `Constant` in `src/body/capture.rs` finds out whether it really is one.
pub fn is_spelled_as_constant(expr: &Expr) -> bool {
    let Expr::Path(path) = bare(expr) else { return false };
    path.path.get_ident().is_none_or(is_capitalised)
}
