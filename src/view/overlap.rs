//! Checking that no copy of a batch writes an element that any of them also writes or reads.
//!
//! A view may have thousands of regions, too many to compare each with each. So a plane parts them
//! into those that reach below it and those that reach above it, again and again, and only the few
//! that stay together are compared.

use crate::{Error, Result, layout::slicing::Positions};

/// So few pairs are compared sooner than parted.
const FEW_PAIRS: usize = 256;

/// The elements of a view that one side of a copy touches. There is at least one.
pub(super) struct Claim<const R: usize> {
    pub copy: usize,
    pub writes: bool,
    pub view: usize,
    pub positions: [Positions; R],
}

pub(super) fn check<const R: usize>(mut claims: Vec<Claim<R>>) -> Result<()> {
    claims.sort_by_key(|claim| claim.view);
    let views = claims.chunk_by(|a, b| a.view == b.view);
    let mut groups: Vec<Vec<&Claim<R>>> = views.map(|claims| claims.iter().collect()).collect();
    while let Some(group) = groups.pop() {
        match halves(&group) {
            Some(halves) => groups.extend(halves),
            None => compare(&group)?,
        }
    }
    Ok(())
}

/// How many pairs `compare` would look at.
fn pairs<const R: usize>(group: &[&Claim<R>]) -> usize {
    group.iter().filter(|claim| claim.writes).count().saturating_mul(group.len())
}

/// The two sides of the best plane, if that leaves clearly fewer pairs. A claim may be on both.
fn halves<'c, const R: usize>(group: &[&'c Claim<R>]) -> Option<[Vec<&'c Claim<R>>; 2]> {
    let whole = pairs(group);
    if whole <= FEW_PAIRS {
        return None;
    }
    let parted = |axis: usize, plane: usize| -> [Vec<_>; 2] {
        let below = group.iter().copied().filter(|claim| claim.positions[axis].low < plane);
        let above = group.iter().copied().filter(|claim| claim.positions[axis].high >= plane);
        [below.collect(), above.collect()]
    };
    let on_axis = |axis: usize| {
        let writers = group.iter().filter(|claim| claim.writes);
        let mut written: Vec<_> = writers.map(|claim| claim.positions[axis]).collect();
        let middle = written.len() / 2;
        let median = *written.select_nth_unstable_by_key(middle, |each| each.low).1;
        [median.low, median.high + 1].map(|plane| parted(axis, plane))
    };
    let left = |[below, above]: &[Vec<_>; 2]| pairs(below).saturating_add(pairs(above));
    (0..R).flat_map(on_axis).min_by_key(left).filter(|best| left(best) < whole - whole / 8)
}

fn compare<const R: usize>(group: &[&Claim<R>]) -> Result<()> {
    for (place, writer) in group.iter().enumerate().filter(|(_, claim)| claim.writes) {
        // Earlier writers have been compared with this one.
        let others = group[..place].iter().filter(|claim| !claim.writes).chain(&group[place + 1..]);
        for other in others {
            if (0..R).all(|axis| writer.positions[axis].meet(other.positions[axis])) {
                let verb = if other.writes { "also writes" } else { "reads" };
                return Err(Error::InvalidArgument(format!(
                    "regions of view {} overlap: copy {} of the batch writes elements that copy {} {verb}",
                    writer.view, writer.copy, other.copy
                )));
            }
        }
    }
    Ok(())
}
