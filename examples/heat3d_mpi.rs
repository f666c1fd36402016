//! The periodic 3-D heat equation on blocks, checked bit for bit against one process.
//!
//!     cargo build --release --features mpi --example heat3d_mpi
//!     mpirun -n 4 target/release/examples/heat3d_mpi

use std::{f64::consts::TAU, ops::Range};

use stridekit::{
    Layout, Result, View, ViewRef,
    mpi::{
        Halo, gather,
        rsmpi::{self, topology::SimpleCommunicator, traits::*},
        share,
    },
};

const GLOBAL: [usize; 3] = [50, 45, 40];
const STEPS: usize = 50;

/// One step at `cells`, which are indices of `next`. Those of `now` are `shift` lower.
fn diffuse(
    next: &mut ViewRef<f64, 3>,
    now: &ViewRef<f64, 3, impl Layout>,
    shift: usize,
    cells: [Range<usize>; 3],
) {
    for i in cells[0].clone() {
        for j in cells[1].clone() {
            for k in cells[2].clone() {
                let u = |i: usize, j: usize, k: usize| now[[i - shift, j - shift, k - shift]];
                let around = u(i - 1, j, k)
                    + u(i + 1, j, k)
                    + u(i, j - 1, k)
                    + u(i, j + 1, k)
                    + u(i, j, k - 1)
                    + u(i, j, k + 1);
                next[[i, j, k]] = u(i, j, k) + 0.1 * (around - 6.0 * u(i, j, k));
            }
        }
    }
}

/// The final field, on rank 0.
fn solve(communicator: &impl Communicator) -> Result<Option<View<f64, 3>>> {
    let size = communicator.size();
    let rows = (1..=size.isqrt()).rfind(|rows| size % rows == 0).unwrap_or(1);
    let grid = communicator
        .create_cartesian_communicator(&[size / rows, rows, 1], &[true; 3], false)
        .expect("all ranks fit");
    let layout = grid.get_layout();
    let own: [_; 3] =
        std::array::from_fn(|axis| share(GLOBAL[axis], layout.dims[axis], layout.coords[axis]));
    let (start, n) = (own.clone().map(|range| range.start), own.map(|range| range.len()));

    let wave = |index: [usize; 3]| {
        (0..3).map(|a| (TAU * (start[a] + index[a]) as f64 / GLOBAL[a] as f64).sin()).product()
    };
    let mut now = View::<f64, 3>::from_fn(n.map(|n| n + 2), wave)?;
    let mut next = now.clone();
    let mut halo = Halo::new(&grid, &now, [1; 3])?;
    for _ in 0..STEPS {
        // Cells that need no ghost cell are done while the messages travel.
        halo.exchange_while(&mut now, |own| {
            diffuse(&mut next, &own, 1, n.map(|n| 2..n));
            Ok(())
        })?;
        for (axis, face) in (0..3).flat_map(|axis| [(axis, 1), (axis, n[axis])]) {
            let mut cells = n.map(|n| 1..n + 1);
            cells[axis] = face..face + n[axis].min(1);
            diffuse(&mut next, &now, 0, cells);
        }
        std::mem::swap(&mut now, &mut next);
    }
    gather(&grid, 0, GLOBAL, &now.subview((1..=n[0], 1..=n[1], 1..=n[2])), start)
}

fn main() -> Result<()> {
    let (universe, _) =
        rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).expect("MPI starts once");
    if let Some(together) = solve(&universe.world())? {
        let alone = solve(&SimpleCommunicator::self_comm())?.expect("the only rank is the root");
        assert!(together == alone && together.iter().any(|&u| u > 0.5));
        println!(
            "{} ranks give the same field as one, after {STEPS} steps.",
            universe.world().size()
        );
    }
    Ok(())
}
