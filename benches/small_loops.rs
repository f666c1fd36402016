//! Loops over small matrices beside ndarray's and, with a GPU, what it costs to start one.
//!
//!     cargo bench --bench small_loops -- [ROWSxCOLUMNS ..]

use std::hint::black_box;

use ndarray::{Array2, Axis, Zip};
use stridekit::{
    Device, LayoutRight, Result, View,
    algorithm::{max, parallel_for, sum, sum_axis, transform, update},
    body,
};
use support::{duration, race, repeated, timed};

fn main() -> Result<()> {
    if let Ok(gpu) = Device::new(0) {
        return on_gpu(&gpu);
    }
    let mut sizes: Vec<String> = std::env::args().skip(1).filter(|a| a != "--bench").collect();
    if sizes.is_empty() {
        sizes = ["3x4", "16x20", "32x32", "7x300", "300x7", "128x128", "500x300"]
            .map(String::from)
            .into();
    }
    println!("Each cell is our time, and then ndarray's.");
    sizes.iter().try_for_each(|size| {
        let extents: Vec<usize> = size.split('x').flat_map(str::parse).collect();
        on_host(extents.try_into().expect("a size is ROWSxCOLUMNS"))
    })
}

fn on_host(extents: [usize; 2]) -> Result<()> {
    let a = View::<f64, 2>::from_fn(extents, |[i, j]| ((i * 31 + j * 17) % 1009) as f64)?;
    let (mut b, same, mut other) = (a.clone(), a.clone(), a.clone());
    other[[0, 0]] = -1.0;
    let [nd, mut nd_b, nd_same, nd_other]: [Array2<f64>; 4] =
        [&a, &b, &same, &other].map(|view| view.as_ndarray().to_owned());
    let (a, nd) = (|| black_box(&a), || black_box(&nd));
    println!("{extents:?}");
    macro_rules! row {
        ($name:expr, $ours:expr, $theirs:expr) => {
            let times = race(3, &mut [&mut repeated(|| $ours), &mut repeated(|| $theirs)]);
            println!("  {:24}{:>12}{:>12}", $name, duration(times[0]), duration(times[1]));
        };
    }
    row!("sum", sum(a()).unwrap(), nd().sum());
    row!("max", max(a()).unwrap(), nd().fold(f64::MIN, |p, &q| p.max(q)));
    row!(
        "transform",
        transform(&mut b, a(), body!(|x| 2.0 * x)).unwrap(),
        Zip::from(&mut nd_b).and(nd()).for_each(|y, x| *y = 2.0 * x)
    );
    row!("update", update(&mut b, a(), |y, x| y + x).unwrap(), nd_b += nd());
    for (name, axis) in [("sum_axis 0", 0), ("sum_axis 1", 1)] {
        let mut sums = View::<f64, 1>::zeros([extents[1 - axis]])?;
        row!(name, sum_axis(&mut sums, a(), axis).unwrap(), nd().sum_axis(Axis(axis)));
    }
    row!("==", *a() == same, *nd() == nd_same);
    row!("==, the first differs", *a() == other, *nd() == nd_other);
    Ok(())
}

/// The host's time for a call, in bursts short enough not to fill the GPU's queue.
fn on_gpu(gpu: &Device) -> Result<()> {
    let time = |name: &str, call: &mut dyn FnMut() -> Result<()>| {
        let mut times = [(); 9].map(|()| {
            gpu.fence().unwrap();
            timed(|| (0..100).for_each(|_| call().unwrap())) / 100.0
        });
        times.sort_by(f64::total_cmp);
        println!("{name:40}{:>12}", duration(times[4]));
    };
    let zeros = || View::<f64, 3, LayoutRight, Device>::zeros_in([8; 3], gpu);
    let (a, mut b) = (zeros()?, zeros()?);
    time("transform", &mut || transform(&mut b, &a, body!(|x| 2.0 * x)));
    let (from, mut to) = ([(); 19].map(|()| zeros().unwrap()), [(); 19].map(|()| zeros().unwrap()));
    time("parallel_for over 38 views", &mut || {
        parallel_for(
            [1..8, 0..8, 0..8],
            body!(|[i, j, k]| for q in 0..19 {
                to[q][[i, j, k]] = from[q][[i - 1, j, k]].exp();
            }),
        )
    });
    time("parallel_for over 2 views", &mut || {
        parallel_for([1..8, 0..8, 0..8], body!(|[i, j, k]| b[[i, j, k]] = a[[i - 1, j, k]].exp()))
    });
    time("sum, with the wait for its result", &mut || sum(&a).map(drop));
    Ok(())
}
