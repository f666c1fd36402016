//! Periodic ghost cells, against remainders worked out index by index.

use rand::RngExt;
use stridekit::{CopyBatch, Host, LayoutLeft, MemSpace, View};
use support::{all_indices, elements, scaled, seeded};

use crate::{Array, numbered};

on_host_and_gpu!(ghost_cells_repeat_the_interior, a_field_needs_an_interior);

/// The field is a part of a larger view, and its ghost cells may be wider than its interior.
fn ghost_cells_repeat_the_interior<M: MemSpace>(space: &M) {
    let mut rng = seeded(5);
    for round in 0..scaled(60) {
        let widths = [0; 3].map(|_| rng.random_range(0..4));
        let interior = [3, 9, 40].map(|most| rng.random_range(1..=most));
        let field = [0, 1, 2].map(|axis| 1..1 + interior[axis] + 2 * widths[axis]);
        let extents = field.clone().map(|range| range.end + 2);
        let mut whole: View<u64, 3, LayoutLeft, M> = numbered(extents, 0, space);
        let mut part = whole.subview_mut(field.clone());
        match round % 2 {
            0 => part.wrap_ghosts(widths).unwrap(),
            _ => CopyBatch::periodic(&part, widths).unwrap().run_within([part]).unwrap(),
        }
        let before: View<u64, 3, LayoutLeft> = numbered(extents, 0, &Host);
        let mut expected = before.clone();
        for index in all_indices(extents) {
            if (0..3).all(|axis| field[axis].contains(&index[axis])) {
                expected[index] = before[[0, 1, 2].map(|axis| {
                    let first = 1 + widths[axis];
                    first + (index[axis] + 4 * interior[axis] - first) % interior[axis]
                })];
            }
        }
        assert!(elements(&whole) == elements(&expected), "{interior:?} with {widths:?}");
    }
}

fn a_field_needs_an_interior<M: MemSpace>(space: &M) {
    let mut field: Array<u32, 2, M> = numbered([5, 4], 0, space).with_label("rho");
    let before = elements(&field);
    for widths in [[1, 2], [1, usize::MAX]] {
        let message = field.wrap_ghosts(widths).unwrap_err().to_string();
        assert!(message.contains("no interior along axis 1 of \"rho\""), "{message}");
    }
    field.subview_mut((..0, ..)).wrap_ghosts([0, 1]).unwrap();
    assert_eq!(elements(&field), before);
}
