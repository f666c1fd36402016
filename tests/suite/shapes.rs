//! Reshaping, splitting, fields, and copies within a view.

use rand::{RngExt, seq::SliceRandom};
use stridekit::{
    Error, LayoutLeft, LayoutRight, MemSpace, Order, Strided, Subview, View, deep_copy, step,
};

use crate::{elements, holding, support::seeded};

on_host_and_gpu!(
    axes_come_and_go,
    reshape_follows_the_stated_order,
    halves_are_written_at_once,
    copies_within,
    fields_and_components
);

fn axes_come_and_go<M: MemSpace>(space: &M) {
    let a = holding::<u8, 2, LayoutRight, M>([2, 3], 0..6, space);
    let transposed: Subview<u8, 2, LayoutLeft, M> = a.transposed();
    assert_eq!(elements(&transposed), [0, 3, 1, 4, 2, 5]);
    assert_eq!(elements(&a.reversed(1)), [2, 1, 0, 5, 4, 3]);
    assert_eq!(elements(&a.index_axis(1, 2)), [2, 5]);
    let widened: Subview<u8, 3, LayoutRight, M> = a.insert_axis(1);
    assert_eq!((widened.strides(), elements(&widened.remove_axis(1))), ([3, 3, 1], elements(&a)));
    assert_eq!(
        elements(&widened.subview((.., .., 2..)).broadcast([1, 2, 2, 1]).unwrap()),
        [2, 2, 5, 5]
    );
    assert!(a.try_index_axis(0, 2).is_err());
    assert!(
        a.broadcast([2, 4]).is_err()
            && a.broadcast([6]).is_err()
            && a.broadcast([usize::MAX, 2, 3]).is_err()
    );
    assert_eq!(a.narrow(0, 1..).as_layout::<LayoutLeft>().unwrap().strides(), [1, 1]);
    assert!(
        a.narrow(1, 1..)
            .as_layout::<LayoutRight>()
            .unwrap_err()
            .to_string()
            .contains("is not LayoutRight")
    );
}

fn reshape_follows_the_stated_order<M: MemSpace>(space: &M) {
    let cube = holding::<u8, 3, LayoutLeft, M>([2, 2, 2], 0..8, space);
    assert!(cube.reshape([8], Order::RowMajor).unwrap_err().to_string().contains("takes a copy"));
    assert!(matches!(cube.reshape([9], Order::ColumnMajor), Err(Error::LengthMismatch { .. })));
    assert_eq!(
        elements(&cube.copy_as::<LayoutRight, M>(space).unwrap().into_reshaped([8]).unwrap()),
        [0, 4, 2, 6, 1, 5, 3, 7]
    );
    assert_eq!(
        elements(&cube.reshape([2, 4], Order::ColumnMajor).unwrap()),
        [0, 2, 4, 6, 1, 3, 5, 7]
    );
}

/// A reshape must succeed exactly when some strides give the sequence, and then give it.
#[test]
fn random_reshapes() {
    let mut rng = seeded(31);
    let whole = View::<isize, 3>::from_vec([6, 4, 12], (0..288).collect()).unwrap();
    for _ in 0..3000 {
        let mut axes = [0, 1, 2];
        axes.shuffle(&mut rng);
        let steps = [0; 3].map(|_| [1, 1, 1, -1, 2, 12][rng.random_range(0..6)]);
        let part = whole
            .subview((step(.., steps[0]), step(.., steps[1]), step(.., steps[2])))
            .permuted(axes);
        let mut extents = [part.len(), 1, 1, 1];
        for factor in [2, 2, 2, 3, 2, 3] {
            if extents[0].is_multiple_of(factor) {
                extents[0] /= factor;
                extents[rng.random_range(0..4)] *= factor;
            }
        }
        let listed = View::<isize, 4>::from_vec(extents, elements(&part)).unwrap();
        let stride = |axis: usize| {
            listed
                .get(std::array::from_fn(|a| (a == axis) as usize))
                .map_or(0, |next| next - listed[[0; 4]])
        };
        let is_strided = listed.indexed_iter().all(|(index, &value)| {
            value == (0..4).fold(listed[[0; 4]], |at, a| at + index[a] as isize * stride(a))
        });
        match part.reshape(extents, Order::RowMajor) {
            Ok(reshaped) => assert_eq!(elements(&reshaped), elements(&part)),
            Err(error) => assert!(!is_strided, "{error}"),
        }
    }
}

