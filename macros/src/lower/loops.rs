//! Lowers `loop`, `while` and `for`.
//!
//! On a GPU, a thread that has failed a check goes on with made-up values
//! (`kernels/body/fault.cuh`), which could keep a loop going for ever. So every loop that is not
//! unrolled asks `thread.goes_on()`.
//!
//! A `for` loop counts through a *sequence* of `kernels/body/sequences.cuh`. In outline,
//! `for k in 0..n { code }` becomes:
//!
//! ```text
//! auto t1 = range<false>(0, n);
//! auto jump2_step = 0 * t1.count;                // zero, in the type of the count
//! $0$_IN_BATCHES(t1, jump2_step) { .. }          // a second copy, only if the code is not heavy
//! $0$(t1, jump2_step) { auto&& k = t1.at(jump2_step); code; jump2_next:; }
//! jump2_end:;
//! ```
//!
//! The hole becomes `FOR_UNROLLED` or `FOR_ROLLED`. It is a hole since the count may be a `const`,
//! whose value the macro cannot see.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Expr, ExprForLoop, ExprLoop, ExprWhile, Pat, RangeLimits, Result, spanned::Spanned};

use super::{FIRST_COUNTER, Lowered, Lowering, Sink};
use crate::{
    bounds::Formula,
    tokens::{bare, near, refuse, support},
};

const SEQUENCES: &str = "a `for` loop in portable code goes over `a..b`, `a..=b` or an array, with any \
    of `rev()`, `step_by(n)`, `enumerate()`, `zip(other)`, `iter()` and `copied()`";

/// What a `for` loop goes over.
struct Sequence {
    host: TokenStream,
    /// One of the structs of `sequences.cuh`.
    cuda: String,
    /// The bounds of each item.
    item: Option<Formula>,
    /// Code for an `Option<u64>`: the most iterations, if that is known when the kernel is
    /// compiled.
    trips: Option<TokenStream>,
    is_array: bool,
    /// For the race proof: what each item is below, as [`Lowering::limit`] gives it.
    limit: Option<String>,
}

