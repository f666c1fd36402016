//! Every operation on matrices of doubles, from tiny to huge. Each time is followed by its ratio to
//! a flat copy of the matrix.
//!
//!     cargo bench --bench operations --features npy -- [--gpu] [--only WORD] [ROWSxCOLUMNS ..]

use std::hint::black_box;

use clap::Parser;
use rand::distr::StandardUniform;
use rayon::prelude::*;
use stridekit::{algorithm::*, *};
use support::{duration, race, seeded, waiting};

#[derive(Parser)]
struct Options {
    #[arg(default_values = ["5x7", "307x211", "1709x1201", "6007x5011"])]
    sizes: Vec<String>,
    #[arg(long)]
    gpu: bool,
    /// Times only the operations whose names hold this.
    #[arg(long, default_value = "")]
    only: String,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// One size's times, the flat copy's first.
struct Column<'a> {
    only: &'a str,
    wait: &'a dyn Fn(),
    times: Vec<(&'static str, f64)>,
}

impl Column<'_> {
    fn time<R>(&mut self, name: &'static str, work: impl FnMut() -> Result<R>) {
        if self.times.is_empty() || name.contains(self.only) {
            self.times.push((name, race(2, &mut [&mut waiting(self.wait, work)])[0]));
        }
    }

    fn time_plain<R>(&mut self, name: &'static str, mut work: impl FnMut() -> R) {
        self.time(name, || Ok(work()));
    }
}

type Matrix<L, M> = View<f64, 2, L, M>;

fn ramp(extents: [usize; 2]) -> Result<Matrix<LayoutRight, Host>> {
    View::par_from_fn(extents, |[i, j]| ((i * 31 + j * 17) % 1009) as f64)
}

fn copies<M: MemSpace>(to: &mut Column, extents: [usize; 2], space: &M) -> Result<()> {
    let (mut host, [rows, columns]) = (ramp(extents)?, extents);
    let (a, mut left) = (host.copy_to(space)?, host.copy_as::<LayoutLeft, M>(space)?);
    let (mut b, half, mut extra) = (a.clone(), columns / 2, 0);
    to.time("deep_copy", || deep_copy(&mut b, &a));
    to.time("deep_copy, transposing", || deep_copy(&mut left, &a));
    let plan = CopyPlan::new(&left, &a)?;
    to.time("CopyPlan::run, transposing", || plan.run(&mut left, &a));
    to.time("deep_copy from the host, transposing", || deep_copy(&mut left, &host));
    to.time("deep_copy to the host, transposing", || deep_copy(&mut host, &left));
    to.time("equals", || a.equals(&b));
    to.time("equals, across layouts", || a.equals(&left));
    to.time("fill", || b.fill(1.5));
    to.time("fill with zero", || b.fill(0.0));
    to.time("fill, every second column", || b.subview_mut((.., step(.., 2))).fill(1.5));
    to.time("copy_along, half", || b.copy_along(1, ..half, half..2 * half));
    to.time("copy_along, overlapping", || b.copy_along(0, 1.., ..rows - 1));
    to.time("zeros_in and fill", || a.mirror(space)?.fill(1.5));
    to.time_plain("clone", || a.clone());
    to.time("to_vec", || a.to_vec());
    to.time("resize", || {
        extra ^= 1;
        b.resize([rows, columns + extra])
    });
    to.time("realloc and fill", || b.realloc(extents).and(b.fill(1.5)));
    drop((b, left));
    let mut dual = DualView::<_, 2, _, LayoutLeft, M>::new(host, space)?;
    to.time("DualView, there and back", || {
        dual.device_mut().map(drop).and(dual.host_mut().map(drop))
    });
    #[cfg(feature = "npy")]
    {
        let file = tempfile::NamedTempFile::new().unwrap();
        a.save_npy(&file)?;
        to.time("save_npy", || a.save_npy(&file));
        to.time("load_npy", || Matrix::<LayoutRight, Host>::load_npy(&file));
        to.time("load_npy, transposing", || Matrix::<LayoutLeft, Host>::load_npy(&file));
    }
    Ok(())
}

