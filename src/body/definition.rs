//! Completes the C++ of one body or portable function, by filling the holes in the macro's text.
//!
//! The describing closure calls one method of [`Definition`] for each hole, in order, and then
//! [`write`](Definition::write). For `y[[i]] = x[[i - 1]]`, `literal` fills `$0$` and `operator`
//! fills `$1$` in the text that `macros/src/lower/mod.rs` shows. In a debug build, and with the
//! indices proved, the result is:
//!
//! ```text
//! INLINE type4 function323(Site caller, const type3& a0, const type2& captures) {
//!   Thread& thread = caller.thread;
//!   constexpr u32 FIRST_CHECK = 0;
//!   constexpr bool DEBUG = true, IS_PROVED = true, IS_MAIN = true;
//!   char* free_scratch = thread.scratch;
//!   auto&& c0 = captures.f_0;                                   // x
//!   auto&& c1 = captures.f_1;                                   // y
//!   auto&& v1 = PART(a0, at[0]);                                // i
//!   auto t2 = op::sub(SITE(0), v1, from_word<u64>(0x1ull));     // was $1$(SITE(0), v1, $0$)
//!   auto t3 = address<PROVED(1u)>(SITE(1), peel(c0), t2);
//!   auto t4 = fetch(thread, t3);
//!   auto t6 = address<PROVED(1u)>(SITE(2), peel(c1), v1);
//!   store(thread, (*t6), t4);
//!   return Unit{};
//!   return {};                                                  // ends every function
//! }
//! ```
//!
//! `program.rs` shows the types, and `kernels/body/prelude.cuh` explains what this calls.

use std::fmt::Write;

use super::{
    Portable, Program, Summable, Value,
    capture::Constant,
    methods::{Method, Operator},
    portable::Discrete,
    probe::Probe,
};
use crate::runtime::Check;

/// The most iterations of a `for` loop that is unrolled. Unrolling keeps a local array in
/// registers, but each copy of the code adds to the time that NVRTC takes.
const UNROLLED_TRIPS: u64 = 64;
/// The most copies of the innermost code that unrolled loops within one another may make.
const UNROLLED_COPIES: u64 = 512;

/// One function on its way into a [`Program`]. Most methods fill the next hole of its text.
pub struct Definition<'a> {
    program: &'a mut Program,
    /// Whether the C++ may leave out the index checks that the plan asked about.
    is_proved: bool,
    /// Whether this is the body of the loop itself.
    is_main: bool,
    /// The most times that unrolling repeats any of its code.
    copies: u64,
    parameters: Vec<String>,
    result: String,
    /// The text for each hole so far.
    holes: Vec<String>,
    /// The type that the last call was made on, and whether the call takes `&mut self`.
    last_call: (&'static str, bool),
    /// The function's name in C++, once `write` has run.
    name: String,
}

impl Program {
    /// Defines a function, and gives its name.
    pub(super) fn define(
        &mut self,
        is_proved: bool,
        describe: impl FnOnce(&mut Definition),
    ) -> String {
        let mut definition = Definition {
            is_main: std::mem::take(&mut self.is_main_next),
            copies: 1,
            program: self,
            is_proved,
            parameters: Vec::new(),
            result: String::new(),
            holes: Vec::new(),
            last_call: ("", false),
            name: String::new(),
        };
        describe(&mut definition);
        definition.name
    }
}

