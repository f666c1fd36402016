//! Collects the probes, holes and sites of one body or function. The crate's header introduces
//! them.
//!
//! A hole is made together with its *filler*: a method call on `Definition` (stridekit's
//! `src/body/definition.rs`) that pushes one piece of text. The fillers run in order, so the nth
//! fills `$n$`.
//!
//! A *site* is a place where the host could panic. A GPU thread reports only the site's number, and
//! the host looks up the file, line and message in the list that is collected here.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use crate::tokens::{hidden, near, support};

#[derive(Default)]
pub struct Holes {
    probes: Vec<Ident>,
    /// Each adds the text of one hole to `__definition`.
    fillers: Vec<TokenStream>,
    /// Code for the `Check` that describes each site.
    checks: Vec<TokenStream>,
}

impl Holes {
    /// A new probe. The caller must tie it to a value, or the compiler cannot infer its type.
    pub fn probe(&mut self, span: Span) -> Ident {
        let mut probe = hidden(format_args!("probe{}", self.probes.len()));
        self.probes.push(probe.clone());
        probe.set_span(near(span));
        probe
    }

    /// Wraps `value` as `how(probe, value)`, where `how` is a function such as `see` in
    /// `src/body/probe.rs`. Returns that expression and its new probe.
    pub fn through(&mut self, how: &str, value: impl ToTokens, span: Span) -> (TokenStream, Ident) {
        let (probe, support, how) = (self.probe(span), support(span), Ident::new(how, span));
        (quote_spanned!(span=> #support::#how(#probe, #value)), probe)
    }

    /// [`through`](Self::through) with `see`, which suits any portable value.
    pub fn see(&mut self, value: impl ToTokens, span: Span) -> (TokenStream, Ident) {
        self.through("see", value, near(span))
    }

    /// Returns the text, such as `$3$`, of a new hole that `definition.call` fills. If a trait
    /// bound of that call fails, the error points at `span`.
    pub fn hole(&mut self, call: TokenStream, span: Span) -> String {
        let mut definition = hidden("definition");
        definition.set_span(near(span));
        self.fillers.push(quote_spanned!(near(span)=> #definition.#call;));
        format!("${}$", self.fillers.len() - 1)
    }

    /// A hole for the name of a probe's type.
    pub fn type_of(&mut self, probe: &Ident) -> String {
        self.hole(quote_spanned!(probe.span()=> type_of(#probe)), probe.span())
    }

    /// Returns the C++, such as `SITE(2)`, for a new site with this message.
    pub fn site(&mut self, problem: &str, span: Span) -> String {
        self.check(quote!(Other(#problem)), span)
    }

    /// [`site`](Self::site) for an index into the view or array with this spelling.
    pub fn index_site(&mut self, spelling: &str, span: Span) -> String {
        self.check(quote!(Index(#spelling)), span)
    }

    fn check(&mut self, problem: TokenStream, span: Span) -> String {
        let support = support(Span::call_site());
        let place = quote_spanned!(span=> file: ::core::file!(), line: ::core::line!());
        self.checks.push(quote!(#support::Check { #place, problem: #support::Problem::#problem }));
        format!("SITE({})", self.checks.len() - 1)
    }

    /// The probes' declarations, the statements that fill the holes, and the list of checks.
    pub fn finish(self) -> (TokenStream, TokenStream, TokenStream) {
        let Holes { probes, fillers, checks } = self;
        let support = support(Span::call_site());
        (
            quote!(#(let #probes = #support::Probe::new();)*),
            quote!(#(#fillers)*),
            quote!(#(#checks),*),
        )
    }
}
