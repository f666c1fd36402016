//! The particle half of a particle-in-cell code, written once for both spaces. Particles with random
//! velocities stream out of a square, and their charge is deposited on a grid.
//!
//!     cargo run --release --example pic -- [PARTICLES]

use stridekit::{
    Device, Host, LayoutRight, MemSpace, Result, View,
    algorithm::{Random, compact, parallel_for, sort_by_key, sum, transform, update},
    body,
    bytemuck::{Pod, Zeroable},
    portable,
};

type Array<T, const R: usize, M> = View<T, R, LayoutRight, M>;

const CELLS: usize = 48;
const DT: f64 = 0.25;
const STEPS: usize = 20;

#[portable]
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    x: [f64; 2],
    v: [f64; 2],
}

#[portable]
impl Particle {
    fn new(number: usize) -> Particle {
        let mut random = Random::new(7, number as u64);
        let x = [CELLS as f64 * random.uniform(), CELLS as f64 * random.uniform()];
        Particle { x, v: [4.0 * random.uniform() - 2.0, 4.0 * random.uniform() - 2.0] }
    }

    fn pushed(self) -> Particle {
        Particle { x: [self.x[0] + DT * self.v[0], self.x[1] + DT * self.v[1]], ..self }
    }

    fn is_inside(self) -> bool {
        self.x[0].min(self.x[1]) >= 0.0 && self.x[0].max(self.x[1]) < CELLS as f64
    }

    fn cell(self) -> u32 {
        self.x[0] as u32 * CELLS as u32 + self.x[1] as u32
    }

    /// One of the four grid points around it, and the share of its charge that goes there.
    fn share(self, corner: usize) -> (usize, usize, f64) {
        let (i, j) = (self.x[0] as usize + corner / 2, self.x[1] as usize + corner % 2);
        (i, j, (1.0 - (self.x[0] - i as f64).abs()) * (1.0 - (self.x[1] - j as f64).abs()))
    }
}

fn main() -> Result<()> {
    let count =
        std::env::args().nth(1).map_or(1_000_000, |text| text.parse().expect("a whole number"));
    match Device::new(0) {
        Ok(gpu) => {
            println!("Running on {}.", gpu.name());
            run(&gpu, count)
        }
        Err(why) => {
            println!("Running on the host: {why}");
            run(&Host, count)
        }
    }
}

fn run<M: MemSpace>(space: &M, count: usize) -> Result<()> {
    let mut particles = Array::from_fn_in([count], space, body!(|[p]| Particle::new(p)))?;
    let (mut spare, mut cells) = (particles.mirror(space)?, Array::zeros_in([count], space)?);
    let mut charge = Array::<f64, 2, M>::zeros_in([CELLS + 1; 2], space)?;
    let mut left = count;
    for step in 1..=STEPS {
        update(particles.subview_mut(..left), (), body!(|particle, ()| particle.pushed()))?;
        left =
            compact(&mut spare, particles.subview(..left), body!(|particle| particle.is_inside()))?;
        std::mem::swap(&mut particles, &mut spare);
        if step % 5 == 0 {
            // Particles that are neighbours in space become neighbours in memory.
            let (mut cells, mut particles) =
                (cells.subview_mut(..left), particles.subview_mut(..left));
            transform(&mut cells, &particles, body!(|particle| particle.cell()))?;
            sort_by_key(&mut cells, &mut particles)?;
        }
        charge.fill(0.0)?;
        parallel_for(
            [0..left],
            body!(|[p]| for corner in 0..4 {
                let (i, j, share) = particles[[p]].share(corner);
                charge.atomic_add([i, j], share);
            }),
        )?;
    }

    // Each particle goes its own way, so a plain loop can follow them one by one.
    let (mut expected, mut survivors) = (View::<f64, 2>::zeros([CELLS + 1; 2])?, 0);
    for number in 0..count {
        let path = std::iter::successors(Some(Particle::new(number)), |at| Some(at.pushed()));
        if let Some(particle) = path.take_while(|at| at.is_inside()).nth(STEPS) {
            survivors += 1;
            (0..4)
                .map(|corner| particle.share(corner))
                .for_each(|(i, j, share)| expected[[i, j]] += share);
        }
    }
    assert_eq!(left, survivors);
    assert!(particles.subview(..left).to_vec()?.is_sorted_by_key(|particle| particle.cell()));
    let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-9 * expected;
    assert!(charge.to_vec()?.iter().zip(expected.iter()).all(is_close));
    println!(
        "{left} of {count} particles are left, sorted, with a charge of {:.3}.",
        sum(&charge)?
    );
    Ok(())
}
