//! The record of what a body takes from the code around it.
//!
//! A *capture* is a variable from outside with any fields after it, such as `self.grid.dx`. Each is
//! evaluated once, before the loop, and on a GPU it becomes part of the kernel's argument. The
//! lowering adds captures as it meets them, and `race.rs` and `body.rs` read the record afterwards.
//!
//! In `y[[i]] = alpha * x[[i - 1]]`, the right side is lowered first, which gives:
//!
//! | Number | Place | Role | Accesses | In Rust | In C++ |
//! | --- | --- | --- | --- | --- | --- |
//! | 0 | `alpha` | `Value` | | `__capture0` | `c0` |
//! | 1 | `x` | `View` | `Read` at `[i - 1]` | `__capture1` | `c1` |
//! | 2 | `y` | `View` | `Write` at `[i]` | `__capture2` | `c2` |
//!
//! The macro sees no types, so it goes by syntax: a view is whatever is indexed with double
//! brackets or gets an `atomic_` call. That is why even a view of rank 1 needs `v[[i]]`: `v[i]`
//! looks just like an index into an array. A view that is only passed to a function is captured as
//! a `Value`.

use std::collections::HashSet;

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::{Expr, spanned::Spanned, visit::Visit};

use crate::{
    bounds::Formula,
    race::Separator,
    tokens::{bare, hidden, identity, near, spelling, support},
};

/// How the body uses a capture, which decides how it is evaluated and held.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It is used as a whole. The body copies it if it is `Copy`, and otherwise borrows it.
    Value,
    /// It is spelled like a constant. If it is one, its value goes into the CUDA text.
    Constant,
    /// A view that the body indexes, or an array of such views.
    View,
    /// The call that gives a scratch view its type and extents.
    Scratch,
}

/// What an access does to an element. Each kind asks more of the view than those before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum AccessKind {
    Read,
    /// An `atomic_add` whose result is dropped, so it can go to a private copy of the view.
    Add,
    /// An `atomic_add` whose result the body returns. It counts as `Add` in a loop that drops that.
    ReturnedAdd,
    /// Any other atomic operation.
    Atomic,
    Write,
}

/// One place where the body reaches an element of a captured view.
pub struct Access {
    pub kind: AccessKind,
    /// The user's words, for error messages.
    pub code: TokenStream,
    pub axes: Vec<IndexPart>,
}

/// What the two proofs know of an index along one axis: of `i - 1` or of `j` in `v[[i - 1, j]]`.
pub struct IndexPart {
    /// For the race proof: the loop variables whose values this part keeps apart.
    pub separators: Vec<Separator>,
    /// For the bounds proof.
    pub formula: Option<Formula>,
    /// The loop tries to prove it in range before it starts, and then leaves out its check.
    pub is_hoisted: bool,
}

pub struct Capture {
    /// The user's expression, such as `self.grid.dx`.
    pub place: Expr,
    /// What messages call it.
    pub name: String,
    pub role: Role,
    pub accesses: Vec<Access>,
    /// Equal for two captures of the same place. See [`identity`].
    identity: String,
}

impl Capture {
    /// The most that the body does to the view.
    pub fn strongest_access(&self) -> AccessKind {
        self.accesses.iter().map(|access| access.kind).max().unwrap_or(AccessKind::Read)
    }

