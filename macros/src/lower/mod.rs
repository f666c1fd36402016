//! Lowering: one walk over portable code that writes its host form and its CUDA form.
//!
//! `body.rs` and `portable/function.rs` each make a [`Lowering`], call [`Lowering::function`], and
//! then [`Lowering::finish`]. Each method on the way *returns* the host form of its piece of
//! syntax, and *appends* C++ statements to `Lowering::cuda`.
//!
//! C++ differs from Rust in the order of evaluation, in integer promotion and in shadowing. So the
//! CUDA form has one operation in each statement, calls a function for each operator, and numbers
//! its variables afresh. For `|[i]| y[[i]] = x[[i - 1]]` it is:
//!
//! ```text
//! char* free_scratch = thread.scratch;
//! auto&& c0 = captures.f_0;                               // x
//! auto&& c1 = captures.f_1;                               // y
//! auto&& v1 = PART(a0, at[0]);                            // i, from the parameter [i]
//! auto t2 = $1$(SITE(0), v1, $0$);                        // i - 1
//! auto t3 = address<PROVED(1u)>(SITE(1), peel(c0), t2);   // where x[[i - 1]] lies
//! auto t4 = fetch(thread, t3);
//! auto t6 = address<PROVED(1u)>(SITE(2), peel(c1), v1);   // where y[[i]] lies
//! store(thread, (*t6), t4);
//! return Unit{};
//! ```
//!
//! Names start with `a` for a parameter, `c` for a capture, `v` for a variable and `t` for a
//! temporary. `$0$` and `$1$` are holes for the literal and the operator.
//! `kernels/body/prelude.cuh` explains the rest, and `body.rs` shows the host form.
//!
//! | File | Lowers |
//! | --- | --- |
//! | `expr.rs` | Literals, operators, casts, and the building of tuples, arrays and structs |
//! | `place.rs`, `assign.rs` | Variables, fields and array elements, and assignments to them |
//! | `views.rs` | `v[[i, j]]` and the atomic operations. It records each access for the proofs |
//! | `calls.rs`, `macros.rs` | Calls of functions and methods, and `assert!` and its kin |
//! | `control.rs`, `pattern.rs` | Blocks, `let`, `if`, `match`, jumps, and patterns |
//! | `loops.rs` | `for`, `while` and `loop` |
//! | `nested.rs`, `scratch.rs` | Parallel loops inside a body, and the views that they share |
//!
//! Three files keep records for those: `scope.rs` of the variables in scope, `holes.rs` of probes,
//! holes and sites, and `terms.rs` of what the race proof knows of each integer.

mod assign;
mod calls;
mod control;
mod expr;
mod holes;
mod loops;
mod macros;
mod nested;
mod pattern;
mod place;
mod scope;
mod scratch;
mod terms;
mod views;

use std::{collections::BTreeSet, fmt::Write};

use proc_macro2::{Ident, Span, TokenStream};
use quote::quote;
use syn::{Expr, Pat, Result};

use self::{control::JumpTarget, holes::Holes, scope::Local};
use crate::{
    bounds::Formula,
    captures::{Captures, Role, variable},
    tokens::hidden,
};

/// The proofs know variables by number. The body's own loop variables are 0, 1 and so on.
/// *Counters*, the variables of `for` loops and of inner loops, are numbered from here, past any
/// possible rank. They are not the counters of the crate's `algorithm` module, which are operands.
pub const FIRST_COUNTER: usize = 1000;

/// An expression in both its forms.
struct Lowered {
    host: TokenStream,
    /// C++ with no effects, whose value no later statement changes.
    cuda: String,
    /// Its bounds, if they can be worked out before the loop.
    formula: Option<Formula>,
}

/// Where the value of a block or a branch goes in the CUDA form. In C++ those are statements and
/// have no value, so each branch must deliver its own.
#[derive(Clone)]
enum Sink {
    /// The value is dropped.
    Nowhere,
    Return,
    /// The value is assigned to this C++ variable.
    Variable(String),
}

/// The state of the walk over one body or function.
pub struct Lowering {
    /// `None` in a `#[portable]` function, where every free name is a constant.
    captures: Option<Captures>,
    /// The parts of a body's first parameter, if that has the form `[i, j]`.
    loop_variables: Option<Vec<Option<Ident>>>,
    /// How many parallel loops enclose the code, counting the body's own. See `terms.rs`.
    level: usize,
    /// Statements that tell the loop's plan about inner loops and scratch.
    planning: TokenStream,
    /// The variables in scope, the innermost last.
    locals: Vec<Local>,
    /// The loops and labelled blocks that enclose the code, the innermost last.
    targets: Vec<JumpTarget>,
    /// The loop variables and counters that the code so far has compared or matched. In
    /// `if i > 0 { v[[i - 1]] }`, the bounds proof would fail for `i - 1`, and one failure brings
    /// back every check of the loop. So an index that is computed from such a variable is left out
    /// of the proof, and keeps its own check.
    tested: BTreeSet<usize>,
    /// Code for the `Unrolling` of each `for` loop so far that lies directly within the current
    /// one.
    inner_unrollings: Vec<TokenStream>,
    /// The counters that the code so far has used to index an array. Their loops are worth
    /// unrolling.
    array_indices: BTreeSet<usize>,
    /// For the innermost `for` loop, if it counts through a range: the C++ name of its counter, and
    /// the prefix of the loop's other C++ names. Prefetching uses it.
    counter: Option<(String, String)>,
    holes: Holes,
    /// The C++ statements so far.
    cuda: String,
    /// The last number that was used to make a name unique.
    name_count: usize,
    /// Whether the code so far loops or calls a function that may be slow.
    is_heavy: bool,
}

