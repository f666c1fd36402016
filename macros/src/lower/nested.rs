//! Parallel loops inside a body, and the scratch views that they share.
//!
//! On the host such a loop is a plain one. On a GPU a *team* of threads runs each iteration of the
//! body together, and shares out the loops inside it. `kernels/body/teams.cuh` says how.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, ExprCall, ExprClosure, ExprPath, Pat, PathArguments, RangeLimits, Result,
    spanned::Spanned, visit::Visit,
};

use super::{FIRST_COUNTER, Lowering, Sink, Value, pattern::loop_variables};
use crate::{
    bounds::Formula,
    captures::variable,
    race,
    tokens::{bare, hidden, near, refuse, support},
};

/// What follows the ranges in a call of a loop.
#[derive(Clone, Copy, PartialEq)]
enum Argument {
    Initial,
    /// Closures of an index, whose result is used or dropped.
    Item,
    Action,
    /// The closure that combines two totals.
    Operation,
}

/// One axis of a loop.
struct Axis {
    /// The number of its variable, in formulas and in the proof against races.
    number: usize,
    formula: Option<Formula>,
    limit: Option<String>,
}

impl Lowering {
    /// `None` unless the call is that of a loop.
    pub(super) fn nested_loop(
        &mut self,
        call: &ExprCall,
        path: &ExprPath,
    ) -> Result<Option<Value>> {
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

        let seen = self.captures.as_ref().map(race::Seen::so_far).expect("this is a body");
        let (mut names, mut is_quick) = (None, true);
        for (&kind, argument) in kinds.iter().zip(call.args.iter().skip(1)) {
            let Value { host, cuda, .. } = if kind == Initial {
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
        // Only the outermost of such loops is shared out.
        let width = if self.level == 1 { "INNER_WIDTH" } else { "1" };
        let steps = if is_quick { "NESTED_BATCH" } else { "1" };
        let site = self.holes.site("the sum does not fit its type", name.span());
        let cuda = format!("{name}<{width}, {steps}{total}>({site}, {})", cudas.join(", "));
        Ok(Some(Value { host, cuda: self.temporary(cuda), formula: None }))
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
            self.names += 1;
            let number = FIRST_COUNTER + self.names;
            let formula = Formula::join("up_to", &first.formula, &last.formula);
            axes.push(Axis { number, formula: formula.map(|f| f.into_variable(number)), limit });
            cudas.push(format!("range<false>({}, {})", first.cuda, last.cuda));
            let (first, last) = (first.host, last.host);
            hosts.push(quote_spanned!(near(range.span())=> (#first)..(#last)));
        }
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
    fn closure(&mut self, closure: &ExprClosure, kind: Argument, axes: &[Axis]) -> Result<Value> {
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
            this.send(&closure.body, &sink)
        })?;
        (self.level, self.targets) = (self.level - 1, targets);
        self.emit("return {}; };");

        let (support, inputs, output) = (support(span), &closure.inputs, &closure.output);
        let host = quote_spanned!(span=> #[inline(always)] |#inputs| #output {
            if false { return #support::exact(#result, #support::any_value()); }
            #code
        });
        Ok(Value { host, cuda: lambda, formula: None })
    }

    /// Lowers `let pattern = value`, if the value is a call such as `scratch::<f64, 2>([n, n])`.
    pub(super) fn scratch(&mut self, pattern: &Pat, value: &Expr) -> Result<Option<TokenStream>> {
        let Expr::Call(call) = bare(value) else { return Ok(None) };
        let Expr::Path(path) = bare(&call.func) else { return Ok(None) };
        let last = path.path.segments.last().expect("a path has a segment");
        if last.ident != "scratch" {
            return Ok(None);
        }
        if matches!(last.arguments, PathArguments::None) {
            return refuse(
                value,
                "give scratch its type and rank, as in `scratch::<f64, 2>([n, m])`",
            );
        }
        let (Pat::Ident(name), true) = (pattern, self.captures.is_some()) else {
            return refuse(
                value,
                "only a `body!` has scratch: write `let mut name = scratch::<..>(..);`",
            );
        };
        if self.level > 1 || self.targets.iter().any(|target| target.is_loop) {
            return refuse(value, "declare scratch before the loop that it is in");
        }
        let mut locals = Locals { lowering: self, found: None };
        locals.visit_expr(value);
        if let Some(local) = locals.found {
            return refuse(
                local,
                "scratch is as large in every iteration: work its extents out before the loop",
            );
        }
        let number =
            self.captures.as_mut().expect("this is a body").add_scratch(value, &name.ident);
        let cuda = self.declare(&name.ident, false, None);
        self.local_mut(&name.ident).expect("it was just declared").scratch = Some(number);
        self.emit(format_args!("const auto {cuda} = open_scratch(c{number}, free_scratch);"));
        let (plan, held, memory) = (hidden("plan"), variable(number), hidden(self.name("memory")));
        self.planning.extend(quote!(#plan.reserve(#held);));
        let name = &name.ident;
        Ok(Some(
            quote!(let mut #memory = #held.open(); let #name = #memory.__lend_views_to_write();),
        ))
    }
}

/// Finds a use of one of the body's own variables.
struct Locals<'a> {
    lowering: &'a Lowering,
    found: Option<Ident>,
}

impl Visit<'_> for Locals<'_> {
    fn visit_expr(&mut self, expr: &Expr) {
        self.found = self.found.take().or(self.lowering.local(expr).map(|(_, name)| name.clone()));
        syn::visit::visit_expr(self, expr);
    }
}

/// The closure, which may stand in a `body!` as it would outside.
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
