//! From one decomposition of a global array to another.

use std::{marker::PhantomData, ops::Range};

use bytemuck::{Pod, Zeroable};
use mpi::{topology::SimpleCommunicator, traits::*};

use super::{
    block::{Block, Point, check_types, disagreement, point},
    collective::{duplicate, from_all, on_all},
    exchange::{Exchange, Staging},
};
use crate::{Element, Error, Layout, MemSpace, Result, View, ViewRef};

/// Part `index` of `0..extent`, cut into `parts` that differ in length by at most 1.
///
/// ```
/// assert_eq!(stridekit::mpi::share(10, 4, 1), 2..5);
/// ```
///
/// # Panics
///
/// Unless `index` is in `0..parts`.
pub fn share(extent: usize, parts: i32, index: i32) -> Range<usize> {
    assert!((0..parts).contains(&index), "there is no part {index} among {parts}");
    let edge = |index: i32| (extent as u128 * index as u128 / parts as u128) as usize;
    edge(index)..edge(index + 1)
}

/// A planned move of a global array between two sets of blocks, such as the slabs or pencils before
/// and after the transpose of a distributed FFT. Only its first run allocates.
///
/// ```no_run
/// use stridekit::{LayoutLeft, View, mpi::{Redistribution, rsmpi::{self, traits::*}, share}};
///
/// let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
/// let world = universe.world();
/// let own = share(512, world.size(), world.rank());
/// let rows = View::<f64, 2>::zeros([own.len(), 512])?;
/// let mut columns = View::<f64, 2, LayoutLeft>::zeros([512, own.len()])?;
/// let mut plan = Redistribution::new(&world, [512, 512], &columns, [0, own.start], &rows, [own.start, 0])?;
/// plan.run(&mut columns, &rows)?;
/// # Ok::<(), stridekit::Error>(())
/// ```
pub struct Redistribution<T, const R: usize> {
    communicator: SimpleCommunicator,
    exchange: Exchange,
    staging: Staging,
    own: Declared,
    element: PhantomData<T>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Declared {
    global: Point,
    dst: Block,
    src: Block,
}

impl<T: Element + Pod, const R: usize> Redistribution<T, R> {
    /// Plans for views with the extents, strides and kinds of space of `dst` and `src`. Each start is
    /// the index, in an array of extents `global`, of that view's first element. Every rank must
    /// call this, and a rank with nothing to give or take passes an empty view.
    ///
    /// # Errors
    ///
    /// On all ranks, if they differ in type, rank or `global`, if a block leaves the array, if
    /// sources overlap, or if none holds an element that is wanted.
    pub fn new(
        communicator: &impl Communicator,
        global: [usize; R],
        dst: &ViewRef<T, R, impl Layout, impl MemSpace>,
        dst_start: [usize; R],
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
        src_start: [usize; R],
    ) -> Result<Self> {
        Self::on(duplicate(communicator)?, global, (dst, dst_start), (src, src_start))
    }

    fn on(
        communicator: SimpleCommunicator,
        global: [usize; R],
        (dst, dst_start): (&ViewRef<T, R, impl Layout, impl MemSpace>, [usize; R]),
        (src, src_start): (&ViewRef<T, R, impl Layout, impl MemSpace>, [usize; R]),
    ) -> Result<Self> {
        let own = Declared {
            global: point(global),
            dst: Block::of(dst, dst_start),
            src: Block::of(src, src_start),
        };
        let declared = from_all(&communicator, own);
        let (targets, sources): (Vec<Block>, Vec<Block>) =
            declared.iter().map(|each| (each.dst, each.src)).unzip();
        check_types(&sources)?;
        for (rank, each) in declared.iter().enumerate() {
            let (first, global) = (&declared[0].global[..R], &each.global[..R]);
            let leaves = |block: &Block| {
                block.len() > 0
                    && (0..R).any(|axis| block.start[axis] + block.extents[axis] > global[axis])
            };
            if global != first {
                return Err(disagreement(format!(
                    "the array has extents {first:?} on rank 0, and {global:?} on rank {rank}"
                )));
            } else if let Some(block) = [each.dst, each.src].into_iter().find(leaves) {
                let start = &block.start[..R];
                return Err(Error::InvalidArgument(format!(
                    "rank {rank}'s {block} at {start:?} leaves the array of {global:?}"
                )));
            }
        }

        let (rank, mut exchange, mut staging) =
            (communicator.rank() as usize, Exchange::default(), Staging::default());
        let prepared = dst.raw.mapping.check_distinct().and_then(|()| {
            exchange.add_all(rank, &targets, &sources, &[0; _], true);
            check_cover(rank, &sources, exchange.received, dst.len())?;
            staging.reserve(exchange.staging_bytes, [dst.space().place(), src.space().place()])
        });
        on_all(&communicator, prepared)?;
        Ok(Redistribution { communicator, exchange, staging, own, element: PhantomData })
    }

