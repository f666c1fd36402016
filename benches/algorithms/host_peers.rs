//! The same work with ndarray, or by hand.

use std::hint::black_box;

use ndarray::{Array, Array1, Array2, Array3, Axis, Dimension, ShapeBuilder, Zip};
use rayon::prelude::*;

use super::{CUBE, DEGREE};

const ZIP: &str = "ndarray's Zip on rayon";

fn noise<T: From<u8>, S: ShapeBuilder<Dim: Dimension>>(shape: S) -> Array<T, S::Dim> {
    let mut i = 0usize;
    Array::from_shape_simple_fn(shape, || {
        i += 1;
        T::from((i.wrapping_mul(2654435761) >> 13) as u8 & 127)
    })
}

fn boxed<R>(mut work: impl FnMut() -> R + 'static) -> Box<dyn FnMut()> {
    Box::new(move || drop(black_box(work())))
}

fn crossed_add<T>(side: usize) -> Box<dyn FnMut()>
where
    T: From<u8> + Copy + Send + Sync + std::ops::Add<Output = T> + 'static,
{
    let [a, b, mut c] = [(); 3].map(|()| -> Array2<T> { noise((side, side)) });
    boxed(move || Zip::from(&mut c).and(&a).and(b.t()).par_for_each(|c, &a, &b| *c = a + b))
}

fn scan<T: From<u8> + Copy + 'static>(
    len: usize,
    add: impl Fn(T, T) -> T + 'static,
) -> Box<dyn FnMut()> {
    let (a, mut out): (Array1<T>, Array1<T>) = (noise(len), noise(len));
    boxed(move || {
        let mut total = T::from(0);
        Zip::from(&mut out).and(&a).for_each(|out, &a| {
            total = add(total, a);
            *out = total;
        })
    })
}

/// The peer of the benchmark with this name, and what to call it.
pub fn peer(name: &str, side: usize) -> (&'static str, Box<dyn FnMut()>) {
    let (len, square) = (side * side, || -> Array2<f32> { noise((side, side)) });
    let axis = name.strip_prefix("sum axis ").map(|rest| Axis(rest[..1].parse().unwrap()));
    match (name, axis) {
        ("triad f32", _) => {
            let (a, b, mut c) = (square(), square(), square());
            let triad = |c: &mut f32, a: &f32, b: &f32| *c = a + 3.0 * b;
            (ZIP, boxed(move || Zip::from(&mut c).and(&a).and(&b).par_for_each(triad)))
        }
        ("long body f32", _) => {
            let (a, mut c) = (square(), square());
            let polynomial = |x: f32| (0..DEGREE).fold(x, |total, k| total * x + k as f32);
            let body = move |c: &mut f32, a: &f32| *c = polynomial(a / 128.0);
            (ZIP, boxed(move || Zip::from(&mut c).and(&a).par_for_each(body)))
        }
        ("dot f32" | "crossed dot f32", _) => {
            let (a, b) =
                (square(), if name == "dot f32" { square() } else { square().reversed_axes() });
            let dot =
                move || Zip::from(&a).and(&b).par_fold(|| 0.0, |s, a, b| s + a * b, |p, q| p + q);
            (ZIP, boxed(dot))
        }
        ("argmax f32", _) => {
            let a: Array1<f32> = noise(len);
            let best = |p: (usize, f32), q: (usize, f32)| if q.1 > p.1 { q } else { p };
            let fold = move |p, i, &a: &f32| best(p, (i, a));
            (ZIP, boxed(move || Zip::indexed(&a).par_fold(|| (0, f32::MIN), fold, best)))
        }
        ("crossed add f32", _) => (ZIP, crossed_add::<f32>(side)),
        ("crossed add f64", _) => (ZIP, crossed_add::<f64>(side)),
        ("three types", _) => {
            let (a, b, c, mut out) = (noise(len), noise(len), noise(len), noise(len));
            let add =
                |out: &mut i32, &a: &i32, b: &f64, &c: &u8| *out = (a as f64 + b + c as f64) as i32;
            (ZIP, boxed(move || Zip::from(&mut out).and(&a).and(&b).and(&c).par_for_each(add)))
        }
        ("two sums", _) => {
            let (a, b, c) = (noise(len), noise(len), noise(len));
            let add = |p: (i32, u32), q: (i32, u32)| (p.0.wrapping_add(q.0), p.1.wrapping_add(q.1));
            let fold = move |p, &a: &i32, b: &u32, &c: &u8| add(p, (a, b + c as u32));
            (ZIP, boxed(move || Zip::from(&a).and(&b).and(&c).par_fold(|| (0, 0), fold, add)))
        }
        ("scan i32", _) => ("ndarray's serial Zip", scan(len, i32::wrapping_add)),
        ("scan f64", _) => ("ndarray's serial Zip", scan(len, |p: f64, q| p + q)),
        (_, Some(axis)) if name.ends_with('2') => {
            let a = square();
            ("ndarray's sum_axis", boxed(move || a.sum_axis(axis)))
        }
        (_, Some(axis)) => {
            let a: Array3<f64> = noise([CUBE; 3]);
            ("ndarray's sum_axis", boxed(move || a.sum_axis(axis)))
        }
        _ => {
            // On the crate's huge pages, so that only the loops differ.
            let [u, mut next] =
                [(); 2].map(|()| super::noise([CUBE; 3], &stridekit::Host).unwrap());
            let step = move || stencil(next.as_mut_slice().unwrap(), u.as_slice().unwrap());
            ("a slice loop on rayon", boxed(step))
        }
    }
}

fn stencil(next: &mut [f64], u: &[f64]) {
    const N: usize = CUBE - 2;
    next.par_chunks_mut(CUBE * CUBE).enumerate().skip(1).take(N).for_each(|(i, plane)| {
        for j in 1..=N {
            let row = |i: usize, j: usize, k: usize| &u[(i * CUBE + j) * CUBE + k..][..N];
            let (a, b, c, d) =
                (row(i - 1, j, 1), row(i + 1, j, 1), row(i, j - 1, 1), row(i, j + 1, 1));
            let (e, f, centre) = (row(i, j, 0), row(i, j, 2), row(i, j, 1));
            for (k, out) in plane[j * CUBE + 1..][..N].iter_mut().enumerate() {
                *out = 0.4 * centre[k] + 0.1 * (a[k] + b[k] + c[k] + d[k] + e[k] + f[k]);
            }
        }
    });
}
