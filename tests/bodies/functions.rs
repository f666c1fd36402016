//! `#[portable]` functions, methods, operators, structs, enums and traits.

use std::ops::{Add, AddAssign, Mul, Neg};

use stridekit::{
    Atomic, Layout, LayoutLeft, Subview, ViewRef,
    algorithm::{Real, parallel_reduce},
};

use super::*;

on_host_emulator_and_gpu!(
    functions_from_other_modules,
    methods_and_operators,
    structs_are_elements_and_totals,
    enums_and_traits,
    a_number_can_stand_on_the_left,
    functions_take_views,
);

mod limiters {
    #[stridekit::portable]
    pub fn slope(l: f64, c: f64, r: f64) -> f64 {
        let (a, b) = (c - l, r - c);
        if a * b > 0.0 { 2.0 * a * b / (a + b) } else { 0.0 }
    }

    #[stridekit::portable]
    pub fn power<const N: usize, T: stridekit::algorithm::Arithmetic>(x: T) -> T {
        let mut product = T::one();
        for _ in 0..N {
            product *= x;
        }
        product
    }
}

fn functions_from_other_modules<M: MemSpace>(space: &M) {
    use limiters::{power, slope as limited};

    #[portable]
    fn both((low, high): (f64, f64), mut x: f64) -> (f64, [i32; 2]) {
        x += 1.0;
        (limited(low, x, high), [power::<3, _>(x as i32), power::<2, u8>(3).into()])
    }
    same_as_rust!(space, [-4.0, 0.5, 2.0], |x: f64| {
        let (slope, [cube, nine]) = both((-1.0, 7.0), x);
        slope + limiters::slope(0.0, x, 9.0) + (cube + nine) as f64 + power::<2, _>(x)
    });
}

#[portable]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
struct Vector<T>([T; 3]);

#[portable]
impl<T: Real> Vector<T> {
    fn splat(x: T) -> Self {
        Self([x; 3])
    }

    fn dot(&self, other: &Self) -> T {
        self.0[0] * other.0[0] + self.0[1] * other.0[1] + self.0[2] * other.0[2]
    }

    /// Named like a method of floats.
    fn abs(self) -> T {
        self.dot(&self).sqrt()
    }

    fn grow(&mut self, by: T) -> T {
        self.0[1] += by;
        self.0[1]
    }

    fn shifted(mut self, by: T) -> Self {
        self.0[0] += by;
        self
    }
}

#[portable]
impl<T: Real> Add for Vector<T> {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Vector([self.0[0] + other.0[0], self.0[1] + other.0[1], self.0[2] + other.0[2]])
    }
}

#[portable]
impl<T: Real> AddAssign for Vector<T> {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[portable]
impl Mul<Vector<f64>> for f64 {
    type Output = Vector<f64>;

    fn mul(self, Vector([x, y, z]): Vector<f64>) -> Vector<f64> {
        Vector([self * x, self * y, self * z])
    }
}

#[portable]
impl Neg for Vector<f64> {
    type Output = Self;

    fn neg(self) -> Self {
        -1.0 * self
    }
}

#[portable]
impl PartialEq for Vector<f64> {
    fn eq(&self, other: &Self) -> bool {
        self.0[2] == other.0[2]
    }
}

fn methods_and_operators<M: MemSpace>(space: &M) {
    let wind = Vector([0.1, 0.2, 1.0]);
    same_as_rust!(space, [Vector([1.0, 2.0, 2.0]), Vector([-3.0, 0.5, 7.0])], |mut v: Vector<
        f64,
    >| {
        let mut all = [wind; 2];
        all[1].grow(v.abs());
        v += 0.5 * -wind + Vector::splat(all[1].dot(&v));
        // The receiver is taken by value before the argument changes it.
        let moved = v.shifted(v.grow(2.0));
        let flags = (v == moved) as u8 + 2 * (v != wind) as u8;
        [v, moved, Vector::splat(flags as f64 + wind.abs())]
    });
}

#[portable]
#[derive(Clone, Copy, Debug, PartialEq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Particle {
    position: [f64; 3],
    charge: f32,
    größe: u16,
    kind: [u8; 2],
}

/// Rust may reorder these fields.
#[portable]
#[derive(Clone, Copy, Debug, PartialEq)]
struct Summary {
    is_any: bool,
    heaviest: f64,
    count: u16,
}

fn structs_are_elements_and_totals<M: MemSpace>(space: &M) {
    let particle = |i: usize| Particle {
        position: [i as f64, 0.5, -1.0],
        charge: 2.0,
        größe: i as u16,
        kind: [1, 2],
    };
    let mut particles = holding::<_, 1, LayoutRight, M>([3000], (0..3000).map(particle), space);
    let push = body!(|[i]| {
        let old = particles[[i]];
        particles[[i]] = Particle { charge: -old.charge, ..old };
        particles[[i]].position[i % 3] += old.position[0];
        particles[[i]].kind[particles[[i]].kind[0] as usize] = old.größe as u8;
    });
    parallel_for([0..3000], push).unwrap();
    for (i, found) in elements(&particles).into_iter().enumerate() {
        let mut expected = Particle { charge: -2.0, kind: [1, i as u8], ..particle(i) };
        expected.position[i % 3] += i as f64;
        assert_eq!(found, expected);
    }
    let summary = parallel_reduce(
        [0..3000],
        Summary { is_any: false, heaviest: 0.0, count: 1 },
        body!(|[i]| {
            let Particle { position: [heaviest, ..], größe, .. } = particles[[i]];
            Summary { is_any: größe == 77, heaviest, count: 2 }
        }),
        body!(|p, q| Summary {
            is_any: p.is_any | q.is_any,
            heaviest: p.heaviest.max(q.heaviest),
            count: p.count + q.count
        }),
    );
    assert_eq!(summary.unwrap(), Summary { is_any: true, heaviest: 5994.0, count: 6001 });
}

