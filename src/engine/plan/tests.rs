use std::collections::BTreeSet;

use super::*;
use crate::support::{Case, built_in, seeded, wild_case};

impl Plan {
    pub(crate) fn of_case(case: &Case) -> Plan {
        Plan::between(case.element_size, &case.shape, &case.dst_strides, &case.src_strides)
    }
}

/// Each destination byte with its source byte.
fn pairs(plan: &Plan) -> Vec<(isize, isize)> {
    let blocks = Walk::new(&plan.axes, plan.origin);
    blocks
        .flat_map(|at| (0..plan.block as isize).map(move |byte| (at.dst + byte, at.src + byte)))
        .collect()
}

#[test]
fn a_plan_moves_the_bytes_that_the_strides_name() {
    let mut rng = seeded(1);
    for _ in 0..500 {
        let case = wild_case(&mut rng, 2000);
        let size = case.element_size as isize;
        let mut expected = BTreeSet::new();
        for mut rest in 0..case.len() {
            let (mut dst, mut src) = (0, 0);
            for (axis, &extent) in case.shape.iter().enumerate() {
                dst += (rest % extent) as isize * case.dst_strides[axis];
                src += (rest % extent) as isize * case.src_strides[axis];
                rest /= extent;
            }
            expected.extend((0..size).map(|byte| (dst * size + byte, src * size + byte)));
        }
        assert!(pairs(&Plan::of_case(&case)).into_iter().eq(expected), "{case:?}");
    }
}

#[cfg(feature = "cuda")]
#[test]
fn chunks_partition_a_plan_within_their_limit() {
    let mut rng = seeded(2);
    for round in 0..500 {
        let plan = Plan::of_case(&wild_case(&mut rng, 8000));
        if plan.block > 0 {
            let limit = [1, 30, 500, 3000][round % 4];
            let chunks = Chunks::new(&plan, [Side::Src, Side::Dst][round / 4 % 2], 16, limit);
            let parts: Vec<Plan> = (0..chunks.len()).map(|index| chunks.get(index)).collect();
            assert!(parts.iter().all(|part| (1..=limit).contains(&part.bytes())), "{plan:?}");
            let mut covered: Vec<_> = parts.iter().flat_map(pairs).collect();
            covered.sort_unstable();
            assert!(covered == pairs(&plan), "{plan:?}");
        }
    }
}

#[test]
fn strategies() {
    let cases = [built_in("applications"), built_in("rank_by_layout")].concat();
    let strategy =
        |name: &str| Plan::of_case(cases.iter().find(|c| c.name == name).unwrap()).strategy();
    for name in ["rank1_left_from_right", "rank8_left_from_left"] {
        assert_eq!(strategy(name), Strategy::Memcpy, "{name}");
    }
    for name in ["interior", "halo_pack_z", "coarsen", "reverse_rows", "broadcast_row"] {
        assert_eq!(strategy(name), Strategy::Rows, "{name}");
    }
    for name in ["rank8_left_from_right", "particles_aos_to_soa", "nchw_to_nhwc"] {
        assert_eq!(strategy(name), Strategy::Tiles, "{name}");
    }
    let both_reversed = Plan::between(4, &[5, 7], &[-7, -1], &[-7, -1]);
    assert_eq!((both_reversed.strategy(), both_reversed.origin.dst), (Strategy::Memcpy, -34 * 4));
}
