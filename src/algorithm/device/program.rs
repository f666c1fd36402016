//! The translation unit for one body.

use std::{fmt::Write, sync::Arc};

use crate::{
    Error, MemSpace, Result,
    algorithm::{
        Source as Items, Values,
        nest::{Nest, Operand, Role},
        value::{
            terms,
            trace::{Fields, Term, record},
        },
    },
    runtime::cuda::{KernelSet, Queue, Source, VECTOR, embedded},
};

/// In a block, as `operands.cuh` has it.
pub(super) const THREADS: usize = 256;
/// The bytes that each thread should be loading at once to keep the memory busy.
const IN_FLIGHT: usize = 64;
/// The bytes of results that a thread of a scan holds.
const SCANNED: usize = 192;
/// 32-bit offsets serve up to here, which leaves room for a tile to overhang.
const NARROW_LIMIT: usize = i32::MAX as usize - (1 << 20);
/// With the strides, these fit the 32 KiB that a kernel's arguments may take.
const MAX_CONSTANTS: usize = 1500;

const HEADERS: &[(&str, &str)] = embedded![
    "algorithm/fold.cuh",
    "algorithm/operands.cuh",
    "algorithm/ops.cuh",
    "algorithm/reduce.cuh",
    "algorithm/scan.cuh",
    "algorithm/transform.cuh",
    "algorithm/walks.cuh",
    "stridekit/numbers.cuh",
    "stridekit/types.cuh"
];

#[derive(Clone, Copy)]
pub(super) enum Family {
    Transform,
    Reduce,
    Scan,
}

type Traced<'a> = &'a dyn Fn() -> Vec<Term>;

/// Traced functions in CUDA C++, and the scalars that they use.
#[derive(Default)]
pub struct Functions {
    text: String,
    constants: Vec<u64>,
}

impl Functions {
    pub(super) fn element_wise(body: Traced) -> Result<Functions> {
        Functions::default().with("body", ", const In& in", body)
    }

    /// The source's operands follow so many outputs.
    pub fn trace<S: Items<R, M>, const R: usize, M: MemSpace>(
        outputs: usize,
        src: &S,
        identity: <S::Item as Values<M>>::Plain,
        op: &impl Fn(S::Item, S::Item) -> S::Item,
    ) -> Result<Functions> {
        let side = |name| S::Item::load(&mut Fields::of(name, 0));
        Functions::folding(
            &|| terms(src.item(&mut Fields::of("in", outputs))),
            &|| terms(S::Item::constant(identity)),
            &|| terms(op(side("p"), side("q"))),
        )
    }

    pub(super) fn folding(body: Traced, identity: Traced, combine: Traced) -> Result<Functions> {
        let sides = ", const Out& p, const Out& q";
        Functions::element_wise(body)?
            .with("identity", "", identity)?
            .with("combine", sides, combine)
    }

    fn with(mut self, name: &str, parameters: &str, body: Traced) -> Result<Functions> {
        let statements = record(&mut self.constants, body)?;
        _ = writeln!(
            self.text,
            "INLINE Out {name}(const u64* constants{parameters}) {{\n{statements}}}"
        );
        Ok(self)
    }
}

/// A translation unit, and the settings in it that a launch must know.
pub(super) struct Program {
    family: Family,
    pub text: String,
    pub constants: Vec<u64>,
    /// The axes that the parameters have room for.
    pub rank: usize,
    pub vector: usize,
    pub unroll: usize,
    pub batch: usize,
    pub rounds: usize,
}

