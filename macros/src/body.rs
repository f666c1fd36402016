//! Puts together the expansion of `body!`, from what `lower/` and `race.rs` have worked out.
//!
//! `body!(|[i]| y[[i]] = x[[i - 1]])` expands to the block below. This leaves out paths, the `__`
//! before the macro's names, and the `Identity`, which `src/body/lazy.rs` explains.
//!
//! ```text
//! {
//!     // The captures are evaluated once. The borrow checker sees `&x` and `&mut y`.
//!     let capture0 = x.lend_views_to_read();
//!     let capture1 = y.lend_views_to_write();
//!     // The type of `reach` tells the loop the views' space, and that the body writes a view.
//!     let reach = { same_side(&capture0, &capture1); Writes::of(&capture0) };
//!
//!     move |argument0: [usize; 1]| {
//!         let probe0 = Probe::new();  // and so probe1 and probe2
//!         lazy(
//!             unsafe { Header::new(fingerprint, &reach, /* is_heavy */ false, file!(), line!()) },
//!             (capture0, capture1),
//!             (argument0,),
//!
//!             // RUN one iteration on the host. `of_access(0, 1)` stands for capture 0 and
//!             // the mask 0b1: if the plan has succeeded, axis 0 needs no check.
//!             move |(capture0, capture1), proof, ([i],)| {
//!                 let value7 = (*capture0).element(
//!                     proof.of_access(0, 1),
//!                     [see(probe1, i) - see(probe2, exact(probe0, 1))],
//!                 );
//!                 let index5 = [i];
//!                 *(*capture1).element_mut(proof.of_access(1, 1), index5) = value7
//!             },
//!
//!             // PLAN the loop: do `i - 1` and `i` fit axis 0 of their views for every `i`?
//!             // And let loop variable 0 follow the stride of `y`.
//!             move |(capture0, capture1), plan| {
//!                 plan.require(capture0, 0, plan.range(0).minus(bounds(&exact(probe0, 1))));
//!                 plan.require(capture1, 0, plan.range(0));
//!                 plan.follow(0, capture1, 0);
//!             },
//!
//!             // DESCRIBE the code to a GPU: fill the holes $0$ and $1$, and hand over the text.
//!             move |(capture0, capture1), definition| {
//!                 definition.literal(probe0, 1);
//!                 definition.operator::<{ key("-") }, _, _>(probe1, probe2);
//!                 definition.write(
//!                     ".. auto t2 = $1$(SITE(0), v1, $0$); ..",  // in full in lower/mod.rs
//!                     &[/* the file, line and message of SITE(0), SITE(1) and SITE(2) */],
//!                     cfg!(debug_assertions),
//!                 );
//!             },
//!         )
//!     }
//! }
//! ```
//!
//! The value of the block is a closure, so that a loop's `Fn` bound gives the parameters their
//! types as it would for any closure. Calling it runs none of the user's code. A loop calls it
//! once, with dummy arguments, to get at the captures and the three closures inside.
//!
//! The race proof leaves no trace here, except that it justifies the `unsafe`.

use std::collections::BTreeMap;

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, ExprClosure, Pat, Result, Token,
    parse::{Parse, ParseStream},
    spanned::Spanned,
};

use crate::{
    captures::{Access, AccessKind, Captures, IndexPart, Role, variable, variable_near},
    lower::{Lowering, Translation},
    race,
    tokens::{bare, hidden, near, refuse, spelling, support},
};

/// The input of `body!`: a closure, perhaps after `team = width,`, which sets how many GPU threads
/// share one iteration.
pub struct Input {
    team: Option<Expr>,
    closure: ExprClosure,
}

impl Parse for Input {
    fn parse(input: ParseStream) -> Result<Input> {
        let (mut team, mut expr) = (None, input.parse::<Expr>()?);
        if let Expr::Assign(setting) = &expr
            && spelling(&setting.left) == "team"
        {
            team = Some((*setting.right).clone());
            input.parse::<Token![,]>()?;
            expr = input.parse()?;
        }
        input.parse::<Option<Token![,]>>()?;
        match bare(&expr) {
            Expr::Closure(closure) if closure.asyncness.is_none() => {
                Ok(Input { team, closure: closure.clone() })
            }
            other => refuse(other, "`body!` takes a closure, as in `body!(|[i]| y[[i]] = x[[i]])`"),
        }
    }
}

