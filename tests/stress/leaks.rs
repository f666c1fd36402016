//! Memory stays flat while views of changing shapes come and go.

use rand::RngExt;
use stridekit::{Host, LayoutLeft, LayoutRight, MemSpace, View, algorithm::sum, deep_copy};

use crate::{
    alone, process_memory,
    support::{self, Choices, scaled, seeded},
};

/// What allocators and pools may hold more of at one time than at another.
const SLACK: usize = 8 << 20;

fn round(choices: &mut Choices, near: &impl MemSpace, far: &impl MemSpace) {
    let most = if choices.random_ratio(1, 100) { 130 } else { 24 };
    let extents = [0; 3].map(|_| choices.random_range(1..most));
    let mut src = View::<u32, 3, LayoutRight, _>::zeros_in(extents, near).unwrap();
    let mut dst = View::<u32, 3, LayoutLeft, _>::zeros_in(extents, far).unwrap().with_label("far");
    src.fill(3).and(deep_copy(&mut dst, &src)).unwrap();
    let turned = dst.copy_as::<LayoutRight, _>(far).unwrap();
    assert_eq!(sum(&turned).unwrap() as usize, 3 * src.len());
}

/// Compares `in_use` after a fifth of the rounds, which fills the caches, and after the rest.
fn assert_flat<const N: usize>(mut round: impl FnMut(usize), in_use: impl Fn() -> [usize; N]) {
    let rounds = scaled(100_000);
    (0..rounds / 5).for_each(&mut round);
    let before = in_use();
    (rounds / 5..rounds).for_each(round);
    let after = in_use();
    println!("bytes in use: {before:?}, then {after:?}");
    assert!(before.iter().zip(after).all(|(before, after)| after < before + SLACK));
}

#[test]
fn a_hundred_thousand_rounds() {
    let (_alone, choices) = (alone(), &mut seeded(31));
    assert_flat(|_| round(choices, &Host, &Host), || [process_memory()[1]]);
}

/// Pinned memory counts among the process' own.
#[test]
#[ignore = "needs a CUDA GPU"]
fn a_hundred_thousand_rounds_gpu() {
    let (_alone, choices, gpu) = (alone(), &mut seeded(32), support::gpu());
    // A large copy takes all the staging buffers that a GPU will ever keep.
    View::<u8, 1>::zeros([4 << 30]).unwrap().copy_to(&gpu).unwrap();
    let all = gpu.free_memory().unwrap();
    let round = |number: usize| match number % 10 {
        0 => round(choices, &gpu.pinned(), &gpu),
        1 => round(choices, &gpu, &stridekit::Device::new(0).unwrap()),
        2 | 3 => round(choices, &gpu, &Host),
        4..7 => round(choices, &gpu, &gpu),
        _ => round(choices, &Host, &gpu),
    };
    let in_use = || {
        let [mapped, resident] = process_memory();
        [all.saturating_sub(gpu.free_memory().unwrap()), mapped, resident]
    };
    assert_flat(round, in_use);
}

#[test]
fn large_views_keep_about_their_size_resident() {
    let _alone = alone();
    for bytes in [(4 << 20) + 1, 5 << 20, (6 << 20) - 4096] {
        let before = process_memory()[1];
        let filled = |_| {
            let mut view = View::<u8, 1>::zeros([bytes]).unwrap();
            view.as_mut_slice().unwrap().fill(1);
            view
        };
        let views: Vec<_> = (0..50).map(filled).collect();
        let grown = process_memory()[1].saturating_sub(before);
        assert!(grown < views.len() * bytes * 21 / 20, "{grown} for views of {bytes} bytes");
    }
}
