//! Molecular dynamics of a Lennard-Jones liquid in a periodic box, written once for both spaces.
//!
//!     cargo run --release --example md -- [CELLS] [STEPS]

use stridekit::{
    Device, Host, LayoutRight, MemSpace, Result, View,
    algorithm::{Random, parallel_for, parallel_sum},
    body, portable,
};

type Array<T, const R: usize, M> = View<T, R, LayoutRight, M>;
type Vector = [f64; 3];

const LATTICE: f64 = 1.68;
const DT: f64 = 0.003;
const CUTOFF: f64 = 2.5;
/// The lists reach past the cutoff, so that they stay right for some steps.
const REACH: f64 = 2.9;
const STEPS_PER_LIST: usize = 10;
const MOST_IN_BIN: usize = 96;
const MOST_NEIGHBOURS: usize = 128;

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).map(|text| text.parse().expect("a whole number"));
    let (cells, steps) = (arguments.next().unwrap_or(12), arguments.next().unwrap_or(200));
    assert!(cells >= 6, "the box needs three bins to a side, which takes 6 cells");
    match Device::new(0) {
        Ok(gpu) => {
            println!("Running on {}.", gpu.name());
            run(&gpu, cells, steps)
        }
        Err(why) => {
            println!("Running on the host: {why}");
            run(&Host, cells, steps)
        }
    }
}

/// The vector from the nearest image of `b` to `a`, and its square.
#[portable]
fn separation(a: Vector, b: Vector, side: f64) -> (Vector, f64) {
    let mut r = [0.0; 3];
    for d in 0..3 {
        r[d] = a[d] - b[d] - side * ((a[d] - b[d]) / side).round_ties_even();
    }
    (r, r[0] * r[0] + r[1] * r[1] + r[2] * r[2])
}

#[portable]
fn bin_of(x: Vector, side: f64, bins: usize) -> [usize; 3] {
    let mut bin = [0; 3];
    for d in 0..3 {
        bin[d] = (x[d].rem_euclid(side) / side * bins as f64) as usize % bins;
    }
    bin
}

struct Atoms<M: MemSpace> {
    side: f64,
    x: Array<Vector, 1, M>,
    v: Array<Vector, 1, M>,
    force: Array<Vector, 1, M>,
    count: Array<usize, 1, M>,
    neighbours: View<u32, 2, M::PreferredLayout, M>,
}

impl<M: MemSpace> Atoms<M> {
    /// A face-centred lattice with random velocities.
    fn new(space: &M, cells: usize) -> Result<Self> {
        let n = 4 * cells.pow(3);
        let x = Array::from_fn_in(
            [n],
            space,
            body!(|[p]| {
                let (cell, mut x) =
                    ([p / 4 / cells / cells, p / 4 / cells % cells, p / 4 % cells], [0.0; 3]);
                for d in 0..3 {
                    x[d] = LATTICE
                        * (cell[d] as f64 + if p % 4 == 0 || p % 4 == d + 1 { 0.25 } else { 0.75 });
                }
                x
            }),
        )?;
        let v = Array::from_fn_in(
            [n],
            space,
            body!(|[p]| {
                let mut random = Random::new(2027, p as u64);
                [random.normal(), random.normal(), random.normal()]
            }),
        )?;
        let (force, count) = (Array::zeros_in([n], space)?, Array::zeros_in([n], space)?);
        let neighbours = View::zeros_in([n, MOST_NEIGHBOURS], space)?;
        Ok(Atoms { side: LATTICE * cells as f64, x, v, force, count, neighbours })
    }