impl Lowering {
    pub(super) fn endless_loop(&mut self, repeat: &ExprLoop, sink: &Sink) -> Result<TokenStream> {
        let (label, span) = (&repeat.label, near(repeat.span()));
        self.is_heavy = true;
        self.breakable(label, true, sink, |this, name| {
            this.emit("while (thread.goes_on()) {");
            let body = this.block(&repeat.body, &Sink::Nowhere)?;
            this.emit(format_args!("{name}_next:; }} return {{}};"));
            Ok(quote_spanned!(span=> #label loop #body))
        })
    }

    pub(super) fn while_loop(&mut self, repeat: &ExprWhile) -> Result<TokenStream> {
        let (label, span) = (&repeat.label, near(repeat.span()));
        self.is_heavy = true;
        self.breakable(label, true, &Sink::Nowhere, |this, name| {
            this.emit("while (thread.goes_on()) { {");
            let (condition, braces) = this.condition(&repeat.cond)?;
            let body = this.block(&repeat.body, &Sink::Nowhere)?;
            this.emit(format_args!("goto {name}_next; {} goto {name}_end;", "}".repeat(braces)));
            this.emit(format_args!("}} {name}_next:; }}"));
            Ok(quote_spanned!(span=> #label while #condition #body))
        })
    }

    pub(super) fn for_loop(&mut self, repeat: &ExprForLoop) -> Result<TokenStream> {
        let (label, pattern, span) = (&repeat.label, &repeat.pat, near(repeat.span()));
        let Sequence { host, cuda, item, trips, is_array, limit } = self.sequence(&repeat.expr)?;
        let (sequence, counter) = (self.temporary(cuda), FIRST_COUNTER + self.name_count);
        self.breakable(label, true, &Sink::Nowhere, |this, name| {
            // The head of the loop depends on what its code holds. So the code is lowered first,
            // cut off the end of the C++ again, and put back after the head.
            let head = this.cuda.len();
            let item_name = this.temporary(format_args!("{sequence}.at({name}_step)"));
            this.bind(pattern, &item_name, item.map(|item| item.into_variable(counter)), true)?;
            this.refine(pattern, |term| term.limit = limit);
            let outer_unrollings = std::mem::take(&mut this.inner_unrollings);
            let variable =
                this.locals.last().filter(|_| matches!(**pattern, Pat::Ident(_)) && !is_array);
            let inner_counter = variable.map(|local| (local.cuda.clone(), name.into()));
            let outer_counter = std::mem::replace(&mut this.counter, inner_counter);
            // This finds out whether the code alone is heavy. With the loop around it, it always
            // is.
            this.is_heavy = false;
            let body = this.block(&repeat.body, &Sink::Nowhere)?;
            this.counter = outer_counter;
            let is_quick = !std::mem::replace(&mut this.is_heavy, true);
            let code = format!("{{ {{\n{}  }} {name}_next:; }}", this.cuda.split_off(head));

            // An array stays in registers only if every index into it is a constant, which takes
            // unrolling the loop.
            let inner = std::mem::replace(&mut this.inner_unrollings, outer_unrollings);
            let wants_unrolling = is_quick || is_array || this.array_indices.contains(&counter);
            let support = support(span);
            let trips = trips.unwrap_or_else(|| quote!(::core::option::Option::None));
            let copies = quote!(#support::unrolled(#trips, #wants_unrolling, &[#(#inner),*]));
            let kind = this.holes.hole(quote!(loop_kind(#copies)), span);
            this.inner_unrollings.push(copies);
            // Quick code runs in batches, so that several loads are in flight. Heavy code
            // prefetches instead: see `look_ahead` in `views.rs`.
            this.emit(format_args!("auto {name}_step = 0 * {sequence}.count;"));
            this.emit(format_args!(
                "constexpr bool {name}_looks_ahead = {} && {kind}_IS_ROLLED;",
                !is_quick
            ));
            if is_quick {
                // A second copy of the code needs labels of its own.
                let again = code
                    .replace(" chosen", " rechosen")
                    .replace(&format!(" {name}_next"), &format!(" {name}_again"));
                this.emit(format_args!("{kind}_IN_BATCHES({sequence}, {name}_step) {again}"));
            }
            this.emit(format_args!("{kind}({sequence}, {name}_step) {code}"));
            Ok(quote_spanned!(span=> #label for #pattern in #host #body))
        })
    }

    pub(super) fn note_array_index(&mut self, index: &Formula) {
        self.array_indices.extend(&index.variables);
    }

    /// Lowers what follows `in`: a range or an array, with any adaptors such as `.rev()`.
    fn sequence(&mut self, expr: &Expr) -> Result<Sequence> {
        let span = near(expr.span());
        match bare(expr) {
            Expr::Range(syn::ExprRange { start: Some(start), limits, end: Some(end), .. }) => {
                let is_closed = matches!(limits, RangeLimits::Closed(_));
                let (start, end, limit) = (self.value(start)?, self.value(end)?, self.limit(end));
                let item = Formula::join(
                    if is_closed { "through" } else { "up_to" },
                    &start.formula,
                    &end.formula,
                );
                let trips = item
                    .as_ref()
                    .filter(|item| item.is_constant)
                    .map(|item| item.then("count", quote!()).code);
                let cuda = format!("range<{is_closed}>({}, {})", start.cuda, end.cuda);
                let (start, end) = (start.host, end.host);
                Ok(Sequence {
                    host: quote_spanned!(span=> ((#start) #limits (#end))),
                    cuda,
                    item,
                    trips,
                    is_array: false,
                    limit: limit.filter(|_| !is_closed),
                })
            }
            Expr::Range(open) => refuse(open, "give this range both ends, or write `loop`"),
            Expr::MethodCall(call) => {
                let (name, method) = (call.method.to_string(), &call.method);
                let mut inner = match (&*name, call.args.len()) {
                    ("iter", 0) => return self.array(&call.receiver, true),
                    ("into_iter", 0) => return self.sequence(&call.receiver),
                    ("rev" | "enumerate" | "copied", 0) | ("step_by" | "zip", 1) => {
                        self.sequence(&call.receiver)?
                    }
                    (
                        "map" | "filter" | "iter_mut" | "skip" | "take" | "chain" | "cloned"
                        | "windows" | "chunks",
                        _,
                    ) => {
                        return refuse(method, SEQUENCES);
                    }
                    _ => return self.array(expr, false),
                };
                let (mut arguments, mut cuda) = (inner.host, inner.cuda);
                if name == "step_by" {
                    let (step, site) = (
                        self.value(&call.args[0])?,
                        self.holes.site("`step_by` was given 0", method.span()),
                    );
                    arguments.extend([quote!(,), step.host]);
                    cuda = self.temporary(format_args!("step_by({site}, {cuda}, {})", step.cuda));
                } else if name == "zip" {
                    let other = self.sequence(&call.args[0])?;
                    arguments.extend([quote!(,), other.host]);
                    cuda = format!("zip({cuda}, {})", other.cuda);
                } else if name != "copied" {
                    cuda = format!("{name}({cuda})");
                }
                if name == "zip" || name == "enumerate" {
                    (inner.item, inner.limit) = (None, None);
                }
                // Spelled out, so that no trait of the user's can stand in for `Iterator`.
                let host =
                    quote_spanned!(method.span()=> ::core::iter::Iterator::#method(#arguments));
                Ok(Sequence { host, cuda, ..inner })
            }
            _ => self.array(expr, false),
        }
    }

    /// Lowers an array as a sequence. With `is_borrowed`, as after `.iter()`, the items are
    /// references.
    fn array(&mut self, expr: &Expr, is_borrowed: bool) -> Result<Sequence> {
        if matches!(bare(expr), Expr::Reference(borrow) if borrow.mutability.is_some()) {
            return refuse(
                expr,
                "to change an array, count through it: `for k in 0..n { a[k] = .. }`",
            );
        }
        let (Lowered { host, cuda, formula }, span) = (self.value(expr)?, near(expr.span()));
        let (how, host) = match is_borrowed {
            true => ("each_borrowed", quote_spanned!(span=> &(#host))),
            false => ("each", host),
        };
        let (host, probe) = self.holes.through(how, host, span);
        let (item, trips) = (formula.as_ref().map(Formula::element), Some(quote!(#probe.length())));
        Ok(Sequence {
            host,
            cuda: format!("each(peel({cuda}))"),
            item,
            trips,
            is_array: true,
            limit: None,
        })
    }
}