impl Definition<'_> {
    pub fn parameter<T: Portable>(&mut self) {
        let name = T::name(self.program);
        self.parameters.push(format!("const {name}& a{}", self.parameters.len()));
    }

    pub fn result<T: Portable>(&mut self) {
        self.result = T::name(self.program);
    }

    /// Declares a body's last parameter, `captures`. Its type is the latest field of `Packed`.
    pub(super) fn captures(&mut self) {
        let name = self.program.packed.last().expect("the captures are packed");
        self.parameters.push(format!("const {name}& captures"));
    }

    pub fn type_of<T: Portable>(&mut self, _: Probe<T>) {
        self.holes.push(T::name(self.program));
    }

    pub fn literal<T: Portable>(&mut self, _: Probe<T>, value: T) {
        self.constant(&value);
    }

    pub fn constant<T: Portable>(&mut self, value: &T) {
        self.holes.push(self.program.constant(value));
    }

    /// A constant in a pattern. C++ tests it with `==`, so it must be [`Discrete`].
    pub fn pattern<T: Discrete>(&mut self, value: T) {
        self.constant(&value);
    }

    /// A name that is spelled like a constant. The hole gets its value if it is one, and otherwise
    /// `path`, the C++ that finds it among the captures.
    pub fn captured_constant<T: Value, F: Fn() -> T>(&mut self, capture: &Constant<F>, path: &str) {
        match Constant::<F>::IS_CONSTANT {
            true => self.constant(&capture.get()),
            false => self.holes.push(path.into()),
        }
    }

    pub fn operator<const KEY: u64, Left: Operator<KEY, Right>, Right>(
        &mut self,
        _: Probe<Left>,
        _: Probe<Right>,
    ) {
        self.holes.push(Left::describe(self.program));
    }

    /// The callee of a method call. It is looked up on the type behind any references.
    pub fn method<const KEY: u64, Receiver, Arguments, Output>(
        &mut self,
        _: Probe<Receiver>,
        arguments: Probe<Arguments>,
        output: Probe<Output>,
    ) where
        Receiver: Portable<Base: Method<KEY, Arguments, Output>>,
    {
        self.function::<KEY, Receiver::Base, _, _>(Probe::new(), arguments, output);
    }

    /// The callee of any call. The bound on `Owner` refuses, at compile time, what a GPU cannot
    /// run.
    pub fn function<const KEY: u64, Owner: Method<KEY, Arguments, Output>, Arguments, Output>(
        &mut self,
        _: Probe<Owner>,
        _: Probe<Arguments>,
        _: Probe<Output>,
    ) -> &mut Self {
        self.holes.push(Owner::describe(self.program));
        self.last_call = (std::any::type_name::<Owner>(), Owner::MUTATES);
        self
    }

    /// Checks that the struct of the last call describes `F`, the function that the host calls. It
    /// fills no hole. An ordinary function can shadow a portable one of the same name and leave its
    /// struct in scope, and then the host and a GPU would run different code.
    pub fn naming<F>(&mut self, _: Probe<F>) {
        let [described, called] = [self.last_call.0, std::any::type_name::<F>()]
            .map(|name| name.trim_end_matches("::{{constructor}}").split('<').next());
        if described != called {
            let called = called.unwrap_or_default();
            self.program.refuse(format!("a GPU cannot call `{called}`: mark it `#[portable]`"));
        }
    }

    /// `true` or `false`, for whether the last call takes `&mut self`.
    pub fn last_call_mutates(&mut self) {
        self.holes.push(self.last_call.1.to_string());
    }

    /// The type in which a sum of these items is kept.
    pub fn total_of<T: Summable>(&mut self, _: Probe<T>) {
        self.type_of(Probe::<T::Long>::new());
    }

    /// Which of the loops in `sequences.cuh` suits a `for` loop.
    pub fn loop_kind(&mut self, unrolling: Unrolling) {
        self.copies = self.copies.max(unrolling.copies);
        self.holes.push(if unrolling.is_unrolled { "FOR_UNROLLED" } else { "FOR_ROLLED" }.into());
    }

    /// Adds the function, with `$0$` in `text` replaced by the first hole and so on. With
    /// `is_debug`, integer overflow fails, as it does on the host in a debug build.
    pub fn write(&mut self, text: &str, checks: &[Check], is_debug: bool) {
        let Definition { program, is_proved, is_main, copies, parameters, result, holes, .. } =
            self;
        program.statements += text.lines().count() as u64 * *copies;
        // The text only grows, so its length makes the name unique.
        self.name = format!("function{}", program.text.len());
        let parameters: String =
            parameters.iter().map(|parameter| format!(", {parameter}")).collect();
        _ = writeln!(
            program.text,
            "INLINE {result} {}(Site caller{parameters}) {{\n  Thread& thread = caller.thread;\n  \
             constexpr u32 FIRST_CHECK = {};\n  constexpr bool DEBUG = {is_debug}, IS_PROVED = {is_proved}, IS_MAIN = {is_main};",
            self.name,
            program.checks.len()
        );
        // Every second piece stands between two `$`s, and is the number of a hole.
        for (number, piece) in text.split('$').enumerate() {
            let hole = || &holes[piece.parse::<usize>().expect("a hole is a number")];
            program.text.push_str(if number % 2 == 0 { piece } else { hole() });
        }
        program.text.push_str("  return {};\n}\n");
        program.checks.extend(checks);
    }
}

/// What becomes of a `for` loop.
#[derive(Clone, Copy)]
pub struct Unrolling {
    is_unrolled: bool,
    /// How often the innermost code then stands in the kernel.
    copies: u64,
}

/// Decides whether a `for` loop is unrolled. That takes a known number of `trips`, and not too much
/// code once the loops directly within it, `inner`, are counted.
pub fn unrolled(trips: Option<u64>, is_wanted: bool, inner: &[Unrolling]) -> Unrolling {
    let copies = inner.iter().map(|inner| inner.copies).max().unwrap_or(1);
    match trips {
        Some(trips @ ..=UNROLLED_TRIPS) if is_wanted && trips * copies <= UNROLLED_COPIES => {
            Unrolling { is_unrolled: true, copies: trips * copies }
        }
        _ => Unrolling { is_unrolled: false, copies },
    }
}
