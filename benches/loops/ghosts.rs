//! Packing the boundary regions of mesh blocks, each into a buffer of its own.

use std::{array, ops::Range};

use rayon::prelude::*;
use stridekit::{CopyBatch, MemSpace, Region, Result, deep_copy_many};

use crate::{
    Timer, by_hand,
    input::{Array, filled, sum_of_squares, uniform},
};

const VARIABLES: usize = 5;
const MANY: usize = 64;

type Ranges = [Range<usize>; 4];

/// The 26 regions that a block's neighbours need: two cells deep, for every variable.
fn regions(n: usize) -> Vec<Ranges> {
    let side = |number: usize| [2..4, 2..n + 2, n..n + 2][number % 3].clone();
    let region = |number| [0..VARIABLES, side(number / 9), side(number / 3), side(number)];
    (0..27).filter(|&number| number != 13).map(region).collect()
}

/// The blocks, and the buffers of each in turn.
fn mesh<M: MemSpace>(space: &M, n: usize, count: usize) -> Result<[Vec<Array<f64, 4, M>>; 2]> {
    let blocks = (0..count).map(|_| filled([VARIABLES, n + 4, n + 4, n + 4], (0.0, 1.0), space));
    let buffer = |region: Ranges| Array::zeros_in(region.map(|range| range.len()), space);
    let buffers = (0..count).flat_map(|_| regions(n)).map(buffer);
    Ok([blocks.collect::<Result<_>>()?, buffers.collect::<Result<_>>()?])
}

/// One block, planned anew in each step.
pub fn ghosts<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let ([blocks, mut buffers], regions) = (mesh(space, n, 1)?, regions(n));
    timer(&mut || {
        let parts = regions.iter().map(|region| blocks[0].subview(region.clone()));
        deep_copy_many(buffers.iter_mut().zip(parts))
    });
    buffers.iter().map(sum_of_squares).sum()
}

/// Many blocks, planned once.
pub fn ghosts_many<M: MemSpace>(space: &M, n: usize, timer: Timer) -> Result<f64> {
    let [blocks, mut buffers] = mesh(space, n, MANY)?;
    let parts =
        (0..MANY).flat_map(|block| regions(n).into_iter().map(move |r| Region::new(block, r)));
    let mut pack = CopyBatch::new(&buffers, &blocks, (0..).map(Region::whole).zip(parts))?;
    timer(&mut || pack.run(&mut buffers, &blocks));
    buffers.iter().map(sum_of_squares).sum()
}

pub fn ghosts_by_hand(n: usize, timer: by_hand::Timer) -> f64 {
    pack_by_hand(n, 1, timer)
}

pub fn ghosts_many_by_hand(n: usize, timer: by_hand::Timer) -> f64 {
    pack_by_hand(n, MANY, timer)
}

fn pack_by_hand(n: usize, count: usize, timer: by_hand::Timer) -> f64 {
    let (side, regions) = (n + 4, regions(n));
    let blocks = vec![by_hand::vector(VARIABLES * side.pow(3), uniform); count];
    let buffer = |region: &Ranges| vec![0.0; region.iter().map(Range::len).product()];
    let mut buffers: Vec<Vec<f64>> = (0..count).flat_map(|_| &regions).map(buffer).collect();
    timer(&mut || {
        buffers.par_iter_mut().enumerate().for_each(|(number, buffer)| {
            let block = &blocks[number / regions.len()];
            let [vs, is, js, ks] = array::from_fn(|axis| &regions[number % regions.len()][axis]);
            let mut rows = buffer.chunks_exact_mut(ks.len());
            for v in vs.clone() {
                for i in is.clone() {
                    for (j, row) in js.clone().zip(&mut rows) {
                        row.copy_from_slice(
                            &block[((v * side + i) * side + j) * side..][ks.clone()],
                        );
                    }
                }
            }
        })
    });
    buffers.iter().map(|buffer| by_hand::sum_of_squares(buffer)).sum()
}
