//! Lowers the standard macros that portable code may use: `assert!` and its kin, `panic!` and its
//! kin, and `matches!`. Any other macro could hide a write from the proofs.
//!
//! The host form calls the macro from `core`, whatever the name means in the user's scope. The CUDA
//! form is `require(SITE(n), holds)`, and the message goes into the list of sites.

use proc_macro2::{Ident, TokenStream};
use quote::{quote, quote_spanned};
use syn::{
    Expr, Lit, Macro, Pat, Result, Token,
    parse::{ParseStream, Parser},
    punctuated::Punctuated,
    spanned::Spanned,
};

use super::{Lowered, Lowering};
use crate::tokens::{bare, near, refuse, spelling};

impl Lowering {
    pub(super) fn macro_call(&mut self, call: &Macro) -> Result<Lowered> {
        let name = &call.path.segments.last().expect("a path has a segment").ident;
        let (text, span) = (name.to_string(), name.span());
        let is_standard = call.path.segments.len() == 1
            || ["std", "core"].iter().any(|root| call.path.segments[0].ident == root);
        // How many arguments come before the message.
        let operands = match text.trim_start_matches("debug_") {
            "matches" if is_standard => return self.value(&as_match.parse2(call.tokens.clone())?),
            "panic" | "unreachable" | "todo" | "unimplemented" if is_standard => 0,
            "assert" if is_standard => 1,
            "assert_eq" | "assert_ne" if is_standard => 2,
            _ => {
                return refuse(
                    &call.path,
                    "the only macros in portable code are `assert!` and its kin, `panic!`, \
                     `unreachable!` and `matches!`: write this out, or make it a `#[portable]` function",
                );
            }
        };
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)?;
        let arguments: Vec<Expr> = arguments.into_iter().collect();
        let Some((operands, message)) = arguments.split_at_checked(operands) else {
            return refuse(call, "this needs more arguments");
        };

        self.emit(if text.starts_with("debug_") { "if (DEBUG) {" } else { "{" });
        let (hosts, holds, mut problem) = match operands {
            [] => (Vec::new(), "false".into(), format!("`{text}!` was reached")),
            [condition] => {
                let Lowered { host, cuda, .. } = self.value(condition)?;
                (vec![host], cuda, format!("assertion failed: {}", spelling(condition)))
            }
            [left, right, ..] => {
                let sign = if text.ends_with("eq") { "==" } else { "!=" };
                let problem =
                    format!("assertion failed: {} {sign} {}", spelling(left), spelling(right));
                let (left, right) = (self.value(left)?, self.value(right)?);
                let (hosts, cuda) = self.comparison(sign, left, right, span);
                (hosts.into(), cuda, problem)
            }
        };
        let message = match message {
            // The host would otherwise quote the lowered code.
            [] if operands.len() == 1 => vec![quote!("{}"), quote!(#problem)],
            [] => Vec::new(),
            [format, values @ ..] => {
                let Expr::Lit(syn::ExprLit { lit: Lit::Str(format), .. }) = bare(format) else {
                    return refuse(format, "write the message as a string literal");
                };
                problem = format!("{problem}: {}", format.value());
                self.message(format, values)?
            }
        };
        let site = self.holes.site(&problem, span);
        let exit = if operands.is_empty() { "return {};" } else { "" };
        self.emit(format_args!("require({site}, {holds}); {exit} }}"));
        let arguments = hosts.iter().chain(&message);
        let host = quote_spanned!(span=> ::core::#name!(#(#arguments),*));
        let cuda = if operands.is_empty() { "Never{}" } else { "Unit{}" };
        Ok(Lowered { host, cuda: cuda.into(), formula: None })
    }

    /// Lowers the arguments of a message, for the host alone. A GPU reports the format string as it
    /// is, so the C++ that this emits is thrown away.
    fn message(&mut self, format: &syn::LitStr, values: &[Expr]) -> Result<Vec<TokenStream>> {
        let (before, mut named) = (self.cuda.len(), Vec::new());
        let mut arguments = vec![quote!(#format)];
        for value in values {
            let (name, value) = match value {
                Expr::Assign(pair) => (Some(&pair.left), &*pair.right),
                plain => (None, plain),
            };
            named.extend(name.map(spelling));
            let (name, host) = (name.into_iter(), self.value(value)?.host);
            arguments.push(quote!(#(#name =)* #host));
        }
        // A name within braces is a use of that variable too.
        for placeholder in format.value().replace("{{", "").split('{').skip(1) {
            let name = placeholder.split([':', '}']).next().unwrap_or_default();
            if syn::parse_str::<Ident>(name).is_ok() && !named.iter().any(|known| known == name) {
                named.push(name.into());
                let name = Ident::new(name, format.span());
                let host = self.value(&syn::parse_quote!(#name))?.host;
                arguments.push(quote!(#name = #host));
            }
        }
        self.cuda.truncate(before);
        Ok(arguments)
    }
}

/// Reads the arguments of `matches!`, and gives the `match` that it stands for.
fn as_match(input: ParseStream) -> Result<Expr> {
    let (value, _): (Expr, Token![,]) = (input.parse()?, input.parse()?);
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    let guard = guard.into_iter();
    Ok(
        syn::parse_quote_spanned!(near(value.span())=> match (#value) { #pattern #(if #guard)* => true, _ => false }),
    )
}
