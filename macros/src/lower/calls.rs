//! Lowers calls of functions and methods.
//!
//! The macro cannot tell what a name calls, so the callee in C++ is a hole. Its filler asks for an
//! `impl` of `Method` (stridekit's `src/body/methods.rs`) for the call's *owner*, name and types.
//! With no such `impl`, a GPU cannot make the call, and the user gets a compile error.
//!
//! | Call | Owner | Name |
//! | --- | --- | --- |
//! | `x.sqrt()` | The type of `x` | `sqrt` |
//! | `Vec3::new(..)` | `Vec3` | `new` |
//! | `slope(..)` | The struct `slope` that `#[portable]` declares beside the function | `()` |

use proc_macro2::{Ident, Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{Expr, ExprCall, ExprMethodCall, ExprPath, PathArguments, Result, spanned::Spanned};

use super::{
    Lowered, Lowering,
    place::{Place, Purpose, Root},
};
use crate::{
    bounds::Formula,
    captures::variable,
    tokens::{NUMBER_TYPES, bare, is_capitalised, key, near, refuse, support},
};

/// Calls that take about as long as an operator. Any other call makes the code *heavy*. That steers
/// only how a loop is threaded and unrolled, so a wrong entry costs only speed.
const QUICK: [&str; 22] = [
    "abs",
    "cast",
    "ceil",
    "clamp",
    "conj",
    "copysign",
    "extent",
    "floor",
    "from",
    "is_nan",
    "len",
    "max",
    "min",
    "mul_add",
    "new",
    "norm_sqr",
    "powi",
    "recip",
    "sqrt",
    "unwrap",
    "wrapping_add",
    "wrapping_mul",
];

/// The arguments of a call, lowered.
struct Arguments {
    /// The host form of each, inside its probe.
    hosts: Vec<TokenStream>,
    /// The C++ for all, each with a comma before it.
    cuda: String,
    /// One probe for the list of their types.
    types: TokenStream,
    /// The bounds of the first, for calls such as `i.min(n)`.
    first_formula: Option<Formula>,
}

impl Lowering {
    pub(super) fn call(&mut self, call: &ExprCall) -> Result<Lowered> {
        let (Expr::Path(path), None) = (bare(&call.func), self.local(&call.func)) else {
            return refuse(
                &call.func,
                "portable code can call only a `#[portable]` function, by name",
            );
        };
        if let Some(nested) = self.nested_loop(call, path)? {
            return Ok(nested);
        }
        let last = &path.path.segments.last().expect("a path has a segment").ident;
        let span = near(last.span());
        let Arguments { hosts, cuda, types, .. } = self.arguments(&call.args, span)?;
        if path.path.is_ident("Some") {
            let host = quote_spanned!(span=> ::core::option::Option::Some(#(#hosts),*));
            let cuda = self.temporary(format_args!("some({})", cuda.trim_start_matches(", ")));
            return Ok(Lowered { host, cuda, formula: None });
        }
        let (mut function, mut checks) = (quote!(#path), TokenStream::new());
        let (owner, name) = match associated_type(path) {
            Some(owner) => (quote_spanned!(span=> #owner::__probe()), last.to_string()),
            None if last == "Self" => (quote_spanned!(span=> Self::__probe()), "()".into()),
            None => {
                let item;
                (function, item) = self.holes.through("exact", path, span);
                checks = quote_spanned!(span=> .naming(#item));
                (describing_struct(path, span), "()".into())
            }
        };
        // A capitalised name is the constructor of a tuple struct.
        self.is_heavy |= !QUICK.contains(&&*name) && !is_capitalised(last);
        let (host, result) =
            self.holes.see(quote_spanned!(last.span()=> #function(#(#hosts),*)), span);
        let key = key(&name, span);
        let filler =
            quote_spanned!(span=> function::<#key, _, _, _>(#owner, #types, #result) #checks);
        let (callee, site) = (self.holes.hole(filler, span), self.call_site(last));
        Ok(Lowered {
            host,
            cuda: self.temporary(format_args!("{callee}({site}{cuda})")),
            formula: None,
        })
    }

    pub(super) fn method_call(&mut self, call: &ExprMethodCall) -> Result<Lowered> {
        if let Some(atomic) = self.atomic(call, None)? {
            return Ok(atomic);
        }
        let (method, turbofish, name) = (&call.method, &call.turbofish, call.method.to_string());
        let span = near(method.span());
        let is_query =
            matches!(&*name, "extent" | "extents" | "len") && self.is_indexed_view(&call.receiver);
        let view = match is_query {
            true => self.captured_view(&call.receiver, &mut Purpose::Read)?,
            false => None,
        };
        let (receiver, view) = match view {
            Some((place, number)) => (place, Some(number)),
            None => (self.place(&call.receiver, &mut Purpose::Read)?, None),
        };
        // In `x.f({ x = 2; 3 })`, a method that takes `self` gets the old `x`, and one that takes
        // `&mut self` gets the variable. Only the callee's filler knows which it is. So the C++
        // keeps an early copy, and a hole chooses between the two below.
        let Place { host, cuda, root, formula } = receiver;
        let early = (root == Root::Changing && !call.args.is_empty())
            .then(|| self.temporary(format_args!("peel({cuda})")));
        let arguments = self.arguments(&call.args, span)?;

        let borrowed = quote_spanned!(span=> &#host);
        let (how, seen) =
            if root == Root::Temporary { ("see", &host) } else { ("see_ref", &borrowed) };
        let (seen, probe) = self.holes.through(how, seen, span);
        let hosts = &arguments.hosts;
        let invoke = quote_spanned!(method.span()=> .#method #turbofish(#(#hosts),*));
        let host = match root {
            Root::Temporary => quote!(#seen #invoke),
            // The compiler refuses a `&mut self` method here, which would change only a copy.
            Root::Captured | Root::Element => quote_spanned!(span=> (*#seen) #invoke),
            // The method may need `&mut self`, so it is called on the place itself, and the probe
            // stands in a branch that never runs.
            Root::Fixed | Root::Changing => {
                quote_spanned!(span=> { if false { #seen; } #host #invoke })
            }
        };
        let (host, result) = self.holes.see(host, span);

        self.is_heavy |= !QUICK.contains(&&*name);
        let (key, types) = (key(&name, span), &arguments.types);
        let callee = self
            .holes
            .hole(quote_spanned!(span=> method::<#key, _, _, _>(#probe, #types, #result)), span);
        let receiver = match early {
            Some(early) => {
                let mutates = self.holes.hole(quote!(last_call_mutates()), span);
                format!("{mutates} ? peel({cuda}) : {early}")
            }
            None => format!("peel({cuda})"),
        };
        let site = self.call_site(method);
        let cuda = self.temporary(format_args!("{callee}({site}, {receiver}{})", arguments.cuda));
        let formula = match view {
            Some(view) if name == "extent" => arguments.first_formula.map(|axis| {
                let view = variable(view);
                let mut extent = axis.then("extent_of", quote!(#view));
                (extent.is_constant, extent.is_primitive) = (false, true);
                extent
            }),
            _ => method_formula(&name, formula, arguments.first_formula),
        };
        Ok(Lowered { host, cuda, formula })
    }

    fn arguments<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e Expr>,
        span: Span,
    ) -> Result<Arguments> {
        let (mut hosts, mut cuda, mut probes, mut formulas) =
            (vec![], String::new(), vec![], vec![]);
        for expr in exprs {
            let value = self.value(expr)?;
            let (host, probe) = self.holes.see(value.host, expr.span());
            hosts.push(host);
            cuda += &format!(", {}", value.cuda);
            probes.push(probe);
            formulas.push(value.formula);
        }
        let support = support(span);
        let types = probes.iter().rfold(
            quote_spanned!(span=> #support::Probe::<()>::new()),
            |rest, probe| quote_spanned!(span=> #probe.before(#rest)),
        );
        Ok(Arguments { hosts, cuda, types, first_formula: formulas.into_iter().next().flatten() })
    }

    /// A site for the standard methods that can fail, such as `unwrap` and `clamp`.
    fn call_site(&mut self, name: &Ident) -> String {
        let problem = match &*name.to_string() {
            "unwrap" => "called `unwrap` on a `None` value".into(),
            name => format!("`{name}` was given a value for which it panics"),
        };
        self.holes.site(&problem, name.span())
    }
}

/// The bounds of a call such as `i.min(n)`, for the few methods that `Bounds` has a rule for.
fn method_formula(
    name: &str,
    receiver: Option<Formula>,
    argument: Option<Formula>,
) -> Option<Formula> {
    let method = match name {
        "min" => "least",
        "max" => "greatest",
        "wrapping_add" => "plus",
        "wrapping_add_signed" => "plus_signed",
        "wrapping_sub" => "minus",
        "saturating_sub" => "saturating_minus",
        _ => return None,
    };
    // On any other type, the name might be that of a user's method.
    let mut formula = Formula::join(method, &receiver.filter(|f| f.is_primitive), &argument)?;
    formula.is_primitive = true;
    Some(formula)
}

/// The `Vec3` of `Vec3::new`, or `None` for a free function. A module's name is told from a type's
/// by its spelling, and a wrong guess fails to compile.
fn associated_type(path: &ExprPath) -> Option<TokenStream> {
    if let Some(syn::QSelf { ty, position: 0, .. }) = &path.qself {
        return Some(quote!(<#ty>));
    }
    let segments = path.path.segments.iter().take(path.path.segments.len() - 1);
    let owner = &segments.clone().next_back()?.ident;
    let colon = path.path.leading_colon;
    (is_capitalised(owner) || NUMBER_TYPES.iter().any(|name| owner == name))
        .then(|| quote!(#colon #(#segments)::*))
}

/// Code for a probe of the struct that `#[portable]` declares beside a function, under the same
/// name.
///
/// If the function is not portable, there is no such struct, and naming it would give a puzzling
/// "cannot find type". So the name is imported as `OrdinaryFunction`. For a portable function that
/// brings in the struct. For any other it brings in only the function, so the type is the empty
/// struct one block further out, and the error is that a GPU cannot make this call.
fn describing_struct(path: &ExprPath, span: Span) -> TokenStream {
    let mut plain = path.path.clone();
    let last = plain.segments.last_mut().expect("a path has a segment");
    let generics = std::mem::replace(&mut last.arguments, PathArguments::None);
    quote_spanned!(span=> {
        #[allow(dead_code)]
        struct OrdinaryFunction {}
        {
            use #plain as OrdinaryFunction;
            OrdinaryFunction #generics::__probe()
        }
    })
}