/// An error in the shape of an expression. It may be several `compile_error!`s, which need a block.
pub fn error_expression(error: syn::Error) -> TokenStream {
    let error = error.into_compile_error();
    quote!({ #error })
}

pub fn expand(Input { team, closure }: Input) -> Result<TokenStream> {
    let support = support(Span::call_site());
    let (patterns, mut types): (Vec<&Pat>, Vec<TokenStream>) = (closure.inputs.iter())
        .map(|input| match input {
            Pat::Type(syn::PatType { pat, ty, .. }) => (&**pat, quote!(#ty)),
            untyped => (untyped, quote!(_)),
        })
        .unzip();
    let mut lowering = Lowering::for_body(Captures::of(&closure.body), patterns.first().copied());
    let host = lowering.function(&patterns, &closure.body)?;
    let variables = lowering.loop_variables();
    let Translation { probes, describe, planning, captures, is_heavy } = lowering.finish();
    let conditions = race::check(&captures, variables.clone())?;
    if let (Some(variables), Some(Pat::Slice(_))) = (&variables, closure.inputs.first()) {
        types[0] = index_type(&captures, variables.len());
    }

    // Scratch is evaluated first. Its extents may come from a view, as in `[y.extent(0)]`, which
    // could not be read once `y` has been borrowed mutably.
    let mut in_order: Vec<_> = captures.all.iter().enumerate().collect();
    in_order.sort_by_key(|(_, capture)| capture.role != Role::Scratch);
    let names = in_order.iter().map(|&(number, _)| variable(number));
    let values = in_order.iter().map(|(_, capture)| capture.evaluate());
    let (reach, plan, tuple) = (reach(&captures), plan(&captures), captures.tuple());
    let arguments: Vec<_> =
        (0..patterns.len()).map(|n| hidden(format_args!("argument{n}"))).collect();
    let [identity, fingerprint, reaches, proof, definition, planned] =
        ["identity", "fingerprint", "reach", "proof", "definition", "plan"].map(hidden);
    let (team, width) = (Vec::from_iter(team), hidden("team"));
    let widths = team.iter().map(|_| quote!(#planned.set_team(#width);));
    let label = syn::Lifetime::new("'__body", Span::mixed_site());
    let output = &closure.output;
    // The host form must know which captures the loop's private copies stand for.
    let copies: Vec<usize> = captures.only_added_to().collect();
    let copies =
        (!copies.is_empty()).then(|| quote!(let #proof = #proof.with_copies_of(&[#(#copies),*]);));
    Ok(quote!({
        use #support::prelude::*;
        #(let #names = #values;)*
        #(let #width: usize = #team;)*
        let #reaches = #reach;
        let (#identity, #fingerprint) = #support::Identity::new();
        #label: {
            // This branch is never taken. It makes the compiler infer the closure's type for
            // `identity`. Storing the closure in a variable would do that too, but then the loop's
            // bounds would no longer give its parameters their types.
            if false {
                break #label #identity.value();
            }
            move |#(#arguments: #types),*| {
                #probes
                #support::lazy(
                    // SAFETY: the three closures come from one lowering, `reach` is `Writes` if
                    // that code assigns to a view, `race::check` has accepted it, and `plan` asks
                    // about each index whose check may be left out.
                    unsafe { #support::Header::new(#fingerprint, &#reaches, #is_heavy, file!(), line!()) },
                    #tuple,
                    (#(#arguments,)*),
                    #[inline(always)]
                    move |#tuple, #proof, (#(#patterns,)*)| #output {
                        #copies
                        #host
                    },
                    move |#tuple, #planned| { #conditions #plan #planning #(#widths)* },
                    move |#tuple, #definition| { #describe },
                )
            }
        }
    }))
}

/// The type of a first parameter such as `[i, j]`, as far as the code shows it: `[usize; 2]` if one
/// of the names indexes a view, or else `[_; 2]`. With that, a body can be kept in a variable
/// before any loop says what it takes.
fn index_type(captures: &Captures, rank: usize) -> TokenStream {
    let accesses = captures.all.iter().flat_map(|view| &view.accesses);
    let is_index = accesses
        .flat_map(|access| &access.axes)
        .any(|part| part.separators.iter().any(|separator| separator.level == 1));
    if is_index { quote!([usize; #rank]) } else { quote!([_; #rank]) }
}

/// The expression for the body's *reach*: a value whose type tells a loop in which space the
/// indexed views lie, and the most that the body does to them. `src/body/lazy.rs` has the types.
fn reach(captures: &Captures) -> TokenStream {
    let support = support(Span::call_site());
    let mut views = captures.all.iter().enumerate().filter(|(_, view)| view.role == Role::View);
    let has_scratch = captures.all.iter().any(|capture| capture.role == Role::Scratch);
    let Some(first) = views.next().map(|(number, _)| variable(number)) else {
        return if has_scratch {
            quote!(#support::Writes::on_host())
        } else {
            quote!(#support::Anywhere)
        };
    };
    let others = views.map(|(number, view)| {
        let span = near(view.place.span());
        let (support, view) = (crate::tokens::support(span), variable_near(number, span));
        quote_spanned!(span=> #support::same_side(&#first, &#view);)
    });
    let reach = if has_scratch
        || captures.all.iter().any(|view| view.strongest_access() == AccessKind::Write)
    {
        quote!(Writes)
    } else if captures.only_added_to().next().is_some() {
        quote!(Adds)
    } else {
        quote!(Reads)
    };
    quote!({ #(#others)* #support::#reach::of(&#first) })
}

/// The statements of the planning closure that concern views: which indices to prove in range,
/// which strides the loop variables follow, and which views could have private copies.
fn plan(captures: &Captures) -> TokenStream {
    let plan = hidden("plan");
    let accesses = || {
        let views = captures.all.iter().enumerate();
        views.flat_map(|(number, view)| view.accesses.iter().map(move |access| (number, access)))
    };
    // Keyed by their text, so that an index that occurs twice is proved once.
    let mut statements = BTreeMap::new();
    for (number, access) in accesses() {
        for (axis, part) in access.axes.iter().enumerate().filter(|(_, part)| part.is_hoisted) {
            let (view, bounds) = (variable(number), part.formula.as_ref().map(|f| &f.code));
            let statement = quote!(#plan.require(#view, #axis, #bounds););
            statements.insert(statement.to_string(), statement);
        }
    }
    // The order of the loop follows one access, the leader: a write if there is one, and among
    // equals the first in which the most axes move with a loop variable.
    let followed = |access: &Access| {
        access.axes.iter().filter(|part| followed_variable(part).is_some()).count()
    };
    let is_captured = |&(number, _): &(usize, _)| captures.all[number].role == Role::View;
    let leader = accesses().filter(is_captured).min_by_key(|(_, access)| {
        (access.kind != AccessKind::Write, std::cmp::Reverse(followed(access)))
    });
    let orders = leader.into_iter().flat_map(|(number, access)| {
        let (view, plan) = (variable(number), &plan);
        access.axes.iter().enumerate().filter_map(move |(axis, part)| {
            followed_variable(part).map(|variable| quote!(#plan.follow(#variable, #view, #axis);))
        })
    });
    let copies = captures.only_added_to().enumerate().map(|(copy, number)| {
        let (view, is_returned) =
            (variable(number), captures.all[number].strongest_access() == AccessKind::ReturnedAdd);
        quote!(#plan.only_adds(#copy, #view, #is_returned);)
    });
    statements.into_values().chain(orders).chain(copies).collect()
}

/// The first of the body's own loop variables that this part of an index depends on.
fn followed_variable(part: &IndexPart) -> Option<usize> {
    let first = part.formula.as_ref()?.variables.first().copied();
    first.filter(|&variable| variable < crate::lower::FIRST_COUNTER)
}