#[portable]
#[derive(Clone, Copy, PartialEq)]
enum Edge {
    Open = -1,
    Wall = 4,
    Wrap,
}

#[portable]
trait Gas {
    fn pressure(&self, density: f64) -> f64;
}

#[portable]
struct Ideal {
    gamma: f64,
    edge: Edge,
}

#[portable]
impl Gas for Ideal {
    fn pressure(&self, density: f64) -> f64 {
        match self.edge {
            Edge::Open => 0.0,
            other if other == Edge::Wrap => other as i32 as f64,
            _ => self.gamma * density,
        }
    }
}

fn enums_and_traits<M: MemSpace>(space: &M) {
    #[portable]
    fn twice(gas: &impl Gas, density: f64) -> f64 {
        2.0 * gas.pressure(density)
    }
    fn check<M: MemSpace>(space: &M, gas: impl Gas) {
        same_as_rust!(space, [1.0, 2.5], |density: f64| gas.pressure(density) + twice(&gas, 3.0));
    }
    for edge in [Edge::Open, Edge::Wall, Edge::Wrap] {
        check(space, Ideal { gamma: 1.4, edge });
    }
}

#[portable]
struct Sparse<'a, M: MemSpace> {
    start: Flat<u32, M>,
    column: Subview<'a, u32, 1, LayoutRight, M>,
}

#[portable]
impl<M: MemSpace> Sparse<'_, M> {
    fn row_sum<L: Layout>(&self, row: usize, x: &ViewRef<f64, 2, L, M>) -> f64 {
        let mut sum = 0.0;
        for p in self.start[[row]]..self.start[[row + 1]] {
            sum += corner(x, self.column[[p as usize]] as usize);
        }
        sum
    }
}

#[portable]
fn corner(x: &ViewRef<f64, 2, impl Layout, impl MemSpace>, row: usize) -> f64 {
    x[[row, x.extent(1) - 1]] + x.len() as f64
}

#[portable]
fn tally<M: MemSpace>(counts: &Atomic<'_, u32, 1, LayoutRight, M>, value: f64) {
    counts.atomic_add([value as usize % counts.extents()[0]], 1);
}

fn functions_take_views<M: MemSpace>(space: &M) {
    let columns = flat(&[2, 0, 1, 1], space);
    let matrix = Sparse { start: flat(&[0, 1, 1, 4], space), column: columns.view() };
    let x = View::<f64, 2, LayoutLeft, M>::from_fn_in(
        [3, 2],
        space,
        body!(|[i, j]| (10 * i + j) as f64),
    )
    .unwrap();
    let (mut y, mut counts) = (flat(&[9.0; 3], space), flat(&[0; 4], space));
    let bins = counts.atomic();
    let body = body!(|[row]| {
        y[[row]] = matrix.row_sum(row, &x);
        tally(&bins, y[[row]]);
        bins.atomic_add([2], 5);
    });
    parallel_for([0..3], body).unwrap();
    assert_eq!((elements(&y), elements(&counts)), (vec![27.0, 0.0, 41.0], vec![1, 1, 15, 1]));
    // With no view indexed in the body itself, those in its arguments say where it runs.
    assert_eq!(parallel_sum([0..3], body!(|[row]| corner(&x, row))).unwrap(), 51.0);
}

#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs NVRTC"]
fn offline_users_can_compile_for_a_gpu() {
    use stridekit::algorithm::compile_for_gpu;

    #[portable]
    fn factorial(n: usize) -> usize {
        if n == 0 { 1 } else { n * factorial(n - 1) }
    }
    let total =
        compile_for_gpu(75, || parallel_sum([0..4], body!(|[i]| limiters::power::<2, _>(i))));
    assert_eq!(total.unwrap(), 14);
    let error =
        compile_for_gpu(75, || parallel_sum([0..4], body!(|[i]| factorial(i)))).unwrap_err();
    assert!(
        error.to_string().contains("recursion") && error.to_string().contains("factorial"),
        "{error}"
    );
    use limiters::{power, slope};
    assert_eq!(slope(0.0, 1.0, 2.0), 1.0);
    {
        // This hides the portable function, but not the struct that describes it.
        fn slope(_: f64, _: f64, _: f64) -> f64 {
            1.0
        }
        let body = body!(|[_]| slope(0.0, 1.0, 3.0) * power::<0, f64>(2.0));
        let error = compile_for_gpu(75, || parallel_sum([0..4], body)).unwrap_err();
        assert!(error.to_string().contains("mark it `#[portable]`"), "{error}");
    }
}

#[test]
#[should_panic = "index 3 is out of range for axis 0"]
fn a_portable_function_is_plain_rust_too() {
    let x = View::<f64, 2>::zeros([3, 2]).unwrap();
    assert_eq!(corner(&x, 2), 6.0);
    corner(&x, 3);
}

#[portable]
#[derive(Clone, Copy)]
struct Metres(f64);

#[portable]
impl std::ops::Mul<Metres> for f64 {
    type Output = Metres;

    fn mul(self, length: Metres) -> Metres {
        Metres(self * length.0 + 1.0)
    }
}

fn a_number_can_stand_on_the_left<M: MemSpace>(space: &M) {
    same_as_rust!(space, [0.5, -3.0], |x: f64| (x * Metres(4.0)).0);
}
