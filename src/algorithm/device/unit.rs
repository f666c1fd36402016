//! The text of the translation unit for one loop.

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
        cuda::{Source, embedded},
    },
};

/// The most bytes of arguments that a kernel can take on every supported CUDA, less its second one.
pub(super) const MAX_ARGUMENT: usize = 4096 - 128;
/// The most steps that one accumulator of a reduction takes in a row, which bounds the rounding error.
pub(super) const MAX_STEPS: usize = 256;

/// Longer code than this is not repeated for each element of a vector, which would be slow to compile.
const REPEATED: u64 = 1500;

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

/// The sizes that a launch's packing has come to.
#[derive(Clone, Copy)]
pub(super) struct Packing {
    pub is_wide: bool,
    pub label_bytes: usize,
    pub bytes: usize,
}

pub(super) struct TranslationUnit {
    pub text: String,
    pub kernels: Vec<String>,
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
        let has_again = family == KernelFamily::Reduce && walk == BlockWalk::Along;
        let Packing { is_wide, label_bytes, bytes } = packing;
        let (operands, results, name) =
            (nest.operands.len(), nest.outputs().len(), kernel_name(request));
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

pub(super) fn source(text: &str) -> Source<'_> {
    // The host never fuses a multiply with an add.
    Source {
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

/// Such as `parallel_for_solver_42`, for a body on line 42 of `solver.rs`. Of the file's name it keeps
/// only ASCII letters and digits.
fn kernel_name(request: &Request) -> String {
    let Some((file, line)) = request.facts.location else {
        return format!("{}_of_views", request.name);
    };
    let stem = std::path::Path::new(file).file_stem().unwrap_or_default().to_string_lossy();
    let stem = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    format!("{}_{stem}_{line}", request.name)
}
