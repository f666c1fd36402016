//! A scan in one pass over memory.
//!
//! Threads take blocks in order. Each scans its block alone, posts the block's total, and applies
//! the total before the block while that is still in cache. If that total is late, as on a busy
//! machine, the block is left for a second pass, so no thread ever depends on another.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    share,
    tiles::{Stage, Tiling},
};
use crate::{
    MemSpace, Result,
    algorithm::{
        Source, Values,
        nest::{Nest, Operand, Role},
        reduce::Plain,
        value::Internal,
    },
    runtime::sync::lock,
};

const BLOCK: usize = 8 << 10;
/// A few times what a block takes.
const PATIENCE: usize = 2000;

/// Turns the blocks' own totals, in any order, into running totals, in order.
struct Relay<P> {
    totals: Mutex<Totals<P>>,
    /// The length of `before`, to spin on.
    known: AtomicUsize,
}

struct Totals<P> {
    /// Those that have been posted, and not yet taken into `before`.
    own: Vec<Option<P>>,
    before: Vec<P>,
}

impl<P: Copy> Relay<P> {
    fn post(&self, block: usize, own: P, combine: impl Fn(P, P) -> P) {
        let mut totals = lock(&self.totals);
        totals.own[block] = Some(own);
        loop {
            let next = totals.before.len() - 1;
            let Some(own) = totals.own.get_mut(next).and_then(Option::take) else { return };
            let before = totals.before[next];
            drop(totals);
            let after = combine(before, own);
            totals = lock(&self.totals);
            totals.before.push(after);
            self.known.store(next + 2, Relaxed);
        }
    }

    /// The total before `block`, if it comes within so many spins.
    fn before(&self, block: usize, spins: usize) -> Option<P> {
        let is_early = |_: &usize| self.known.load(Relaxed) <= block;
        (0..spins).take_while(is_early).for_each(|_| std::hint::spin_loop());
        lock(&self.totals).before.get(block).copied()
    }
}

/// The nest has one axis, and holds an output for each scalar of the item, then the source.
pub fn scan<S: Source<1, M>, M: MemSpace, const INCLUSIVE: bool>(
    nest: &Nest,
    src: &S,
    identity: Plain<S, 1, M>,
    op: &(impl Fn(S::Item, S::Item) -> S::Item + Sync),
) -> Result<()> {
    let tiling = Tiling::new(nest, BLOCK, false);
    let blocks = tiling.grid[0];
    let totals = Mutex::new(Totals { own: vec![None; blocks], before: vec![identity] });
    let relay = Relay { totals, known: AtomicUsize::new(1) };
    let apply = |stage: &Stage, before| {
        stage.run(&mut |rows| {
            rows.for_each(
                #[inline(always)]
                move |at| {
                    op(Values::constant(before), Values::load(&mut { at })).store(&mut { at })
                },
            )
        })
    };
    let (next_block, late) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    share(blocks, nest.len(), &|_| {
        let (mut stage, mut patience) = (Stage::new(&tiling), PATIENCE);
        for block in std::iter::repeat_with(|| next_block.fetch_add(1, Relaxed))
            .take_while(|&block| block < blocks)
        {
            stage.enter(&[block])?;
            let mut own = S::Item::constant(identity);
            // Every part is contiguous, so the block is one row.
            stage.run(&mut |rows| {
                let (rows, mut total) = (*rows, own);
                for at in (0..rows.len).map(|column| rows.at(0, column)) {
                    let next = op(total, src.item(&mut at.after::<S::Item, M>()));
                    if INCLUSIVE { next } else { total }.store(&mut { at });
                    total = next;
                }
                own = total;
            });
            let combine = |p, q| op(Values::constant(p), Values::constant(q)).plain(Internal);
            relay.post(block, own.plain(Internal), combine);
            let before = relay.before(block, patience);
            patience = if before.is_some() { PATIENCE } else { 0 };
            match before {
                Some(_) if block == 0 => {}
                Some(before) => apply(&stage, before),
                None => lock(&late).push(block),
            }
            stage.leave()?;
        }
        Ok(())
    })?;

    let late = std::mem::take(&mut *lock(&late));
    if late.is_empty() {
        return Ok(());
    }
    let mut results = Nest::default();
    let updated = |output: &Operand| Operand { role: Role::Update, ..output.clone() };
    (results.extents, results.operands) =
        (nest.extents.clone(), nest.outputs().iter().map(updated).collect());
    let tiling = Tiling::new(&results, BLOCK, false);
    share(late.len(), late.len() * BLOCK, &|claims| {
        let mut stage = Stage::new(&tiling);
        claims.map(|item| late[item]).try_for_each(|block| {
            stage.enter(&[block])?;
            apply(&stage, relay.before(block, 0).expect("every block has posted its total"));
            stage.leave()
        })
    })
}