fn loops<M: MemSpace>(to: &mut Column, extents: [usize; 2], space: &M) -> Result<()> {
    let (a, len) = (ramp(extents)?.copy_to(space)?, extents[0] * extents[1]);
    let (mut b, left) = (a.clone(), a.copy_as::<LayoutLeft, M>(space)?);
    to.time("transform", || transform(&mut b, &a, body!(|x| 2.0 * x)));
    to.time("transform, transposing", || transform(&mut b, &left, body!(|x| 2.0 * x)));
    to.time("transform of indices", || {
        transform(&mut b, indices(extents, space), body!(|[i, j]| (i + j) as u32 as _))
    });
    to.time("update", || update(&mut b, &a, body!(|y, x| y + x)));
    to.time("sum", || sum(&a));
    to.time("sum of an interior", || sum(a.subview((1.., 1..))));
    to.time("max", || max(&a));
    to.time("argmax", || argmax(&a));
    to.time("argmax, column-major", || argmax(&left));
    for (name, axis) in [("sum_axis 0", 0), ("sum_axis 1", 1)] {
        let mut sums = View::<f64, 1, LayoutRight, M>::zeros_in([extents[1 - axis]], space)?;
        to.time(name, || sum_axis(&mut sums, &a, axis));
    }
    let (a, mut b) = (a.into_reshaped([len]).unwrap(), b.into_reshaped([len]).unwrap());
    to.time("inclusive_scan", || inclusive_scan(&mut b, &a, 0.0, body!(|p, q| p + q)));
    let places = View::<u32, 1>::par_from_fn([len], |[i]| (len - 1 - i) as u32)?.copy_to(space)?;
    to.time("gather, in reverse", || gather(&mut b, &a, &places));
    to.time("scatter, in reverse", || scatter(&mut b, &a, &places));
    Ok(())
}

fn host_only(to: &mut Column, extents: [usize; 2]) -> Result<()> {
    let (a, element) = (ramp(extents)?, |[i, j]: [usize; 2]| (i + j) as u32 as f64);
    let (mut b, mut left) = (a.clone(), a.copy_as::<LayoutLeft, _>(&Host)?);
    let add = |bits: u64, x: &f64| bits.wrapping_add(x.to_bits());
    to.time_plain("==", || a == b);
    to.time_plain("==, across layouts", || a == left);
    to.time("from_fn", || Matrix::<LayoutRight, Host>::from_fn(extents, element));
    to.time("par_from_fn", || Matrix::<LayoutRight, Host>::par_from_fn(extents, element));
    to.time("clone and into_vec", || a.clone().into_vec());
    to.time_plain("iter", || black_box(&a).iter().fold(0, add));
    to.time_plain("iter, in ndarray", || black_box(&a).as_ndarray().iter().fold(0, add));
    to.time_plain("iter, column-major", || black_box(&left).iter().fold(0, add));
    to.time_plain("iter, in a for loop", || {
        let mut bits = 0;
        for x in black_box(&a).iter() {
            bits = add(bits, x);
        }
        bits
    });
    to.time_plain("iter, backwards", || black_box(&a).iter().rev().fold(0, add));
    to.time_plain("iter_mut, on rayon", || b.iter_mut().into_par_iter().for_each(|x| *x += 1.0));
    to.time_plain("rows", || black_box(&a).rows().map(|row| row.iter().fold(0, add)).max());
    to.time("zip_iter", || zip_iter((&mut b, &a)).map(|all| all.for_each(|(y, x)| *y += x)));
    to.time("par_for_each", || {
        zip_iter((&mut b, &a)).map(|all| all.par_for_each(|_, (y, x)| *y += x))
    });
    to.time("par_for_each, column-major", || {
        zip_iter(&mut left).map(|all| all.par_for_each(|_, y| *y += 1.0))
    });
    to.time("parallel_for", || {
        parallel_for(extents.map(|extent| 0..extent), |index| _ = black_box(a[index]))
    });
    to.time_plain("atomic add", || {
        let bins = b.atomic();
        a.indices().for_each(|index| _ = bins.add(index, 1.0));
    });
    let choices = &mut seeded(1);
    to.time_plain("fill_random", || b.fill_random(choices, StandardUniform));
    to.time_plain("fill_random, column-major", || left.fill_random(choices, StandardUniform));
    to.time_plain("to_string", || a.to_string());
    Ok(())
}

fn main() -> Result<()> {
    let options = Options::parse();
    let gpu = options.gpu.then(|| Device::new(0)).transpose()?;
    let wait = &|| gpu.iter().for_each(|gpu| gpu.fence().unwrap());
    let mut columns = Vec::new();
    for size in &options.sizes {
        let extents: Vec<usize> = size.split('x').flat_map(str::parse).collect();
        let extents = extents.try_into().expect("a size is ROWSxCOLUMNS");
        let to = &mut Column { only: &options.only, wait, times: Vec::new() };
        match &gpu {
            Some(gpu) => copies(to, extents, gpu).and_then(|()| loops(to, extents, gpu))?,
            None => {
                copies(to, extents, &Host)?;
                loops(to, extents, &Host)?;
                host_only(to, extents)?;
            }
        }
        columns.push(std::mem::take(&mut to.times));
    }
    println!(
        "{:38}{}",
        "",
        options.sizes.iter().map(|size| format!("{size:>20}")).collect::<String>()
    );
    for (row, (name, _)) in columns[0].iter().enumerate() {
        let cell = |times: &Vec<(_, f64)>| {
            format!("{:>13}{:7.1}", duration(times[row].1), times[row].1 / times[0].1)
        };
        println!("{name:38}{}", columns.iter().map(cell).collect::<String>());
    }
    Ok(())
}
