//! The parts of the CUDA text that only the compiler's types can settle, and the places that can
//! fail.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use crate::tokens::{hidden, near, support};

#[derive(Default)]
pub struct Holes {
    probes: Vec<Ident>,
    /// Each adds the text of one hole to `__definition`.
    fillers: Vec<TokenStream>,
    checks: Vec<TokenStream>,
}

impl Holes {
    pub fn probe(&mut self, span: Span) -> Ident {
        let mut probe = hidden(format_args!("probe{}", self.probes.len()));
        self.probes.push(probe.clone());
        probe.set_span(near(span));
        probe
    }

    /// Passes `value` through a new probe, by the support function `how`.
    pub fn through(&mut self, how: &str, value: impl ToTokens, span: Span) -> (TokenStream, Ident) {
        let (probe, support, how) = (self.probe(span), support(span), Ident::new(how, span));
        (quote_spanned!(span=> #support::#how(#probe, #value)), probe)
    }

    /// [`through`](Self::through) a probe that sees the value's type.
    pub fn see(&mut self, value: impl ToTokens, span: Span) -> (TokenStream, Ident) {
        self.through("see", value, near(span))
    }

    /// A hole that this method call on `Definition` fills. Errors in its bounds point at `span`.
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

    /// A place that can fail, as C++ passes it to an operation.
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
