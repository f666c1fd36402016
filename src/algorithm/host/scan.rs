//! A scan on several threads, in one pass over memory.
//!
//! Threads take tiles in order. Each scans its tile alone into a buffer, and *posts* the tile's
//! total to a [`Relay`]. From the relay it gets the total of all earlier tiles. It puts that in
//! front of each of its own totals while those are still in cache, and hands them to the consumer.
//! For a sum from 0:
//!
//! ```text
//!                     tile 0     tile 1      tile 2
//! items               3 1 4      1 5 9       2 6
//! local totals        3 4 8      1 6 15      2 8
//! posted              8          15          8
//! before the tile     0          8           23
//! final totals        3 4 8      9 14 23     25 31
//! ```
//!
//! If the total before a tile is late, as on a busy machine, the tile's buffer is put aside for a
//! second pass. So no thread ever depends on another to go on. The totals are combined in the same
//! order either way.

use std::sync::{
    Mutex,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    rows::{Rows, vectorised},
    threads_for,
    tiles::{Stage, Tiling, tile_in_order},
};
use crate::{
    Result,
    algorithm::{
        consumer::Consumer,
        destination::Slots,
        nest::{Nest, Role},
        source::Items,
    },
    body::{Function, Proof, Value},
    runtime::{sync::lock, threads},
};

/// The items in a tile, whose totals should stay in the cache until they are consumed. Smaller
/// tiles take the relay's lock more often.
const TILE: usize = 8 << 10;
/// A heavy scan has smaller tiles, so that there are about this many, and even a short one keeps
/// all threads busy.
const HEAVY_TILES: usize = 256;
/// How many times a thread spins while it waits for the total before its tile: a few times what a
/// tile takes. With fewer, more tiles leave the cache before their second pass. With more, threads
/// idle behind one that has lost its core.
const PATIENCE: usize = 2000;

/// The running totals around the elements of some rows. Element `k` lies between totals `k` and
/// `k + 1`.
///
/// All but the first are still *local*: they count from the start of their tile. `finish` makes a
/// local total final, by putting the total of all earlier tiles in front of it.
pub struct RunningTotals<'a, T, F> {
    totals: &'a mut [T],
    finish: F,
}

impl<'a, T: Copy, F: Fn(T) -> T> RunningTotals<'a, T, F> {
    /// All the totals, made final in a pass of their own.
    #[inline(always)]
    pub fn finished(self) -> &'a [T] {
        self.totals[1..].iter_mut().for_each(|total| *total = (self.finish)(*total));
        self.totals
    }

    /// The local total after each element, and the function that makes one final. This saves a pass
    /// for a consumer that looks at each total just once.
    ///
    /// The last of these totals is the first of the next rows, and stays local. So a consumer must
    /// not call this for some rows and [`finished`](Self::finished) for others.
    #[inline(always)]
    pub fn local(self) -> (&'a [T], F) {
        (&self.totals[1..], self.finish)
    }
}

/// Turns the tiles' own totals, in any order, into running totals, in order.
struct Relay<T> {
    totals: Mutex<Posted<T>>,
    /// The length of `Posted::before`, which a thread can spin on without the lock.
    known: AtomicUsize,
}

struct Posted<T> {
    /// Each tile's own total, from when it is posted until it is taken into `before`.
    own: Vec<Option<T>>,
    /// Entry `k` is `initial` combined with all tiles before tile `k`, as far as that is known.
    before: Vec<T>,
}

impl<T: Copy> Relay<T> {
    /// Records a tile's own total, and extends `before` as far as the posted totals allow.
    fn post(&self, tile: usize, own: T, combine: impl Fn(T, T) -> T) {
        let mut totals = lock(&self.totals);
        totals.own[tile] = Some(own);
        loop {
            let next = totals.before.len() - 1;
            let Some(own) = totals.own.get_mut(next).and_then(Option::take) else { return };
            let before = totals.before[next];
            // The user's operation runs with no lock held. Only this thread has taken `own[next]`,
            // so no other can extend `before` meanwhile.
            drop(totals);
            let after = combine(before, own);
            totals = lock(&self.totals);
            totals.before.push(after);
            self.known.store(next + 2, Relaxed);
        }
    }

    /// The total before `tile`, if it comes within so many spins.
    fn before(&self, tile: usize, spins: usize) -> Option<T> {
        let is_early = |_: &usize| self.known.load(Relaxed) <= tile;
        (0..spins).take_while(is_early).for_each(|_| std::hint::spin_loop());
        lock(&self.totals).before.get(tile).copied()
    }
}

