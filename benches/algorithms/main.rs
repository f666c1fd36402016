//! Times the loops of `stridekit::algorithm`.
//!
//!     cargo bench --bench algorithms -- [gpu] [PART_OF_A_NAME]
//!
//! On the host they race ndarray and hand-written loops. For a GPU's peers, see `peers.cu` and
//! `peers.py`. A share is the bytes that the work must move each second, over those of a flat copy.

mod host_peers;

use stridekit::{
    Host, LayoutRight, MemSpace, Result, View,
    algorithm::{Scalar, argmax, inclusive_scan, positions, reduce, sum, sum_axis, transform, zip},
    body, portable,
};
use support::{Memcpy, race, repeated};

type Array<T, const R: usize, M> = View<T, R, LayoutRight, M>;
/// Takes a name, the bytes moved, and the work.
type Report<'a> = &'a mut dyn FnMut(&str, usize, &mut dyn FnMut() -> Result<()>);

/// The side of the stencil's cube.
const CUBE: usize = 512;
/// The degree of the polynomial that stands for a long body.
const DEGREE: usize = 45;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).filter(|a| a != "--bench").collect();
    let filter = arguments.iter().find(|argument| *argument != "gpu");
    let is_wanted = |name: &str| filter.is_none_or(|part| name.contains(part));
    let print = |name: &str, bytes: usize, seconds: f64, copy_rate: f64| {
        print!(
            "{name:24}{:10.1} us  share {:.2}",
            seconds * 1e6,
            bytes as f64 / seconds / copy_rate
        )
    };
    #[cfg(feature = "cuda")]
    if arguments.iter().any(|argument| argument == "gpu") {
        let gpu = stridekit::Device::new(0)?;
        let timer = support::GpuTimer::new(&gpu, 7);
        let copy_rate = (2usize << 30) as f64 / timer.time_memcpy(1 << 30);
        println!("{}: a flat copy moves {:.0} GB/s", gpu.name(), copy_rate / 1e9);
        if is_wanted("awkward") {
            awkward_shapes(&gpu, &timer)?;
        }
        return run(&gpu, 16384, &mut |name, bytes, work| {
            if is_wanted(name) {
                // The driver clears freed memory in the background, which takes bandwidth.
                gpu.free_memory().unwrap();
                std::thread::sleep(std::time::Duration::from_millis(40));
                print(name, bytes, timer.time(|| work().unwrap()), copy_rate);
                println!();
            }
        });
    }
    let (side, mut memcpy) = (6000, Memcpy::new(256 << 20));
    run(&Host, side, &mut |name, bytes, work| {
        if is_wanted(name) {
            let (peer_name, peer) = host_peers::peer(name, side);
            let (mut ours, mut peer) = (repeated(|| work().unwrap()), repeated(peer));
            let times = race(4, &mut [&mut ours, &mut peer, &mut |times| memcpy.run(times)]);
            print(name, bytes, times[0], (512 << 20) as f64 / times[2]);
            println!("  {:.2} times as fast as {peer_name}", times[1] / times[0]);
        }
    })
}

/// Narrow and deep transposes, and scans along an axis, beside `deep_copy` of the same views.
#[cfg(feature = "cuda")]
fn awkward_shapes(gpu: &stridekit::Device, timer: &support::GpuTimer) -> Result<()> {
    use stridekit::{Device, LayoutLeft, algorithm::inclusive_scan_axis, deep_copy};

    fn transpose<const R: usize>(
        extents: [usize; R],
        gpu: &Device,
        timer: &support::GpuTimer,
    ) -> Result<()> {
        let src = noise::<u32, R, _>(extents, gpu)?;
        let mut dst = src.mirror_as::<LayoutLeft, _>(gpu)?;
        let ours = timer.time(|| transform(&mut dst, &src, body!(|x| x + 1)).unwrap());
        let copy = timer.time(|| deep_copy(&mut dst, &src).unwrap());
        println!("transposing {extents:?}: {:.1} us, deep_copy {:.1} us", ours * 1e6, copy * 1e6);
        Ok(())
    }
    transpose([96, 8, 8, 8, 8, 8, 8, 8], gpu, timer)?;
    for extents in [[25165824, 8], [3, 50_000_017], [4099, 12_001]] {
        transpose(extents, gpu, timer)?;
    }
    for extents in [[1024, 8], [8192, 8192], [4_000_000, 12]] {
        let src = noise::<f32, 2, _>(extents, gpu)?;
        let mut dst = src.mirror(gpu)?;
        let copy = timer.time(|| deep_copy(&mut dst, &src).unwrap());
        for axis in 0..2 {
            let ours = timer.time(|| {
                inclusive_scan_axis(&mut dst, &src, axis, 0.0, body!(|p, q| p + q)).unwrap()
            });
            println!(
                "scanning {extents:?} along {axis}: {:.1} us, deep_copy {:.1} us",
                ours * 1e6,
                copy * 1e6
            );
        }
    }
    Ok(())
}

