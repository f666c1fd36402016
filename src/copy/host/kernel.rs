//! Picks the cheapest kernel for a plan that fits in cache.

use super::{
    background::Background,
    convert::Convert,
    moves::Moves,
    shuffle::Shuffle,
    simd::Level,
    transpose::{Choice, Transpose},
};
use crate::copy::plan::Plan;

/// A transpose this fast, in bytes a cycle, is taken without looking at the other kernels.
const FAST_ENOUGH: usize = 10;

/// A kernel with its tables, to be run many times.
pub(super) enum Kernel {
    Transpose(Box<Transpose>),
    Shuffle(Box<Shuffle>),
    Moves(Box<Moves>),
    Convert(Box<Convert>),
}

/// The transpose if it beats plain moves, and the cycles of the better of the two.
#[inline]
fn transpose_or_moves(plan: &Plan, levels: &[Level]) -> (Option<Choice>, usize) {
    match Choice::find(plan, levels) {
        Some(choice) if choice.cycles * FAST_ENOUGH <= plan.bytes() => {
            (Some(choice), choice.cycles)
        }
        choice => {
            let moves = Moves::cycles(plan);
            let choice = choice.filter(|choice| choice.cycles <= moves);
            (choice, choice.map_or(moves, |choice| choice.cycles))
        }
    }
}

impl Kernel {
    /// The kernel that is cheapest over `uses` runs, and the cycles that one should take.
    pub fn choose(plan: &Plan, levels: &[Level], uses: usize) -> (Kernel, usize) {
        if let Some(convert) = plan.cast.map(|cast| Convert::prepare(plan, cast)) {
            let cycles = convert.cycles();
            return (Kernel::Convert(Box::new(convert)), cycles);
        }
        let (transpose, cycles) = transpose_or_moves(plan, levels);
        if let Some(shuffle) = Shuffle::prepare(plan, levels, cycles, uses) {
            let cycles = shuffle.cycles();
            return (Kernel::Shuffle(Box::new(shuffle)), cycles);
        }
        let kernel = match transpose {
            Some(choice) => {
                Kernel::Transpose(Transpose::prepare(plan, &choice, |t| Box::new(t.clone())))
            }
            None => Kernel::Moves(Box::new(Moves::prepare(plan))),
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
                Kernel::Moves(moves) => moves.run(dst, src, background),
            }
        }
    }
}

/// Chooses and runs in one go, with the tables on the stack.
///
/// # Safety
///
/// The plan is valid at these pointers, and the processor has the levels.
#[inline]
pub(super) unsafe fn run_once(plan: &Plan, levels: &[Level], dst: *mut u8, src: *const u8) {
    let (transpose, cycles) = transpose_or_moves(plan, levels);
    // SAFETY: the caller's promise.
    unsafe {
        if Shuffle::might_beat(plan, cycles, 1) && try_shuffle(plan, levels, cycles, dst, src) {
            return;
        }
        match transpose {
            Some(choice) => Transpose::prepare(plan, &choice, |kernel| kernel.run(dst, src, None)),
            None => Moves::prepare(plan).run(dst, src, None),
        }
    }
}

/// Kept out of line, so that only copies that try it pay for its large stack frame.
///
/// # Safety
///
/// As for `run_once`.
#[inline(never)]
unsafe fn try_shuffle(
    plan: &Plan,
    levels: &[Level],
    rival: usize,
    dst: *mut u8,
    src: *const u8,
) -> bool {
    let shuffle = Shuffle::prepare(plan, levels, rival, 1);
    // SAFETY: the caller promises that the plan is valid at these pointers.
    shuffle.as_ref().map(|shuffle| unsafe { shuffle.run(dst, src, None) }).is_some()
}
