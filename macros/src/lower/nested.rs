//! Lowers *inner loops*: the calls of `parallel_for`, `parallel_sum`, `parallel_reduce` and
//! `parallel_scan` inside a body.
//!
//! On the host such a loop is a plain one (`src/body/nested.rs`). On a GPU a *team* of threads runs
//! each iteration of the body together, and shares out the inner loops (`kernels/body/teams.cuh`).
//! In outline, `parallel_for([0..n], |[k]| code)` becomes:
//!
//! ```text
//! auto t2 = box(range<false>(0, n));
//! auto lambda3 = [&](const auto& p4) -> Unit { code };
//! auto t9 = parallel_for<INNER_WIDTH, NESTED_BATCH>(SITE(0), t2, lambda3);
//! ```
//!
//! Each inner loop gets a race proof of its own, as soon as its closures have been lowered.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprCall, ExprClosure, ExprPath, Pat, RangeLimits, Result, spanned::Spanned};

use super::{FIRST_COUNTER, Lowered, Lowering, Sink, pattern::loop_variables};
use crate::{
    bounds::Formula,
    race,
    tokens::{bare, hidden, near, refuse, support},
};

/// What follows the ranges in a call of a loop.
#[derive(Clone, Copy, PartialEq)]
enum Argument {
    /// The value that a total starts from.
    Initial,
    /// A closure of an index, whose result goes into the total.
    Item,
    /// A closure of an index, whose result is dropped.
    Action,
    /// The closure that combines two totals.
    Operation,
}

/// One axis of a loop.
struct Axis {
    /// The number of its variable, in formulas and in the proof against races.
    number: usize,
    formula: Option<Formula>,
    /// What the variable is below, as [`Lowering::limit`] gives it.
    limit: Option<String>,
}