fn noise<T: Scalar, const R: usize, M: MemSpace>(
    extents: [usize; R],
    space: &M,
) -> Result<Array<T, R, M>> {
    let mut view = Array::zeros_in(extents, space)?;
    transform(
        &mut view,
        positions(extents, space),
        body!(|i| ((i * 2654435761) >> 13 & 127).cast::<T>()),
    )?;
    Ok(view)
}

/// 90 operations in a function of their own, which the loop must inline to be vectorised.
#[portable]
fn polynomial(x: f32) -> f32 {
    let mut total = x;
    for k in 0..DEGREE {
        total = total * x + k as f32;
    }
    total
}

fn run<M: MemSpace>(space: &M, side: usize, report: Report) -> Result<()> {
    let len = side * side;
    {
        let square = || noise::<f32, 2, M>([side; 2], space);
        let (a, b, mut c, mut line) = (square()?, square()?, square()?, noise([side], space)?);
        report("triad f32", 12 * len, &mut || {
            transform(&mut c, (&a, &b), body!(|(a, b)| a + 3.0 * b))
        });
        report("long body f32", 8 * len, &mut || {
            transform(&mut c, &a, body!(|a| polynomial(a / 128.0)))
        });
        report("dot f32", 8 * len, &mut || sum(zip((&a, &b)).map(body!(|(a, b)| a * b))).map(drop));
        report("argmax f32", 4 * len, &mut || argmax(&a).map(drop));
        let crossed = (&a, b.permuted([1, 0]));
        report("crossed add f32", 12 * len, &mut || {
            transform(&mut c, crossed, body!(|(a, b)| a + b))
        });
        report("crossed dot f32", 8 * len, &mut || {
            sum(zip(crossed).map(body!(|(a, b)| a * b))).map(drop)
        });
        for axis in 0..2 {
            report(&format!("sum axis {axis} of 2"), 4 * len, &mut || {
                sum_axis(&mut line, &a, axis)
            });
        }
    }
    {
        let square = || noise::<f64, 2, M>([side; 2], space);
        let (a, b, mut c) = (square()?, square()?, square()?);
        let crossed = (&a, b.permuted([1, 0]));
        report("crossed add f64", 24 * len, &mut || {
            transform(&mut c, crossed, body!(|(a, b)| a + b))
        });
    }
    {
        let (a, b) = (noise::<i32, 1, M>([len], space)?, noise::<f64, 1, M>([len], space)?);
        let (c, d) = (noise::<u8, 1, M>([len], space)?, noise::<u32, 1, M>([len], space)?);
        let mut out = noise::<i32, 1, M>([len], space)?;
        report("three types", 17 * len, &mut || {
            transform(&mut out, (&a, &b, &c), body!(|(a, b, c)| (a as f64 + b + c as f64) as i32))
        });
        let pairs = zip((&a, &d, &c)).map(body!(|(a, b, c)| (a, b + c as u32)));
        report("two sums", 9 * len, &mut || {
            reduce(pairs, (0, 0), body!(|p, q| (p.0 + q.0, p.1 + q.1))).map(drop)
        });
        report("scan i32", 8 * len, &mut || inclusive_scan(&mut out, &a, 0, body!(|p, q| p + q)));
        let mut out = noise::<f64, 1, M>([len], space)?;
        report("scan f64", 16 * len, &mut || {
            inclusive_scan(&mut out, &b, 0.0, body!(|p, q| p + q))
        });
    }
    let (u, mut next) = (noise::<f64, 3, M>([CUBE; 3], space)?, noise([CUBE; 3], space)?);
    let mut plane = noise([CUBE; 2], space)?;
    for axis in 0..3 {
        report(&format!("sum axis {axis} of 3"), 8 * u.len(), &mut || {
            sum_axis(&mut plane, &u, axis)
        });
    }
    let n = CUBE - 2;
    let at = |i: usize, j: usize, k: usize| u.subview((i..i + n, j..j + n, k..k + n));
    let around = (at(0, 1, 1), at(2, 1, 1), at(1, 0, 1), at(1, 2, 1), at(1, 1, 0), at(1, 1, 2));
    report("stencil f64", 16 * n.pow(3), &mut || {
        let inside = next.subview_mut((1..n + 1, 1..n + 1, 1..n + 1));
        transform(
            inside,
            (at(1, 1, 1), around),
            body!(|(u, (a, b, c, d, e, f))| 0.4 * u + 0.1 * (a + b + c + d + e + f)),
        )
    });
    Ok(())
}
