//! The C++ text that NVRTC compiles for one loop.
//!
//! `launcher.rs` asks for it the first time that a loop runs, and again for each new variant.
//! Take, on line 42 of `solver.rs`, `parallel_for([1..n], body!(|[i]| y[[i]] = x[[i - 1]]))`. Its
//! text is, in outline:
//!
//! ```text
//! using Offset = int;                         32-bit offsets are enough
//! #include "body/prelude.cuh"                 all that a body may call
//! ..                                          the body as a function, and its captures
//! constexpr int THREADS = 256, BATCH = 4, ..  from the `KernelShape`
//! #define WALK AnyStrides
//! #define KERNEL parallel_for_solver_42
//! #define COUNTS(X) X(0, COUNTS_0)            operand 0 is a counter
//! #include "algorithm/operands.cuh"           makes `Params`, `In` and `Out` from those
//! auto produce(Worker& thread, const In& in)  the glue: calls the body with {in.f0}
//! #include "algorithm/store.cuh"              the kernel, which calls `produce`
//! ```
//!
//! A kernel is found again by the loop's types and [`KernelShape::variant`]. So anything else on
//! which this text depends must be added to that number.

use std::fmt::Write;

use super::{
    Request,
    walk::{BlockWalk, KernelShape},
};
use crate::{
    Result,
    algorithm::nest::{Nest, Operand, Role},
    body::Program,
    runtime::{
        Check,
        cuda::{NvrtcInput, embedded},
    },
};

/// The most bytes that `Params` may take as an argument. Every supported CUDA allows 4,096 for all
/// of a kernel's arguments, and this leaves room for the second.
pub(super) const MAX_ARGUMENT: usize = 4096 - 128;
/// The most steps that one accumulator of a reduction takes one after another. The rounding error
/// of a float sum grows with this.
pub(super) const MAX_STEPS: usize = 256;

/// Bodies of more statements than this are not unrolled for each element of a vector, which would
/// be slow to compile. `Program::statements` counts lines of C++, and the code inside a short `for`
/// loop is written out twice (`macros/src/lower/loops.rs`), so it counts double here.
const REPEATED: u64 = 3000;

/// The name and text of each header that a unit may include.
pub const HEADERS: &[(&str, &str)] = embedded![
    "algorithm/copies.cuh",
    "algorithm/fold.cuh",
    "algorithm/lines.cuh",
    "algorithm/operands.cuh",
    "algorithm/reduce.cuh",
    "algorithm/scan.cuh",
    "algorithm/store.cuh",
    "algorithm/walks.cuh",
    "body/atomics.cuh",
    "body/complex.cuh",
    "body/fault.cuh",
    "body/floats.cuh",
    "body/integers.cuh",
    "body/nested.cuh",
    "body/operators.cuh",
    "body/prelude.cuh",
    "body/sequences.cuh",
    "body/teams.cuh",
    "body/values.cuh",
    "body/views.cuh",
    "stridekit/numbers.cuh",
    "stridekit/types.cuh"
];

/// Which header of `kernels/algorithm` holds the kernel.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum KernelFamily {
    Store,
    Reduce,
    Scan,
    Lines,
}

/// What the text must know of the kernel's argument.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    /// Whether offsets have 64 bits.
    pub is_wide: bool,
    /// The size of `Params::labels`.
    pub label_bytes: usize,
    /// The size of `Params`. The text asserts it, so a mismatch with `params.rs` fails to compile.
    pub bytes: usize,
}

pub(super) struct TranslationUnit {
    pub text: String,
    /// The names of the kernels in the text.
    pub kernels: Vec<String>,
    /// What each check in the bodies is for, by the number with which a thread reports its failure.
    pub checks: Vec<Check>,
}

