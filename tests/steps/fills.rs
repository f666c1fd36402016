//! Small fills, which a GPU does in one launch.

use std::fmt::Debug;

use bytemuck::Pod;
use rand::RngExt;
use stridekit::{Element, Host, MemSpace, step};
use support::{elements, scaled, seeded};

use crate::{Array, numbered, value};

on_host_and_gpu!(fills_write_their_region_and_nothing_else);

fn check<T: Element + Pod + PartialEq + Debug, M: MemSpace>(space: &M) {
    let mut rng = seeded(size_of::<T>() as u64);
    for round in 0..scaled(40) {
        let extents = [rng.random_range(1..40), 4 * rng.random_range(1..30)];
        let [rows, columns] = extents.map(|extent| match rng.random() {
            true => 0..extent,
            false => rng.random_range(0..=extent / 2)..rng.random_range(extent / 2..=extent),
        });
        let by = [1, 1, -1, 3][round % 4];
        let mut view: Array<T, 2, M> = numbered(extents, 0, space);
        view.subview_mut((rows.clone(), step(columns.clone(), by))).fill(value(9999)).unwrap();
        let mut expected: Array<T, 2, Host> = numbered(extents, 0, &Host);
        for i in rows {
            columns.clone().step_by(by.unsigned_abs()).for_each(|j| expected[[i, j]] = value(9999));
        }
        assert!(elements(&view) == elements(&expected), "round {round}, of {extents:?}");
    }
}

fn fills_write_their_region_and_nothing_else(space: &impl MemSpace) {
    check::<u8, _>(space);
    check::<[u8; 3], _>(space);
    check::<u64, _>(space);
    check::<[u32; 5], _>(space);
    check::<[u32; 67], _>(space);
}