    /// Moves the data. Every rank must call this.
    ///
    /// # Errors
    ///
    /// If the views are not what was planned for: here, and on the ranks that expected data from here.
    pub fn run(
        &mut self,
        dst: &mut ViewRef<T, R, impl Layout, impl MemSpace>,
        src: &ViewRef<T, R, impl Layout, impl MemSpace>,
    ) -> Result<()> {
        let as_planned = Block::of(dst, [0; R])
            .check_is(&self.own.dst)
            .and(Block::of(src, [0; R]).check_is(&self.own.src));
        let views = as_planned.map(|()| (dst.memory(), src.memory()));
        // SAFETY: the views are as planned, `dst` is exclusive, and any bytes are a `T`.
        unsafe { self.exchange.run(&self.communicator, &self.staging, views, |_| Ok(())) }
    }
}

fn check_cover(rank: usize, sources: &[Block], received: usize, wanted: usize) -> Result<()> {
    let overlaps =
        |&other: &usize| other != rank && sources[rank].part(&sources[other], |_| 0).is_some();
    if let Some(other) = (0..sources.len()).find(overlaps) {
        return Err(disagreement(format!("the sources of ranks {rank} and {other} overlap")));
    } else if received != wanted {
        return Err(disagreement(format!(
            "rank {rank} wants {wanted} elements, but the sources hold {received} for it"
        )));
    }
    Ok(())
}

/// Collects a global array on the host of rank `root`, which alone gets `Some`. Every rank must call
/// this with its block, and that block's start, as for [`Redistribution::new`].
///
/// ```no_run
/// use stridekit::{View, mpi::{gather, rsmpi::{self, traits::*}, share}};
///
/// let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
/// let world = universe.world();
/// let own = share(512, world.size(), world.rank());
/// let rows = View::<f64, 2>::zeros([own.len(), 512])?;
/// if let Some(whole) = gather(&world, 0, [512, 512], &rows, [own.start, 0])? {
///     println!("{whole}");
/// }
/// # Ok::<(), stridekit::Error>(())
/// ```
pub fn gather<T: Element + Pod, const R: usize>(
    communicator: &impl Communicator,
    root: i32,
    global: [usize; R],
    block: &ViewRef<T, R, impl Layout, impl MemSpace>,
    start: [usize; R],
) -> Result<Option<View<T, R>>> {
    let (communicator, is_root) = (duplicate(communicator)?, communicator.rank() == root);
    let roots = from_all(&communicator, root);
    if roots.iter().any(|&other| other != root) || !(0..communicator.size()).contains(&root) {
        return Err(disagreement(format!(
            "the roots {roots:?} are not one rank of the communicator"
        )));
    }
    let mut whole = on_all(&communicator, View::zeros(if is_root { global } else { [0; R] }))?;
    Redistribution::on(communicator, global, (&whole, [0; R]), (block, start))?
        .run(&mut whole, block)?;
    Ok(is_root.then_some(whole))
}

impl<T, const R: usize> std::fmt::Debug for Redistribution<T, R> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Redistribution")
            .field("global", &&self.own.global[..R])
            .finish_non_exhaustive()
    }
}
