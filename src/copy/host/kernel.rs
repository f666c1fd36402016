//! Picks the cheapest kernel for a small plan, or for one tile of a large one.
//!
//! Each kernel estimates its cycles. For a transpose of 100 x 100 floats `transpose` wins, for RGB
//! to BGR `masked` or `shuffle`, and for one column of a wide matrix `moves`.
//!
//! There are two entrances. [`run_once`] builds the winner on the stack and runs it.
//! [`CopyKernel::choose`] boxes it, for tiles and `CopyPlan`s, which run it many times.
//!
//! Some kernels first build tables of masks. So the estimates take `uses`, the number of times that
//! the kernel will run, over which that cost is spread, and `to_beat`, the cycles of the best
//! kernel so far.

use super::{
    background::Background,
    convert::Convert,
    masked::{CellChoice, Masked},
    moves::Moves,
    shuffle::{Shuffle, ShuffleFn},
    simd::{PLAIN, SimdLevel},
    transpose::{MatrixChoice, Transpose},
};
use crate::copy::plan::Plan;

/// A transpose that is estimated to copy this many bytes a cycle is not compared with `moves` and
/// `masked`, which saves the time to estimate those.
const FAST_ENOUGH: usize = 10;

/// A kernel with its tables, made for one plan and ready to run at any pointers.
pub(super) enum CopyKernel {
    Transpose(Box<Transpose>),
    Shuffle(Box<Shuffle>),
    Masked(Box<Masked>),
    Moves(Box<Moves>),
    Convert(Box<Convert>),
}

/// A kernel whose cost is known before its tables are built. The shuffle's is not, so it is tried
/// last, against the best of these.
#[derive(Clone, Copy)]
enum Candidate {
    Transpose(MatrixChoice),
    Masked(CellChoice),
    Moves,
}

/// The cheapest candidate, and its cycles for one use. `may_mask` lets the masked kernel compete.
#[inline(always)]
fn best_candidate(
    plan: &Plan,
    level: &'static SimdLevel,
    uses: usize,
    may_mask: bool,
) -> (Candidate, usize) {
    let (best, cycles) = match MatrixChoice::find(plan, level) {
        Some(choice) if choice.cycles * FAST_ENOUGH <= plan.bytes() => {
            return (Candidate::Transpose(choice), choice.cycles);
        }
        choice => match (choice, Moves::cycles(plan)) {
            (Some(choice), moves) if choice.cycles <= moves => {
                (Candidate::Transpose(choice), choice.cycles)
            }
            (_, moves) => (Candidate::Moves, moves),
        },
    };
    may_mask
        .then(|| CellChoice::find(plan, level, cycles, uses))
        .flatten()
        .map_or((best, cycles), |cells| (Candidate::Masked(cells), cells.cycles))
}

/// Out of line, so that a large kernel is on the stack for only a moment.
#[inline(never)]
fn boxed<T>(make: impl FnOnce() -> T) -> Box<T> {
    Box::new(make())
}

impl CopyKernel {
    /// The kernel that is cheapest if it runs `uses` times, and its cycles for one use.
    ///
    /// `is_paced` says that it will run with a [`Background`]. Memory then sets the speed, and was
    /// measured to serve narrow loads better than loads of whole lines. So `moves` keeps to the
    /// narrowest instruction set, and `masked` must be twice as fast as the others to be chosen.
    pub fn choose(
        plan: &Plan,
        level: &'static SimdLevel,
        uses: usize,
        is_paced: bool,
    ) -> (CopyKernel, usize) {
        if let Some(convert) = plan.cast.map(|cast| Convert::prepare(plan, cast)) {
            let cycles = convert.cycles();
            return (CopyKernel::Convert(Box::new(convert)), cycles);
        }
        let (mut candidate, cycles) = best_candidate(plan, level, uses, !is_paced);
        if let Some(kernel) = Shuffle::kernel_for(plan, level, cycles, uses) {
            let mut shuffle = boxed(|| Shuffle::new(kernel));
            if shuffle.prepare(plan, cycles, uses).is_some() {
                let cycles = shuffle.cycles();
                return (CopyKernel::Shuffle(shuffle), cycles);
            }
        }
        if is_paced && let Some(cells) = CellChoice::find(plan, level, cycles / 2, uses) {
            candidate = Candidate::Masked(cells);
        }
        let kernel = match candidate {
            Candidate::Transpose(choice) => {
                let mut transpose = boxed(|| Transpose::new(&choice));
                transpose.prepare(plan, &choice);
                CopyKernel::Transpose(transpose)
            }
            Candidate::Masked(cells) => CopyKernel::Masked(Box::new(Masked::new(plan, cells))),
            Candidate::Moves => {
                CopyKernel::Moves(Box::new(Moves::new(plan, if is_paced { &PLAIN } else { level })))
            }
        };
        (kernel, cycles)
    }

    /// Does the copy, and reports its progress to `background` if there is one.
    ///
    /// # Safety
    ///
    /// The plan that this kernel was chosen for is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                CopyKernel::Transpose(transpose) => transpose.run(dst, src, background),
                CopyKernel::Shuffle(shuffle) => shuffle.run(dst, src, background),
                CopyKernel::Convert(convert) => convert.run(dst, src, background),
                CopyKernel::Masked(masked) => masked.run(dst, src, background),
                CopyKernel::Moves(moves) => moves.run(dst, src, background),
            }
        }
    }
}

/// Chooses a kernel and runs it, with its tables on the stack. The plan has no cast.
///
/// # Safety
///
/// The plan is valid at these pointers, and the processor has the level.
#[inline]
pub(super) unsafe fn run_once(
    plan: &Plan,
    level: &'static SimdLevel,
    dst: *mut u8,
    src: *const u8,
) {
    let (candidate, cycles) = best_candidate(plan, level, 1, true);
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(kernel) = Shuffle::kernel_for(plan, level, cycles, 1)
            && try_shuffle(plan, kernel, cycles, dst, src)
        {
            return;
        }
        match candidate {
            Candidate::Transpose(choice) => transpose_once(plan, &choice, dst, src),
            Candidate::Masked(cells) => Masked::new(plan, cells).run(dst, src, None),
            Candidate::Moves => Moves::new(plan, level).run(dst, src, None),
        }
    }
}

/// # Safety
///
/// The plan is valid at these pointers, and `choice` was found for it and for this processor.
#[inline]
unsafe fn transpose_once(plan: &Plan, choice: &MatrixChoice, dst: *mut u8, src: *const u8) {
    let mut transpose = Transpose::new(choice);
    transpose.prepare(plan, choice);
    // SAFETY: the caller's promise.
    unsafe { transpose.run(dst, src, None) }
}

/// Runs the shuffle if it takes fewer cycles than `to_beat`, and says whether it did. Out of line,
/// so that only copies that try it pay for its large stack frame.
///
/// # Safety
///
/// The plan is valid at these pointers, and the processor has the kernel's instruction set.
#[inline(never)]
unsafe fn try_shuffle(
    plan: &Plan,
    kernel: ShuffleFn,
    to_beat: usize,
    dst: *mut u8,
    src: *const u8,
) -> bool {
    let mut shuffle = Shuffle::new(kernel);
    // SAFETY: the caller promises that the plan is valid at these pointers.
    shuffle.prepare(plan, to_beat, 1).map(|()| unsafe { shuffle.run(dst, src, None) }).is_some()
}
