use rand::seq::IndexedRandom;

use super::*;
use crate::support::{Case, built_in, explore, wild_case};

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
fn planner_moves_the_bytes_that_the_strides_name() {
    explore(1000, |choices| {
        let case = wild_case(choices, 4000);
        let (plan, size) = (Plan::of_case(&case), case.element_size);
        let (dst_first, src_first) = case.first_bytes();
        let bytes = |(to, from): (usize, usize)| {
            let (to, from) = ((to * size) as isize, (from * size) as isize);
            (0..size as isize)
                .map(move |byte| (to + byte - dst_first as isize, from + byte - src_first as isize))
        };
        let mut expected: Vec<_> = case.pairs().flat_map(bytes).collect();
        expected.sort_unstable();
        assert!(pairs(&plan) == expected, "{case:?}");

        let side = *[Side::Src, Side::Dst].choose(choices).unwrap();
        let (into, out) =
            plan.through_buffer(side, *[Side::Src, Side::Dst].choose(choices).unwrap());
        let buffer = pairs(&into);
        assert!(buffer.iter().map(|pair| pair.0).eq(0..plan.bytes() as isize), "{case:?}");
        let relayed = pairs(&out).into_iter().map(|(to, at)| (to, buffer[at as usize].1));
        assert!(relayed.eq(expected.iter().copied()), "{case:?}");

        #[cfg(feature = "cuda")]
        if plan.block > 0 {
            let limit = *[1, 30, 500, 3000].choose(choices).unwrap();
            let chunks = Chunks::new(&plan, side, 16, limit);
            let parts: Vec<Plan> = (0..chunks.len()).map(|index| chunks.get(index)).collect();
            assert!(parts.iter().all(|part| (1..=limit).contains(&part.bytes())), "{plan:?}");
            let mut covered: Vec<_> = parts.iter().flat_map(pairs).collect();
            covered.sort_unstable();
            assert!(covered == expected, "{plan:?}");
        }
    });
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