    /// Sorts the atoms into bins, and then looks for each one's neighbours in 27 of those.
    fn find_neighbours(&mut self) -> Result<()> {
        let (n, bins, space) = (self.x.len(), (self.side / REACH) as usize, self.x.space());
        let mut sizes = Array::<u32, 3, M>::zeros_in([bins; 3], space)?;
        let mut members = Array::<u32, 4, M>::zeros_in([bins, bins, bins, MOST_IN_BIN], space)?;
        parallel_for(
            [0..n],
            body!(|[p]| {
                let [i, j, k] = bin_of(self.x[[p]], self.side, bins);
                let place = sizes.atomic_add([i, j, k], 1) as usize;
                members.atomic_store([i, j, k, place], p as u32);
            }),
        )?;
        parallel_for(
            [0..n],
            body!(|[p]| {
                let ([a, b, c], mut count) = (bin_of(self.x[[p]], self.side, bins), 0);
                for near in 0..27 {
                    let (i, j, k) = (a + near / 9, b + near / 3 % 3, c + near % 3);
                    let (i, j, k) =
                        ((i + bins - 1) % bins, (j + bins - 1) % bins, (k + bins - 1) % bins);
                    for place in 0..sizes[[i, j, k]] as usize {
                        let q = members[[i, j, k, place]] as usize;
                        if q != p
                            && separation(self.x[[p]], self.x[[q]], self.side).1 < REACH * REACH
                        {
                            self.neighbours[[p, count]] = q as u32;
                            count += 1;
                        }
                    }
                }
                self.count[[p]] = count;
            }),
        )
    }

    /// Returns the potential energy, which is shifted to be zero at the cutoff.
    fn find_forces(&mut self) -> Result<f64> {
        let shift = 4.0 * (CUTOFF.powi(-12) - CUTOFF.powi(-6));
        parallel_sum(
            [0..self.x.len()],
            body!(|[p]| {
                let (force, energy) = parallel_sum([0..self.count[[p]]], |[k]| {
                    let q = self.neighbours[[p, k]] as usize;
                    let (r, squared) = separation(self.x[[p]], self.x[[q]], self.side);
                    if squared >= CUTOFF * CUTOFF {
                        return ([0.0; 3], 0.0);
                    }
                    let s = (1.0 / squared).powi(3);
                    let push = 48.0 * s * (s - 0.5) / squared;
                    ([push * r[0], push * r[1], push * r[2]], 4.0 * s * (s - 1.0) - shift)
                });
                self.force[[p]] = force;
                0.5 * energy
            }),
        )
    }

    /// Half a step of acceleration, and then a drift. Returns the kinetic energy.
    fn kick(&mut self, drift: f64) -> Result<f64> {
        parallel_sum(
            [0..self.x.len()],
            body!(|[p]| {
                let mut energy = 0.0;
                for d in 0..3 {
                    self.v[[p]][d] += 0.5 * DT * self.force[[p]][d];
                    self.x[[p]][d] += drift * self.v[[p]][d];
                    energy += 0.5 * self.v[[p]][d].powi(2);
                }
                energy
            }),
        )
    }
}

fn run<M: MemSpace>(space: &M, cells: usize, steps: usize) -> Result<()> {
    let mut atoms = Atoms::new(space, cells)?;
    let (n, mut energies) = (atoms.x.len(), Vec::new());
    // Velocity Verlet. On the perfect lattice the forces start at zero.
    for step in 0..=steps {
        atoms.kick(DT)?;
        if step % STEPS_PER_LIST == 0 {
            atoms.find_neighbours()?;
        }
        let (potential, kinetic) = (atoms.find_forces()? / n as f64, atoms.kick(0.0)? / n as f64);
        if step % 50 == 0 {
            println!("step {step:4}: kinetic {kinetic:.5}, total {:.5}", potential + kinetic);
        }
        energies.push(potential + kinetic);
    }
    let drift =
        energies.iter().map(|energy| (energy / energies[0] - 1.0).abs()).fold(0.0, f64::max);
    assert!(drift < 1e-3, "the energy has changed by a share of {drift:e}");
    println!("The energy of {n} atoms is conserved to {drift:.1e}.");
    Ok(())
}