impl Lowering {
    /// Lowers an inner loop, or returns `None` if the call is of any other function.
    pub(super) fn nested_loop(
        &mut self,
        call: &ExprCall,
        path: &ExprPath,
    ) -> Result<Option<Lowered>> {
        use Argument::*;
        let name = &path.path.segments.last().expect("a path has a segment").ident;
        let (kinds, usage): (&[Argument], _) = match &*name.to_string() {
            "parallel_for" | "parallel_sum" => {
                (if name == "parallel_for" { &[Action] } else { &[Item] }, "|[k]| ..")
            }
            "parallel_reduce" => (&[Initial, Item, Operation], "initial, |[k]| .., |p, q| .."),
            "parallel_scan" => (
                &[Initial, Item, Operation, Action],
                "initial, |[k]| .., |p, q| .., |[k], before, after| ..",
            ),
            _ => return Ok(None),
        };
        if self.captures.is_none() {
            return refuse(name, "only a `body!` can hold a parallel loop: here, write `for`");
        }
        let (Some(Expr::Array(ranges)), true) =
            (call.args.first().map(bare), call.args.len() == 1 + kinds.len())
        else {
            return refuse(call, format_args!("write this as `{name}([start..end], {usage})`"));
        };
        let (host_ranges, cuda_ranges, axes) = self.axes(&ranges.elems)?;
        let (mut hosts, mut cudas) = (vec![host_ranges], vec![cuda_ranges]);

        let seen = self.captures.as_ref().map(race::AccessCounts::so_far).expect("this is a body");
        let (mut names, mut is_quick) = (None, true);
        for (&kind, argument) in kinds.iter().zip(call.args.iter().skip(1)) {
            let Lowered { host, cuda, .. } = if kind == Initial {
                self.value(argument)?
            } else {
                let closure = closure_in(argument)?;
                let first = closure.inputs.first().map(without_type);
                names = names.or(first.and_then(loop_variables).filter(|_| kind != Operation));
                self.is_heavy = false;
                let value = self.closure(&closure, kind, &axes)?;
                is_quick &= !self.is_heavy;
                value
            };
            hosts.push(host);
            cudas.push(cuda);
        }
        self.is_heavy = true;
        let mut names = names.into_iter().flatten();
        let variables: Vec<_> =
            axes.iter().map(|axis| (axis.number, names.next().flatten())).collect();
        let checks =
            race::check_nested(self.captures.as_ref().expect("a body"), &seen, &variables)?;

        let span = near(name.span());
        let (support, function) = (support(span), Ident::new(&name.to_string(), name.span()));
        let call = quote_spanned!(name.span()=> #support::nested::#function(#(#hosts),*));
        let (call, result) = self.holes.see(call, span);
        // The import makes sure that the loop's name is in scope, as for any other call.
        let host =
            quote_spanned!(span=> ({ #[allow(unused_imports)] use #path as _; #checks #call }));
        let total = match name == "parallel_sum" {
            true => {
                format!(", {}", self.holes.hole(quote_spanned!(span=> total_of(#result)), span))
            }
            false => String::new(),
        };
        // The team shares out only the outermost inner loops. One thread runs any loop within
        // those.
        let width = if self.level == 1 { "INNER_WIDTH" } else { "1" };
        let steps = if is_quick { "NESTED_BATCH" } else { "1" };
        let site = self.holes.site("the sum does not fit its type", name.span());
        let cuda = format!("{name}<{width}, {steps}{total}>({site}, {})", cudas.join(", "));
        Ok(Some(Lowered { host, cuda: self.temporary(cuda), formula: None }))
    }

    /// The host form of a loop's ranges, their CUDA form, and what is known of each.
    fn axes<'e>(
        &mut self,
        ranges: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<(TokenStream, String, Vec<Axis>)> {
        let (mut hosts, mut cudas, mut axes) = (Vec::new(), Vec::new(), Vec::new());
        for range in ranges {
            let Expr::Range(syn::ExprRange {
                start: Some(start),
                limits: RangeLimits::HalfOpen(_),
                end: Some(end),
                ..
            }) = bare(range)
            else {
                return refuse(range, "write this range out, as `start..end`");
            };
            let (first, last, limit) = (self.value(start)?, self.value(end)?, self.limit(end));
            self.name_count += 1;
            let number = FIRST_COUNTER + self.name_count;
            let formula = Formula::join("up_to", &first.formula, &last.formula);
            axes.push(Axis { number, formula: formula.map(|f| f.into_variable(number)), limit });
            cudas.push(format!("range<false>({}, {})", first.cuda, last.cuda));
            let (first, last) = (first.host, last.host);
            hosts.push(quote_spanned!(near(range.span())=> (#first)..(#last)));
        }
        // The plan chooses the size of a team from the lengths of the loops that it will share out.
        if self.level == 1 {
            let counts = axes.iter().map(|axis| match &axis.formula {
                Some(formula) => formula.then("count", quote!()).code,
                None => quote!(::core::option::Option::None),
            });
            let plan = hidden("plan");
            self.planning.extend(quote!(#plan.nest(&[#(#counts),*]);));
        }
        Ok((quote!([#(#hosts),*]), self.temporary(format!("box({})", cudas.join(", "))), axes))
    }

    /// Turns a closure in the body into a Rust closure for the host and a C++ lambda for the GPU.
    fn closure(&mut self, closure: &ExprClosure, kind: Argument, axes: &[Axis]) -> Result<Lowered> {
        let (span, lambda) = (near(closure.span()), self.name("lambda"));
        let result = self.holes.probe(span);
        let parameters: Vec<String> = closure.inputs.iter().map(|_| self.name("p")).collect();
        let declared: Vec<String> = parameters.iter().map(|p| format!("const auto& {p}")).collect();
        let type_name = self.holes.type_of(&result);
        self.emit(format_args!("auto {lambda} = [&]({}) -> {type_name} {{", declared.join(", ")));

        // No `break` leaves a closure.
        let targets = std::mem::take(&mut self.targets);
        self.level += 1;
        let code = self.scoped(|this| {
            for (pattern, parameter) in closure.inputs.iter().zip(&parameters) {
                this.bind(pattern, parameter, None, true)?;
            }
            if let Some(Pat::Slice(index)) = closure.inputs.first().map(without_type)
                && kind != Argument::Operation
                && index.elems.len() == axes.len()
            {
                index.elems.iter().zip(axes).for_each(|(part, axis)| {
                    this.name_loop_variable(part, axis.number, axis.formula.clone());
                    this.refine(part, |term| term.limit = axis.limit.clone());
                });
            }
            let sink = if kind == Argument::Action { Sink::Nowhere } else { Sink::Return };
            this.lower_into(&closure.body, &sink)
        })?;
        (self.level, self.targets) = (self.level - 1, targets);
        self.emit("return {}; };");

        // The `return` never runs. It ties the probe to the closure's result, which C++ must name.
        let (support, inputs, output) = (support(span), &closure.inputs, &closure.output);
        let host = quote_spanned!(span=> #[inline(always)] |#inputs| #output {
            if false { return #support::exact(#result, #support::any_value()); }
            #code
        });
        Ok(Lowered { host, cuda: lambda, formula: None })
    }
}

/// The closure that an argument holds. It may be wrapped in `body!`, as it would be in an outer
/// loop.
fn closure_in(argument: &Expr) -> Result<ExprClosure> {
    match bare(argument) {
        Expr::Closure(closure) if closure.asyncness.is_none() => Ok(closure.clone()),
        Expr::Macro(call)
            if call.mac.path.segments.last().is_some_and(|name| name.ident == "body") =>
        {
            closure_in(&call.mac.parse_body()?)
        }
        other => {
            refuse(other, "write the closure of a loop inside a body out here, as in `|[k]| ..`")
        }
    }
}

fn without_type(parameter: &Pat) -> &Pat {
    match parameter {
        Pat::Type(typed) => &typed.pat,
        plain => plain,
    }
}
