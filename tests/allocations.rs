//! Small copies allocate nothing, and large ones can do without scratch.
//! A binary of its own, because it replaces the allocator.

use bytemuck::Pod;
use stridekit::{Host, LayoutLeft, MemSpace, View, convert_copy, deep_copy};
use support::{Buffers, Case, Visit, built_in, counting, for_element, seeded, wild_case};

#[global_allocator]
static ALLOCATOR: counting::Counting = counting::Counting;

struct Count<'a, D, S> {
    case: &'a Case,
    spaces: (&'a D, &'a S),
    warm_up: usize,
}

impl<D: MemSpace, S: MemSpace> Visit for Count<'_, D, S> {
    type Output = usize;

    fn visit<T: Pod + Send + Sync>(self) -> usize {
        let mut buffers = Buffers::<T, D, S>::new(self.case, self.spaces.0, self.spaces.1).unwrap();
        buffers.copy(self.warm_up).unwrap();
        let before = counting::allocations();
        buffers.copy(2).unwrap();
        counting::allocations() - before
    }
}

fn assert_none<D: MemSpace, S: MemSpace>(case: &Case, spaces: (&D, &S), warm_up: usize) {
    assert_eq!(for_element(case.element_size, Count { case, spaces, warm_up }), 0, "{case:?}");
}

#[test]
fn small_host_copies() {
    let mut rng = seeded(21);
    let small = built_in("applications").into_iter().filter(|case| case.name.starts_with("small"));
    for case in small
        .chain((0..1000).map(|_| wild_case(&mut rng, 100_000)))
        .filter(|case| case.bytes() < 500_000)
    {
        assert_none(&case, (&Host, &Host), 0);
    }
}

#[test]
fn a_plan_keeps_its_tiles_and_kernels() {
    let src = View::<u32, 2>::from_fn([1301, 903], |[i, j]| (i * 903 + j) as u32).unwrap();
    let mut dst = View::<u32, 2, LayoutLeft>::zeros(src.extents()).unwrap();
    let plan = stridekit::CopyPlan::new(&dst, &src).unwrap();
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        let mut allocations_of_a_run = || {
            let before = counting::allocations();
            plan.run(&mut dst, &src).unwrap();
            counting::allocations() - before
        };
        assert!(allocations_of_a_run() > 0);
        assert_eq!(allocations_of_a_run(), 0);
    });
    assert!(dst.iter().copied().eq(0..1301 * 903));
}

#[test]
fn large_host_copies_with_no_scratch_memory() {
    let src = View::<u32, 2>::from_fn([3001, 2003], |[i, j]| (i * 2003 + j) as u32).unwrap();
    let mut plain = View::<u32, 2, LayoutLeft>::zeros(src.extents()).unwrap();
    let mut wide = View::<u64, 2, LayoutLeft>::zeros(src.extents()).unwrap();
    rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap().install(|| {
        counting::LARGEST.set(30_000);
        deep_copy(&mut plain, &src).and(convert_copy(&mut wide, &src)).unwrap();
    });
    assert!(plain.iter().copied().eq(0..3001 * 2003) && wide.iter().copied().eq(0..3001 * 2003));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn repeated_device_copies_and_halo_transfers_gpu() {
    let gpu = support::gpu();
    for case in built_in("applications")
        .iter()
        .chain(&built_in("transposes"))
        .filter(|case| case.bytes() < 5 << 20)
    {
        assert_none(case, (&gpu, &gpu), 1);
        if case.name.starts_with("halo_pack") {
            assert_none(case, (&gpu.pinned(), &gpu), 1);
        } else if case.name.starts_with("halo_unpack") {
            assert_none(case, (&gpu, &gpu.pinned()), 1);
        }
    }
}
