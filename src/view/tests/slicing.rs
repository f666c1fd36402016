use std::{array::from_fn, ops::Bound};

use rand::{RngExt, seq::SliceRandom};

use super::{all_indices, any_size, any_stride};
use crate::{
    Order, Result, Step, Strided, SubviewMut, step,
    support::{Choices, Guarded, explore},
};

type Part<'a> = SubviewMut<'a, u32, 3, Strided>;

/// A view as the list of its elements, in row-major order.
#[derive(Debug, PartialEq)]
struct Model {
    extents: [usize; 3],
    values: Vec<u32>,
}

impl Model {
    fn of(view: &Part) -> Model {
        let values = all_indices(view.extents()).map(|index| view[index]).collect();
        Model { extents: view.extents(), values }
    }

    fn position(&self, [i, j, k]: [usize; 3]) -> usize {
        (i * self.extents[1] + j) * self.extents[2] + k
    }

    fn select(&self, extents: [usize; 3], old: impl Fn([usize; 3]) -> [usize; 3]) -> Model {
        let values = all_indices(extents).map(|index| self.values[self.position(old(index))]);
        Model { extents, values: values.collect() }
    }

    fn keep(&self, kept: &[Vec<usize>; 3]) -> Model {
        self.select(kept.each_ref().map(Vec::len), |index| from_fn(|axis| kept[axis][index[axis]]))
    }

    fn keep_on(&self, axis: usize, kept: Vec<usize>) -> Model {
        let mut all = self.extents.map(|extent| (0..extent).collect());
        all[axis] = kept;
        self.keep(&all)
    }

    fn transposed(&self) -> Model {
        let [a, b, c] = self.extents;
        self.select([c, b, a], |[i, j, k]| [k, j, i])
    }
}

/// Any bounds, and the positions between them if they are in range.
fn any_range(choices: &mut Choices, extent: usize) -> ([Bound<usize>; 2], Option<Vec<usize>>) {
    let [start, end] = [extent / 2, extent].map(|usual| match choices.random_range(0..6) {
        0 => Bound::Included(any_size(choices, usual)),
        1 => Bound::Excluded(any_size(choices, usual)),
        _ => Bound::Unbounded,
    });
    let number = |bound, unbounded: usize, included: u128| match bound {
        Bound::Included(at) => at as u128 + included,
        Bound::Excluded(at) => at as u128 + 1 - included,
        Bound::Unbounded => unbounded as u128,
    };
    let (first, past) = (number(start, 0, 0), number(end, extent, 1));
    let kept = || (first as usize..past as usize).collect();
    ([start, end], (first <= past && past <= extent as u128).then(kept))
}

fn any_steps(choices: &mut Choices, extents: [usize; 3]) -> ([Step; 3], Option<[Vec<usize>; 3]>) {
    let [a, b, c] = extents.map(|extent| {
        let ([start, end], kept) = any_range(choices, extent);
        let by = if choices.random_ratio(1, 3) { any_stride(choices, 3) } else { 1 };
        let kept = kept.filter(|_| by != 0).map(|mut kept| {
            kept.sort_by_key(|&at| at as isize * by.signum());
            kept.into_iter().step_by(by.unsigned_abs()).collect()
        });
        (step((start, end), by), kept)
    });
    ([a.0, b.0, c.0], a.1.zip(b.1).zip(c.1).map(|((a, b), c)| [a, b, c]))
}

#[test]
fn slicing_keeps_the_right_elements() {
    explore(10_000, |choices| {
        let extents: [usize; 3] = from_fn(|_| choices.random_range(1..=6));
        let mut memory = Guarded::new(4 * extents.iter().product::<usize>(), choices.random());
        memory.elements().iter_mut().zip(0u32..).for_each(|(element, value)| *element = value);
        let strides = Strided::strides(extents, [0, 1, 2], 1).unwrap();
        descend(
            choices,
            SubviewMut::from_slice(memory.elements(), extents, strides, 0).unwrap(),
            8,
        );
    });
}

/// Applies `depth` operations, each to the last one's result.
fn descend(choices: &mut Choices, mut view: Part, depth: usize) {
    let model = Model::of(&view);
    assert_eq!(view.to_vec().unwrap(), model.values);
    assert!(view.iter().rev().eq(model.values.iter().rev()));
    assert!(view.rows().flat_map(|row| row.to_vec().unwrap()).eq(model.values.iter().copied()));
    if depth > 0 {
        match change(choices, &mut view, &model) {
            (Ok(part), Some(expected)) => {
                assert_eq!(Model::of(&part), expected);
                descend(choices, part, depth - 1);
            }
            (Err(_), None) => {
                assert_eq!(Model::of(&view), model);
                descend(choices, view, depth - 1);
            }
            (found, expected) => panic!("{model:?} gave {found:?}, and not {expected:?}"),
        }
    }
}