fn halves_are_written_at_once<M: MemSpace>(space: &M) {
    let mut a = View::<u16, 2, LayoutRight, M>::zeros_in([3000, 501], space).unwrap();
    let (mut left, mut right) = a.split_at_mut(1, 7);
    std::thread::scope(|scope| {
        scope.spawn(|| left.fill(1).unwrap());
        right.fill(2).unwrap();
    });
    assert!(elements(&a).chunks(501).all(|row| row[..7] == [1; 7] && row[7..] == [2; 494]));
    assert!(a.try_split_at_mut(1, 502).is_err() && a.split_at(0, 3000).1.is_empty());
}

fn copies_within<M: MemSpace>(space: &M) {
    let mut square = holding::<u8, 2, LayoutRight, M>([4, 4], 0..16, space);
    square.copy_within((.., 0), (.., 1)).unwrap();
    assert_eq!(elements(&square)[..8], [1, 1, 2, 3, 5, 5, 6, 7]);
    square.copy_within((1, ..), (.., 2)).unwrap();
    assert_eq!(elements(&square)[4..8], [2, 6, 10, 14]);
    assert!(matches!(square.copy_along(0, ..2, ..3), Err(Error::ExtentMismatch { .. })));

    let mut rng = seeded(32);
    for _ in 0..200 {
        let mut a = holding::<u32, 2, LayoutLeft, M>([40, 9], 0..360, space);
        let count = rng.random_range(1..10);
        let [to, from] = [0, 1].map(|_| {
            let (first, by) = (rng.random_range(0..12), rng.random_range(1..4));
            step(first..=first + (count - 1) * by, by as isize * if rng.random() { 1 } else { -1 })
        });
        let (before, mut expected) = (a.clone(), a.clone());
        deep_copy(&mut expected.subview_mut((to, 1..)), &before.subview((from, ..8))).unwrap();
        a.copy_within((to, 1..), (from, ..8)).unwrap();
        assert_eq!(elements(&a), elements(&expected), "{to:?} from {from:?}");
    }
}

#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: [f32; 3],
    id: u16,
    kind: u16,
}

fn fields_and_components<M: MemSpace>(space: &M) {
    let particle = |i: u16| Particle { position: [i.into(), 0.5, -f32::from(i)], id: i, kind: 9 };
    let mut all = holding::<Particle, 1, LayoutRight, M>([50], (0..50).map(particle), space);
    assert!(elements(&all.reversed(0).field(|p| &p.id).unwrap()).into_iter().eq((0..50).rev()));
    all.field_mut(|p| &p.kind).unwrap().fill(3).unwrap();
    assert_eq!(elements(&all)[7], Particle { kind: 3, ..particle(7) });
    let positions = all.field_components(|p| &p.position).unwrap();
    assert_eq!(elements(&positions)[6..9], [2.0, 0.5, -2.0]);
    assert!(all.field(|p| &p.position).unwrap_err().to_string().contains("field_components"));
    assert!(all.field(|_| &7u8).is_err() && positions.as_arrays::<3, 1>().is_err());

    let table = positions.copy_as::<LayoutRight, M>(space).unwrap();
    let points: Subview<[f32; 3], 1, Strided, M> = table.as_arrays().unwrap();
    assert_eq!(
        (elements(&points)[4], elements(&points.components().unwrap())),
        ([4.0, 0.5, -4.0], elements(&table))
    );
    assert!(table.as_arrays::<2, 1>().is_err() && table.reversed(1).as_arrays::<3, 1>().is_err());
}
