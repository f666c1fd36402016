//! Copies between sliced and permuted views, against ndarray's `assign`.

use proptest::{prelude::*, test_runner::RngSeed};
use stridekit::{Subview, SubviewMut, deep_copy};

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(13), failure_persistence: None, ..Default::default() })]

    #[test]
    fn copies_agree_with_ndarray(
        shape in [1..40usize, 1..40, 1..6, 1..20],
        orders in [Just([0, 1, 2, 3]).prop_shuffle(), Just([0, 1, 2, 3]).prop_shuffle()],
        steps in prop::array::uniform2(prop::array::uniform4(prop::sample::select(&[1, 1, 1, -1, 2, -2isize][..]))),
    ) {
        use ndarray::{Array4, Slice};
        let [mut src, mut dst] = [0, 1].map(|side| {
            let mut extents = [0; 4];
            (0..4).for_each(|axis| extents[orders[side][axis]] = shape[axis] * steps[side][axis].unsigned_abs());
            let mut next = side as u32 * 0x8000_0000..;
            Array4::from_shape_simple_fn(extents, || next.next().unwrap())
        });
        let mut ours = dst.as_slice().unwrap().to_vec();
        let src_values = src.as_slice().unwrap().to_vec();
        let bases = [src.as_ptr(), dst.as_ptr()];
        let [mut from, mut to] = [(&mut src, 0), (&mut dst, 1)].map(|(array, side)| array.view_mut().permuted_axes(orders[side]));
        from.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[0][axis.axis.0]));
        to.slice_each_axis_inplace(|axis| Slice::new(0, None, steps[1][axis.axis.0]));
        to.assign(&from);

        let offset = |first: *const u32, side: usize| (first as usize - bases[side] as usize) / 4;
        let from = Subview::from_slice(&src_values, shape, from.strides().try_into().unwrap(), offset(from.as_ptr(), 0))?;
        let mut into = SubviewMut::from_slice(&mut ours, shape, to.strides().try_into().unwrap(), offset(to.as_ptr(), 1))?;
        deep_copy(&mut into, &from)?;
        prop_assert!(ours == dst.as_slice().unwrap());
    }
}