impl TranslationUnit {
    /// `describe` adds the bodies to a program, and gives the C++ that joins them to the kernel.
    pub fn new(
        request: &Request,
        nest: &Nest,
        shape: &KernelShape,
        packing: Packing,
        describe: &dyn Fn(&mut Program) -> String,
    ) -> Result<TranslationUnit> {
        let mut program = Program::default();
        let glue = describe(&mut program);
        let lane_unroll = if program.statements <= REPEATED { shape.vector } else { 1 };
        let (declarations, checks) = program.finish()?;
        let KernelShape {
            family,
            walk,
            rank,
            threads,
            vector,
            unroll,
            batch,
            rounds,
            team,
            copied,
            ..
        } = *shape;
        // A reduction along an axis has a second kernel, which reduces the partial results of the
        // first.
        let has_again = family == KernelFamily::Reduce && walk == BlockWalk::Along;
        let Packing { is_wide, label_bytes, bytes } = packing;
        let (operands, results, name) =
            (nest.operands.len(), nest.outputs().len(), kernel_name(request));
        // `VARIABLE_AT(axis)` is a chain of `?:` that gives the loop variable along each axis.
        let variables = nest.order.iter().flatten().enumerate();
        let variable_at: String =
            variables.map(|(axis, variable)| format!("axis == {axis} ? {variable} : ")).collect();
        let walk = match walk {
            BlockWalk::Dense => "Dense".into(),
            BlockWalk::AnyStrides => "AnyStrides".into(),
            BlockWalk::Teams => "Teams".into(),
            BlockWalk::Along => "Along<false>".into(),
            BlockWalk::Squares { width, axes: [x, y] } => format!("Squares<{width}, {x}, {y}>"),
        };
        let mut text = format!(
            "using Offset = {};\nconstexpr int TEAM = {team};\nconstexpr unsigned COPY_MASK = {copied};\n\
             #include \"body/prelude.cuh\"\n{declarations}\
             constexpr int LABEL_BYTES = {label_bytes}, THREADS = {threads}, RANK = {rank};\n\
             constexpr int OPERANDS = {operands}, RESULTS = {results}, MAX_STEPS = {MAX_STEPS};\n\
             constexpr int VECTOR = {vector}, UNROLL = {unroll}, BATCH = {batch}, ROUNDS = {rounds};\n\
             constexpr int LANE_UNROLL = {lane_unroll};\n\
             constexpr bool IS_INDEXED = {};\n#define VARIABLE_AT(axis) ({variable_at}-1)\n\
             #define IS_SPILLED {}\n#define WALK {walk}\n\
             #define KERNEL {name}\n",
            if is_wide { "long long" } else { "int" },
            nest.order.is_some(),
            bytes > MAX_ARGUMENT,
        );
        // Defines a macro, such as `READS(X)`, that calls `X(number, type)` for each wanted
        // operand. The kernel moves a view's elements as raw bytes.
        let mut list = |name: &str, wanted: fn(&Operand) -> bool| {
            let mut entries = String::new();
            for (k, operand) in
                nest.operands.iter().enumerate().filter(|(_, operand)| wanted(operand))
            {
                let (size, align) = (operand.size(), operand.element.align().min(16));
                let element = if operand.role == Role::Count {
                    "u64".into()
                } else {
                    format!("Raw<{size}, {align}>")
                };
                _ = writeln!(text, "using {name}_{k} = {element};");
                _ = write!(entries, " X({k}, {name}_{k})");
            }
            _ = writeln!(text, "#define {name}(X){entries}");
        };
        list("READS", |operand| matches!(operand.role, Role::Read | Role::Update));
        list("COUNTS", |operand| operand.role == Role::Count);
        list("WRITES", Operand::is_output);
        let added = request.needs.iter().flat_map(|needs| &needs.added);
        let copies = added.filter(|view| copied >> view.copy & 1 == 1);
        let copies = copies.map(|view| format!(" X({}, {})", view.copy, view.number.name()));
        _ = writeln!(text, "#define COPIES(X){}", copies.collect::<String>());
        let again = has_again.then(|| format!("{name}_again"));
        again.iter().for_each(|again| _ = writeln!(text, "#define AGAIN_KERNEL {again}"));
        let header = ["store", "reduce", "scan", "lines"][family as usize];
        _ = writeln!(
            text,
            "#include \"algorithm/operands.cuh\"\nstatic_assert(sizeof(Params) == {bytes});\n\
             {glue}#include \"algorithm/{header}.cuh\""
        );
        Ok(TranslationUnit { text, kernels: [name].into_iter().chain(again).collect(), checks })
    }
}

/// A unit's text, with the headers and options that NVRTC needs for it.
pub(super) fn source(text: &str) -> NvrtcInput<'_> {
    // The host never fuses a multiply with an add, so a GPU must not if it is to give the same
    // bits.
    NvrtcInput {
        name: "loop.cu",
        text,
        headers: HEADERS,
        options: &[
            "--fmad=false",
            "--device-int128",
            "--device-as-default-execution-space",
            "--disable-warnings",
        ],
    }
}

/// Such as `parallel_for_solver_42`, for a body on line 42 of `solver.rs`. Of the file's name it
/// keeps only ASCII letters and digits.
fn kernel_name(request: &Request) -> String {
    let Some((file, line)) = request.facts.location else {
        return format!("{}_of_views", request.name);
    };
    let stem = std::path::Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("{}_{stem}_{line}", request.name)
}
