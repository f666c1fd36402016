//! Picks the cheapest kernel for a plan that fits in cache.
//!
//! Each kernel estimates its cycles. For 100 x 100 floats the transpose wins, for RGB to BGR the
//! masked kernel or the shuffle, and for one column of a wide matrix, plain moves.

use super::{
    background::Background,
    convert::Convert,
    masked::{Cut, Masked},
    moves::Moves,
    shuffle::{Shuffle, ShuffleFn},
    simd::{Level, PLAIN},
    transpose::{Choice, Transpose},
};
use crate::copy::plan::Plan;

/// A transpose this fast, in bytes a cycle, is taken without looking at the other kernels.
const FAST_ENOUGH: usize = 10;

/// A kernel with its tables, to be run many times.
pub(super) enum Kernel {
    Transpose(Box<Transpose>),
    Shuffle(Box<Shuffle>),
    Masked(Box<Masked>),
    Moves(Box<Moves>),
    Convert(Box<Convert>),
}

/// A kernel whose cost is known without building its tables, which is any but the shuffle.
#[derive(Clone, Copy)]
enum Candidate {
    Transpose(Choice),
    Masked(Cut),
    Moves,
}

/// The cheapest candidate over `uses` runs, and the cycles that one should take.
#[inline(always)]
fn best_candidate(
    plan: &Plan,
    level: &'static Level,
    uses: usize,
    may_mask: bool,
) -> (Candidate, usize) {
    let (best, cycles) = match Choice::find(plan, level) {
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
        .then(|| Cut::find(plan, level, cycles, uses))
        .flatten()
        .map_or((best, cycles), |cut| (Candidate::Masked(cut), cut.cycles))
}

/// Out of line, so that a large kernel is on the stack for only a moment.
#[inline(never)]
fn boxed<T>(make: impl FnOnce() -> T) -> Box<T> {
    Box::new(make())
}

impl Kernel {
    /// The kernel that is cheapest over `uses` runs, and the cycles that one should take.
    ///
    /// `is_paced` if it will run with a background. Memory then sets the speed, and was measured to
    /// serve narrow loads better than whole lines, so wide moves and masks must gain a lot to be used.
    pub fn choose(
        plan: &Plan,
        level: &'static Level,
        uses: usize,
        is_paced: bool,
    ) -> (Kernel, usize) {
        if let Some(convert) = plan.cast.map(|cast| Convert::prepare(plan, cast)) {
            let cycles = convert.cycles();
            return (Kernel::Convert(Box::new(convert)), cycles);
        }
        let (mut candidate, cycles) = best_candidate(plan, level, uses, !is_paced);
        if let Some(kernel) = Shuffle::kernel_for(plan, level, cycles, uses) {
            let mut shuffle = boxed(|| Shuffle::new(kernel));
            if shuffle.prepare(plan, cycles, uses).is_some() {
                let cycles = shuffle.cycles();
                return (Kernel::Shuffle(shuffle), cycles);
            }
        }
        if is_paced && let Some(cut) = Cut::find(plan, level, cycles / 2, uses) {
            candidate = Candidate::Masked(cut);
        }
        let kernel = match candidate {
            Candidate::Transpose(choice) => {
                let mut transpose = boxed(|| Transpose::new(&choice));
                transpose.prepare(plan, &choice);
                Kernel::Transpose(transpose)
            }
            Candidate::Masked(cut) => Kernel::Masked(Box::new(Masked::new(plan, cut))),
            Candidate::Moves => {
                Kernel::Moves(Box::new(Moves::new(plan, if is_paced { &PLAIN } else { level })))
            }
        };
        (kernel, cycles)
    }

    /// # Safety
    ///
    /// The plan is valid at these pointers.
    #[inline]
    pub unsafe fn run(&self, dst: *mut u8, src: *const u8, background: Option<&mut Background>) {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Kernel::Transpose(transpose) => transpose.run(dst, src, background),
                Kernel::Shuffle(shuffle) => shuffle.run(dst, src, background),
                Kernel::Convert(convert) => convert.run(dst, src, background),
                Kernel::Masked(masked) => masked.run(dst, src, background),
                Kernel::Moves(moves) => moves.run(dst, src, background),
            }
        }
    }
}

/// Chooses and runs in one go, with the tables on the stack.
///
/// # Safety
///
/// The plan is valid at these pointers, and the processor has the level.
#[inline]
pub(super) unsafe fn run_once(plan: &Plan, level: &'static Level, dst: *mut u8, src: *const u8) {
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
            Candidate::Masked(cut) => Masked::new(plan, cut).run(dst, src, None),
            Candidate::Moves => Moves::new(plan, level).run(dst, src, None),
        }
    }
}

/// # Safety
///
/// As for `run_once`.
#[inline]
unsafe fn transpose_once(plan: &Plan, choice: &Choice, dst: *mut u8, src: *const u8) {
    let mut transpose = Transpose::new(choice);
    transpose.prepare(plan, choice);
    // SAFETY: the caller's promise.
    unsafe { transpose.run(dst, src, None) }
}

/// Kept out of line, so that only copies that try it pay for its large stack frame.
///
/// # Safety
///
/// As for `run_once`.
#[inline(never)]
unsafe fn try_shuffle(
    plan: &Plan,
    kernel: ShuffleFn,
    rival: usize,
    dst: *mut u8,
    src: *const u8,
) -> bool {
    let mut shuffle = Shuffle::new(kernel);
    // SAFETY: the caller promises that the plan is valid at these pointers.
    shuffle.prepare(plan, rival, 1).map(|()| unsafe { shuffle.run(dst, src, None) }).is_some()
}