/// All that a function's expansion needs beside its host form.
pub struct Translation {
    /// Statements that declare the probes.
    pub probes: TokenStream,
    /// Statements that give `__definition` the CUDA text, and fill its holes.
    pub describe: TokenStream,
    /// Statements for `__plan`.
    pub planning: TokenStream,
    pub captures: Captures,
    /// It loops or calls functions, so one iteration may take any time.
    pub is_heavy: bool,
}

impl Lowering {
    pub fn for_function() -> Lowering {
        Lowering {
            captures: None,
            loop_variables: None,
            level: 1,
            planning: TokenStream::new(),
            locals: Vec::new(),
            targets: Vec::new(),
            tested: BTreeSet::new(),
            inner_unrollings: Vec::new(),
            array_indices: BTreeSet::new(),
            counter: None,
            holes: Holes::default(),
            cuda: String::new(),
            name_count: 0,
            is_heavy: false,
        }
    }

    pub fn for_body(captures: Captures, first_parameter: Option<&Pat>) -> Lowering {
        let loop_variables = first_parameter.and_then(pattern::loop_variables);
        Lowering { captures: Some(captures), loop_variables, ..Lowering::for_function() }
    }

    pub fn loop_variables(&self) -> Option<Vec<Option<Ident>>> {
        self.loop_variables.clone()
    }

    /// Lowers the parameters, which are `a0`, `a1` and so on in C++, and then the code. Returns the
    /// host form of the code.
    pub fn function(&mut self, parameters: &[&Pat], code: &Expr) -> Result<TokenStream> {
        for (number, parameter) in parameters.iter().enumerate() {
            self.bind(parameter, &format!("a{number}"), None, true)?;
        }
        if let (Some(_), Some(Pat::Slice(index))) = (&self.loop_variables, parameters.first()) {
            for (axis, part) in index.elems.iter().enumerate() {
                self.name_loop_variable(part, axis, Some(Formula::loop_variable(axis)));
            }
        }
        self.lower_into(code, &Sink::Return)
    }

    /// Marks the variable that `pattern` has just declared as the loop variable with this number.
    fn name_loop_variable(&mut self, pattern: &Pat, number: usize, formula: Option<Formula>) {
        if let Pat::Ident(syn::PatIdent { ident, mutability: None, subpat: None, .. }) = pattern
            && let Some(local) = self.local_mut(ident)
        {
            local.formula = formula;
            local.term.make_loop_variable(number);
        }
    }

    /// Completes the CUDA form. Only at the end are all captures known, so their declarations are
    /// put in front here.
    pub fn finish(mut self) -> Translation {
        let captures = self.captures.take().unwrap_or_default();
        let mut text = String::from("  char* free_scratch = thread.scratch;\n");
        for (number, capture) in captures.all.iter().enumerate() {
            let (mut path, held) = (captures.cuda_path(number), variable(number));
            if capture.role == Role::Constant {
                path = self.holes.hole(quote!(captured_constant(#held, #path)), Span::call_site());
            }
            if let Some(copy) = captures.only_added_to().position(|view| view == number) {
                path = format!("or_copy<COPIED, {copy}>(thread, {path})");
            }
            _ = writeln!(text, "  auto&& c{number} = {path};");
        }
        text += &self.cuda;
        let (definition, (probes, fill, checks)) = (hidden("definition"), self.holes.finish());
        let describe = quote!(#fill #definition.write(#text, &[#checks], cfg!(debug_assertions)););
        Translation { probes, describe, planning: self.planning, captures, is_heavy: self.is_heavy }
    }

    /// Appends a line to the CUDA form.
    fn emit(&mut self, statement: impl std::fmt::Display) {
        _ = writeln!(self.cuda, "  {statement}");
    }

    /// A new name, such as `t7` for the prefix `t`.
    fn name(&mut self, prefix: &str) -> String {
        self.name_count += 1;
        format!("{prefix}{}", self.name_count)
    }

    /// Emits `auto t7 = cuda;`, which fixes when `cuda` is evaluated, and returns `t7`.
    fn temporary(&mut self, cuda: impl std::fmt::Display) -> String {
        let name = self.name("t");
        self.emit(format_args!("auto {name} = {cuda};"));
        name
    }
}
