//! The ways that a copy takes only on the host: with no plan, with a kept one, and on a small stack.

use stridekit::{CopyPlan, Host, LayoutLeft, View, convert_copy};
use support::{Case, all_indices, check, explore, read_cases, wild_case};

fn check_on_host(case: &Case) {
    check(case, &case.expected(), &Host, &Host);
}

fn cases(rows: &str) -> Vec<Case> {
    read_cases(format!("{}\n{rows}", support::COLUMNS.join(",")).as_bytes()).unwrap()
}

#[test]
fn small_copies_of_few_axes() {
    explore(6000, |choices| check_on_host(&wild_case(choices, 3000)));
}

#[test]
fn small_copies_whose_many_axes_merge() {
    cases(
        "into_one,f64,3 4 5 7,140 35 7 1,140 35 7 1,2,1
         into_one_by_columns,i16,3 4 5 7,2 6 24 120,1 3 12 60,0,3
         into_two,f32,3 4 5 7,4 1 84 12,140 35 7 1,1,0
         into_two_reversed,f32,3 4 5 7,140 35 -7 -1,160 40 7 1,34,2
         into_three,f32,2 5 3 9,27 0 9 1,150 30 9 1,0,5
         into_three_with_unit_axes,i8,2 1 5 3 1 9,27 7 0 9 4 1,150 1 30 9 1 1,0,5
         not_at_all,f64,3 4 5 7,1 3 12 60,140 35 7 1,0,0",
    )
    .iter()
    .for_each(check_on_host);
}

#[test]
fn rows_that_repeat_a_word_at_every_alignment() {
    for (element, len) in [("i8", 17), ("i8", 203), ("i16", 97), ("f64", 50), ("c128", 67)] {
        for offset in 0..64 {
            let rows = format!("rows,{element},3 {len},1 0,{} 1,0,{offset}", len + 2);
            cases(&rows).iter().for_each(check_on_host);
        }
    }
}

#[test]
fn a_copy_hands_its_memory_to_ndarray() {
    for extents in [[3, 5], [70, 91], [2100, 2003]] {
        let value = |[i, j]: [usize; 2]| (i * 5003 + j) as f64;
        let src = View::<f64, 2>::from_fn(extents, value).unwrap().with_label("density");
        let (columns, rows) = (src.copy_as::<LayoutLeft, _>(&Host).unwrap(), src.clone());
        assert_eq!([columns.label(), rows.label()], ["density"; 2]);
        let starts = [columns.as_ptr(), rows.as_ptr()];
        let arrays = [columns.into_ndarray().unwrap(), rows.into_ndarray().unwrap()];
        for (array, start) in arrays.iter().zip(starts) {
            assert_eq!(array.as_ptr(), start);
            assert!(array.indexed_iter().all(|((i, j), &found)| found == value([i, j])));
        }
    }
}

#[test]
fn broadcast_scalars() {
    cases(
        "flat,i8,70001,0,1,5,3
         pixels,b24,37172,0,1,0,2
         padded,f64,301 57,0 0,60 1,1,0
         short_rows,i16,3001 5,0 0,7 1,0,0
         stepped,f32,5003,0,2,0,1",
    )
    .iter()
    .for_each(check_on_host);
}

/// musl gives each thread 128 KiB.
#[test]
fn every_kernel_fits_a_small_stack() {
    let kernels = cases(
        "shuffled,i8,500000 3,1 500000,3 1,0,0
         shuffled_once,i8,3 50000,1 3,50000 1,0,0
         buffered_columns,i8,70 4096,1 70,4096 1,0,0
         buffered_rows,i8,4096 70,1 4096,70 1,0,0
         tables,i16,130 6 150,1 130 780,900 150 1,0,0
         tiles,f32,1500 1100,1 1500,1100 1,0,0
         streamed,i8,6001 5003,1 6001,5003 1,0,0
         moves,b96,300 201,1 300,201 1,0,0",
    );
    let convert = |extents: [usize; 2]| {
        let src = View::<u8, 2>::from_fn(extents, |[i, j]| (7 * i + j) as u8).unwrap();
        let mut dst = View::<u16, 2, LayoutLeft>::zeros(extents).unwrap();
        convert_copy(&mut dst, &src).unwrap();
        assert!(all_indices(extents).all(|at| dst[at] == u16::from(src[at])));
    };
    // The pool's only thread does all the work, so no larger stack can hide a deep call.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).stack_size(128 << 10).build();
    pool.unwrap().install(|| {
        kernels.iter().for_each(check_on_host);
        [[5000, 3], [3, 5000], [500_000, 3]].into_iter().for_each(convert);
    });
}

#[test]
fn a_kept_plan_serves_other_views_and_pools() {
    let pools = [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build());
    for extents in [[70, 3, 91], [2, 5000, 3], [130, 70, 110]] {
        let mut plan = None;
        for (turn, pool) in pools.iter().chain(&pools).enumerate() {
            let value = |[i, j, k]: [usize; 3]| ((i * 5003 + j) * 127 + k + turn) as u32;
            let src = View::<u32, 3>::from_fn(extents, value).unwrap();
            let mut dst = View::<u32, 3, LayoutLeft>::zeros(extents).unwrap();
            let plan = plan.get_or_insert_with(|| CopyPlan::new(&dst, &src).unwrap());
            pool.as_ref().unwrap().install(|| plan.run(&mut dst, &src)).unwrap();
            assert!(all_indices(extents).all(|at| dst[at] == value(at)));
            *plan = plan.clone();
        }
    }
}
