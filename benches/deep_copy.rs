//! Ranks 1 to 8, by the four pairs of dense layouts, by space, beside a flat copy.
//!
//!     N=6 cargo bench --bench deep_copy -- host/rank4
//!
//! Each view holds N^8 doubles, and N is 10 unless set: 800 MB a view. Throughput counts bytes read
//! plus written.

use std::time::Duration;

use criterion::{BenchmarkGroup, Criterion, SamplingMode, Throughput, measurement::WallTime};
use stridekit::{DenseLayout, Device, Host, LayoutLeft, LayoutRight, MemSpace, View, deep_copy};

/// Times one call, given a closure that makes it, for a number of iterations.
type Clock<'a> = &'a dyn Fn(&mut dyn FnMut(), u64) -> f64;

struct Space<'a, M> {
    group: BenchmarkGroup<'a, WallTime>,
    memory: &'a M,
    clock: Clock<'a>,
    n: usize,
}

impl<M: MemSpace> Space<'_, M> {
    fn pair<const R: usize, D: DenseLayout, S: DenseLayout>(
        &mut self,
        name: &str,
        extents: [usize; R],
    ) {
        // Allocated on first use, so that a filter skips the cost.
        let mut views = None;
        self.group.bench_function(format!("rank{R}_{name}"), |bencher| {
            let (dst, src) = views.get_or_insert_with(|| {
                let mut src = View::<f64, R, S, M>::zeros_in(extents, self.memory).unwrap();
                src.fill(1.5).unwrap();
                (View::<f64, R, D, M>::zeros_in(extents, self.memory).unwrap(), src)
            });
            let mut copy = || deep_copy(dst, src).unwrap();
            bencher.iter_custom(|times| Duration::from_secs_f64((self.clock)(&mut copy, times)));
        });
    }

    /// Each extent is N to one of these powers, as in Kokkos' ViewDeepCopy benchmark.
    fn rank<const R: usize>(&mut self, powers: [u32; R]) {
        let extents = powers.map(|power| self.n.pow(power));
        self.pair::<R, LayoutLeft, LayoutLeft>("left_from_left", extents);
        self.pair::<R, LayoutLeft, LayoutRight>("left_from_right", extents);
        self.pair::<R, LayoutRight, LayoutLeft>("right_from_left", extents);
        self.pair::<R, LayoutRight, LayoutRight>("right_from_right", extents);
    }
}

fn bench_space<M: MemSpace>(
    criterion: &mut Criterion,
    name: &str,
    memory: &M,
    clock: Clock,
    flat: &mut dyn FnMut(usize, u64) -> f64,
) {
    let n: usize = std::env::var("N").map_or(10, |n| n.parse().expect("N must be a whole number"));
    let bytes = n.pow(8) * size_of::<f64>();
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::BytesDecimal(2 * bytes as u64)).sampling_mode(SamplingMode::Flat);
    group.bench_function("flat_memcpy", |bencher| {
        bencher.iter_custom(|times| Duration::from_secs_f64(flat(bytes, times)))
    });
    let mut space = Space { group, memory, clock, n };
    space.rank([8]);
    space.rank([4, 4]);
    space.rank([3, 3, 2]);
    space.rank([2, 2, 2, 2]);
    space.rank([2, 2, 1, 1, 2]);
    space.rank([2, 1, 1, 1, 1, 2]);
    space.rank([2, 1, 1, 1, 1, 1, 1]);
    space.rank([1; 8]);
}

fn main() {
    let second = Duration::from_secs(1);
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(second / 4)
        .measurement_time(second)
        .configure_from_args();
    let mut memcpy = None;
    bench_space(
        &mut criterion,
        "host",
        &Host,
        &|copy, times| support::timed(|| (0..times).for_each(|_| copy())),
        &mut |bytes, times| {
            memcpy.get_or_insert_with(|| support::Memcpy::new(bytes)).run(times as usize)
        },
    );
    match Device::new(0) {
        #[cfg(feature = "cuda")]
        Ok(gpu) => {
            let timer = support::GpuTimer::new(&gpu, 1);
            bench_space(
                &mut criterion,
                "device",
                &gpu,
                &|copy, times| (0..times).map(|_| timer.time(&mut *copy)).sum(),
                &mut |bytes, times| (0..times).map(|_| timer.time_memcpy(bytes)).sum(),
            );
        }
        other => eprintln!("Skipping the device: {:?}", other.err()),
    }
    criterion.final_summary();
}