/// Writes the running totals of the rows' items to `to`, going on from `last` if there is one.
/// Reading and combining in one loop lets the memory work while the processor does.
///
/// # Safety
///
/// As for [`collect`](super::collect).
#[inline(always)]
unsafe fn scan_rows<T: Value, D: Slots<R>, S: Items<R, Item = T>, const R: usize>(
    src: &S,
    rows: &Rows,
    to: *mut T,
    last: Option<T>,
    combine: impl Fn(T, T) -> T,
) {
    vectorised(
        src.is_fast(rows, D::OPERANDS),
        src,
        rows,
        #[inline(always)]
        move |src, rows, is_fast| {
            let mut last = last;
            // SAFETY: the caller's promise.
            unsafe {
                src.for_each(
                    rows,
                    D::OPERANDS,
                    is_fast,
                    #[inline(always)]
                    |at, item| {
                        let total = match last {
                            Some(last) => combine(last, item),
                            None => item,
                        };
                        to.add(at.number()).write(*last.insert(total));
                    },
                )
            }
        },
    )
}

/// Gives `consumer` the running totals of the nest's items, and returns the last total. The nest
/// has the consumer's outputs and then the source's operands.
pub fn scan<T, S, F, C, const R: usize>(
    mut nest: Nest,
    consumer: &C,
    src: &S,
    initial: T,
    op: &F,
    is_heavy: bool,
) -> Result<T>
where
    T: Value,
    S: Items<R, Item = T>,
    F: Function<(T, T), Value = T>,
    C: Consumer<T, R>,
{
    if nest.len() == 0 {
        return Ok(initial);
    }
    nest.simplify(Role::Write);
    let elements = if is_heavy { (nest.len() / HEAVY_TILES).clamp(1, TILE) } else { TILE };
    let Nest { extents, operands, .. } = &nest;
    let tiling = Tiling::new(extents, operands, tile_in_order(extents, elements), extents.len());
    // SAFETY: an operation assigns to no view.
    let combine = |p, q| unsafe { op.call((p, q), &Proof::NONE) };

    // `totals[0]` is kept for the total of all earlier tiles. After it come the running totals of
    // this tile alone.
    let scan_tile = |stage: &Stage, totals: &mut Vec<T>| {
        totals.clear();
        totals.push(initial);
        stage.run(&mut |rows| {
            totals.reserve(rows.elements());
            let (done, last) = (totals.len(), totals[1..].last().copied());
            // SAFETY: the stage is the scan's, and each element gets a total, after those before
            // it.
            unsafe {
                scan_rows::<T, C::Slots, S, R>(
                    src,
                    rows,
                    totals.as_mut_ptr().add(done),
                    last,
                    combine,
                );
                totals.set_len(done + rows.elements());
            }
        });
        totals[totals.len() - 1]
    };
    // Hands a scanned tile to the consumer, given the total before it.
    let finish_tile = |stage: &Stage, totals: &mut [T], before: T| {
        totals[0] = before;
        let (mut left, finish) = (totals, move |total| combine(before, total));
        stage.run(&mut |rows| {
            let totals = RunningTotals { totals: &mut left[..=rows.elements()], finish };
            // SAFETY: the stage is the scan's, and at this thread's tile.
            unsafe { consumer.take(rows, totals) };
            left = &mut std::mem::take(&mut left)[rows.elements()..];
        });
        stage.leave()
    };

    let (tiles, threads) = (tiling.len(), threads_for(nest.len(), is_heavy));
    let totals = Mutex::new(Posted { own: vec![None; tiles], before: vec![initial] });
    let relay = Relay { totals, known: AtomicUsize::new(1) };
    let (next_tile, late) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    // The claims are not used, since they would give each thread a long stretch of tiles. A shared
    // counter hands the tiles out in order, so that the one before is always under way.
    threads::share_loop(tiles, threads, &|_| {
        let (mut stage, mut totals, mut patience) = (Stage::new(&tiling), Vec::new(), PATIENCE);
        for tile in std::iter::repeat_with(|| next_tile.fetch_add(1, Relaxed))
            .take_while(|&tile| tile < tiles)
        {
            stage.enter(tile)?;
            relay.post(tile, scan_tile(&stage, &mut totals), combine);
            let before = relay.before(tile, patience);
            // After one late total the next is likely to be late too, so the thread stops waiting
            // until one comes in time.
            patience = if before.is_some() { PATIENCE } else { 0 };
            match before {
                Some(before) => finish_tile(&stage, &mut totals, before)?,
                None => lock(&late).push((tile, std::mem::take(&mut totals))),
            }
        }
        Ok(())
    })?;

    // The second pass, for the tiles that were put aside.
    let before = |tile| relay.before(tile, 0).expect("every tile has posted its total");
    let late_tiles = lock(&late).len();
    threads::share_loop(late_tiles, threads, &|claims| {
        let mut stage = Stage::new(&tiling);
        claims.into_iter().try_for_each(|_| {
            let (tile, mut totals) = lock(&late).pop().expect("there is one for each claim");
            stage.enter(tile)?;
            finish_tile(&stage, &mut totals, before(tile))
        })
    })?;
    Ok(before(tiles))
}