/// What an operation gives, and what it should give unless it must be refused.
fn change<'a>(
    choices: &mut Choices,
    view: &'a mut Part,
    model: &Model,
) -> (Result<Part<'a>>, Option<Model>) {
    let (extents, axis) = (model.extents, any_size(choices, 2));
    let extent = extents.get(axis).copied();
    let at = any_size(choices, extent.unwrap_or(0));
    match choices.random_range(0..8) {
        0 => {
            let ([a, b, c], kept) = any_steps(choices, extents);
            (view.try_subview_mut((a, b, c)), kept.map(|kept| model.keep(&kept)))
        }
        1 => {
            let ([start, end], kept) = any_range(choices, extent.unwrap_or(0));
            let expected = extent.and(kept).map(|kept| model.keep_on(axis, kept));
            (view.try_narrow_mut(axis, (start, end)), expected)
        }
        2 => {
            let mut axes = [axis, 1, 2];
            axes.shuffle(choices);
            let old = |index: [usize; 3]| {
                from_fn(|old| index[axes.iter().position(|&each| each == old).unwrap()])
            };
            let expected = (axis == 0).then(|| model.select(axes.map(|axis| extents[axis]), old));
            (view.try_permuted_mut(axes), expected)
        }
        3 => {
            let expected = extent.map(|extent| model.keep_on(axis, (0..extent).rev().collect()));
            (view.check_axis(axis).map(|()| view.reversed_mut(axis)), expected)
        }
        4 => {
            let expected = extent.filter(|&e| at < e).map(|_| model.keep_on(axis, vec![at]));
            (view.try_index_axis_mut(axis, at).map(|slab| slab.into_insert_axis(axis)), expected)
        }
        5 => {
            let expected =
                extent.filter(|&e| at <= e).map(|e| model.keep_on(axis, (at..e).collect()));
            (view.try_split_at_mut(axis, at).map(|halves| halves.1), expected)
        }
        6 => reshape(choices, view, model),
        _ => {
            let (([a, b, c], to), ([d, e, f], from)) =
                (any_steps(choices, extents), any_steps(choices, extents));
            let copied = to.zip(from).and_then(|(to, from)| {
                let (from, mut values) = (model.keep(&from), model.values.clone());
                (to.each_ref().map(Vec::len) == from.extents).then(|| {
                    for (index, value) in all_indices(from.extents).zip(from.values) {
                        values[model.position(from_fn(|axis| to[axis][index[axis]]))] = value;
                    }
                    Model { extents, values }
                })
            });
            (view.copy_within((a, b, c), (d, e, f)).map(|()| view.view_mut()), copied)
        }
    }
}

fn reshape<'a>(
    choices: &mut Choices,
    view: &'a mut Part,
    model: &Model,
) -> (Result<Part<'a>>, Option<Model>) {
    let [a, b, c] = model.extents;
    let factor = choices.random_range(1..=3);
    let mut extents = [a * b / factor, factor, if choices.random() { c } else { c.min(6) + 1 }];
    extents.shuffle(choices);
    let order = if choices.random() { Order::RowMajor } else { Order::ColumnMajor };
    let reshaped = |model: &Model| match order {
        Order::RowMajor => Model { extents, values: model.values.clone() },
        Order::ColumnMajor => {
            let [a, b, c] = extents;
            Model { extents: [c, b, a], values: model.transposed().values }.transposed()
        }
    };
    // Strides exist if each step along an axis moves by the same number of bytes.
    let address = |index| std::ptr::from_ref(&view[index]).addr() as u32;
    let values = all_indices(model.extents).map(address).collect();
    let has_strides = |addresses: Model| {
        let at = |index| addresses.values[addresses.position(index)];
        all_indices(extents).all(|index| {
            let along = |axis: usize| {
                let next = from_fn(|each| (each == axis && index[axis] > 0) as usize);
                at(next).wrapping_sub(at([0; 3])).wrapping_mul(index[axis] as u32)
            };
            (0..3).map(along).fold(at([0; 3]), u32::wrapping_add) == at(index)
        })
    };
    let is_possible = extents.iter().product::<usize>() == model.values.len()
        && has_strides(reshaped(&Model { extents: model.extents, values }));
    (view.reshape_mut(extents, order), is_possible.then(|| reshaped(model)))
}