impl Program {
    /// For a simplified nest that had `rank` axes. Of its extents and strides, the text depends only
    /// on whether they need 64 bits.
    pub fn new(family: Family, nest: &Nest, rank: usize, functions: Functions) -> Result<Program> {
        let Functions { text: functions, constants } = functions;
        if constants.len() > MAX_CONSTANTS {
            return Err(Error::InvalidArgument(format!(
                "a body on a GPU may use plain scalars {MAX_CONSTANTS} times, and this one does {} \
                 times: put tables in a view, and long loops outside the body",
                constants.len()
            )));
        }
        let is_read = |operand: &Operand| matches!(operand.role, Role::Read | Role::Update);
        let sizes = |wanted: fn(&Operand) -> bool| {
            nest.operands.iter().filter(move |o| wanted(o)).map(|operand| operand.kind.size)
        };
        let in_vectors = match family {
            Family::Reduce => sizes(is_read),
            _ => sizes(|operand| operand.role != Role::Count),
        };
        let vector = VECTOR / in_vectors.max().unwrap_or(4);
        let read = sizes(is_read).map(|size| size.max(4)).sum::<usize>().max(4);
        let fitting = |room: usize, each: usize| 1 << (room / each.max(1)).clamp(1, 8).ilog2();
        let unroll = fitting(IN_FLIGHT, vector * sizes(is_read).sum::<usize>().max(4));
        let batch = fitting(IN_FLIGHT, read).max(2);
        let held: usize = sizes(Operand::is_output).map(|size| size.max(4)).sum();
        let rounds = (SCANNED / (vector * held.max(4))).max(1);
        let rank = rank.max(2);

        let mut text = String::with_capacity(1024 + functions.len());
        let offset = if is_narrow(nest) { "i32" } else { "i64" };
        let (operands, results) = (nest.operands.len(), nest.outputs().len());
        _ = writeln!(
            text,
            "#include \"algorithm/ops.cuh\"\ntypedef {offset} Offset;\n\
             constexpr int RANK = {rank}, OPERANDS = {operands}, RESULTS = {results}, \
             CONSTANTS = {};\nconstexpr int VECTOR = {vector}, UNROLL = {unroll}, \
             BATCH = {batch}, ROUNDS = {rounds};",
            constants.len()
        );
        let mut list = |name: &str, wanted: fn(&Operand) -> bool| {
            _ = write!(text, "#define {name}(X)");
            for (index, operand) in nest.operands.iter().enumerate().filter(|(_, o)| wanted(o)) {
                _ = write!(text, " X({index}, {})", operand.kind.name);
            }
            text.push('\n');
        };
        list("READS", is_read);
        list("COUNTS", |operand| operand.role == Role::Count);
        list("WRITES", Operand::is_output);
        let header = ["transform", "reduce", "scan"][family as usize];
        _ = writeln!(
            text,
            "#include \"algorithm/operands.cuh\"\n#include \"algorithm/{header}.cuh\""
        );
        text.push_str(&functions);
        Ok(Program { family, text, constants, rank, vector, unroll, batch, rounds })
    }

    pub fn source(&self) -> Source<'_> {
        // The host never fuses a multiply with an add.
        Source { name: "body.cu", text: &self.text, headers: HEADERS, options: &["--fmad=false"] }
    }

    pub fn load(&self, queue: &Queue) -> Result<Arc<KernelSet>> {
        let names: &[&str] = match self.family {
            Family::Transform => &["dense", "rows", "squares"],
            Family::Reduce => &["dense", "rows", "squares", "along", "again"],
            Family::Scan => &["scan"],
        };
        let module = queue.gpu.modules.load(self.source())?;
        let functions = names.iter().map(|name| module.function(name)).collect::<Result<_>>()?;
        Ok(Arc::new(KernelSet { functions, checks: 0 }))
    }
}

fn is_narrow(nest: &Nest) -> bool {
    let reach = |operand: &Operand| -> usize {
        let axes = operand.strides.iter().zip(&nest.extents);
        axes.map(|(stride, extent)| stride.unsigned_abs() * (extent - 1)).sum()
    };
    nest.len() <= NARROW_LIMIT && nest.operands.iter().all(|operand| reach(operand) <= NARROW_LIMIT)
}