    /// The expression that takes it from the surrounding code.
    pub fn evaluate(&self) -> TokenStream {
        let (place, span) = (&self.place, near(self.place.span()));
        let support = support(span);
        match (self.role, self.strongest_access()) {
            (Role::Value, _) => quote_spanned!(span=> (&#support::capture(&#place)).__hold()),
            (Role::Constant, _) => quote_spanned!(span=> #support::constant(move || #place)),
            (Role::View, AccessKind::Read) => quote_spanned!(span=> #place.__lend_views_to_read()),
            (Role::View, AccessKind::Write) => {
                quote_spanned!(span=> #place.__lend_views_to_write())
            }
            (Role::View, _) => quote_spanned!(span=> #place.__lend_views_for_atomics()),
            (Role::Scratch, _) => quote_spanned!(span=> #support::as_scratch(#place)),
        }
    }
}

#[derive(Default)]
pub struct Captures {
    /// A capture's *number* is its position here.
    pub all: Vec<Capture>,
    /// The places that are indexed as views somewhere in the body.
    view_places: HashSet<String>,
}

impl Captures {
    /// Starts with no captures, but looks ahead for the places that `body` indexes as views. The
    /// lowering needs those when it meets `v.extent(0)` before the first `v[[i]]`.
    pub fn of(body: &Expr) -> Captures {
        let mut captures = Captures::default();
        captures.visit_expr(body);
        captures
    }

    pub fn is_view(&self, place: &Expr) -> bool {
        self.view_places.contains(&identity(place))
    }

    /// The capture's number, after adding it if it is new. One place is captured once for each
    /// role.
    pub fn number(&mut self, place: &Expr, role: Role) -> usize {
        let identity = identity(place);
        let known = self.all.iter().position(|old| old.role == role && old.identity == identity);
        known.unwrap_or_else(|| self.add(place, spelling(place), role))
    }

    /// Each scratch view is a capture of its own, however it is spelled.
    pub fn add_scratch(&mut self, call: &Expr, name: &Ident) -> usize {
        self.add(call, name.to_string(), Role::Scratch)
    }

    fn add(&mut self, place: &Expr, name: String, role: Role) -> usize {
        let (place, identity) = (place.clone(), identity(place));
        self.all.push(Capture { place, name, role, accesses: Vec::new(), identity });
        self.all.len() - 1
    }

    /// The numbers of the views that the body only adds to, so that it can add to private copies.
    pub fn only_added_to(&self) -> impl Iterator<Item = usize> {
        let is_added_to = |view: &Capture| {
            view.role == Role::View
                && matches!(view.strongest_access(), AccessKind::Add | AccessKind::ReturnedAdd)
                && self.used_whole(view).is_none()
        };
        let views = self.all.iter().enumerate();
        views.filter(move |(_, view)| is_added_to(view)).map(|(number, _)| number)
    }

    /// Finds a second capture of this view that is not for indexing, as in `f(&v)`. The proofs
    /// cannot see which elements such a use reaches.
    pub fn used_whole(&self, view: &Capture) -> Option<&Expr> {
        let is_twin =
            |other: &&Capture| other.role != Role::View && other.identity == view.identity;
        self.all.iter().find(is_twin).map(|other| &other.place)
    }

    /// All captures as one tuple, which serves as a pattern too. It is a balanced tree of pairs,
    /// such as `(capture0, (capture1, capture2))`, so that hundreds of captures do not reach the
    /// compiler's recursion limit.
    pub fn tuple(&self) -> TokenStream {
        fn tree(numbers: std::ops::Range<usize>) -> TokenStream {
            let middle = numbers.start + numbers.len() / 2;
            match numbers.len() {
                0 => quote!(()),
                1 => variable(numbers.start).into_token_stream(),
                _ => {
                    let (left, right) = (tree(numbers.start..middle), tree(middle..numbers.end));
                    quote!((#left, #right))
                }
            }
        }
        tree(0..self.all.len())
    }

    /// The C++ for one capture within [`tuple`](Self::tuple): `captures.f_1.f_0` for the second of
    /// three.
    pub fn cuda_path(&self, number: usize) -> String {
        let (mut numbers, mut path) = (0..self.all.len(), String::from("captures"));
        while numbers.len() > 1 {
            let middle = numbers.start + numbers.len() / 2;
            path += if number < middle { ".f_0" } else { ".f_1" };
            numbers = if number < middle { numbers.start..middle } else { middle..numbers.end };
        }
        path
    }

    fn note_view(&mut self, view: &Expr) {
        self.view_places.insert(identity(without_array_indices(view)));
    }
}

impl Visit<'_> for Captures {
    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Index(index) if matches!(bare(&index.index), Expr::Array(_)) => {
                self.note_view(&index.expr)
            }
            Expr::MethodCall(call) if call.method.to_string().starts_with("atomic_") => {
                self.note_view(&call.receiver)
            }
            _ => {}
        }
        syn::visit::visit_expr(self, expr);
    }
}

/// The variable that holds a capture in the expansion.
pub fn variable(number: usize) -> Ident {
    hidden(format_args!("capture{number}"))
}

/// [`variable`], placed so that errors point at `span`.
pub fn variable_near(number: usize, span: Span) -> Ident {
    let mut variable = variable(number);
    variable.set_span(near(span));
    variable
}

/// Strips indices in single brackets: `f[q]` gives `f`, and `v[[i]]` stays as it is.
pub fn without_array_indices(expr: &Expr) -> &Expr {
    match bare(expr) {
        Expr::Index(index) if !matches!(bare(&index.index), Expr::Array(_)) => {
            without_array_indices(&index.expr)
        }
        other => other,
    }
}
