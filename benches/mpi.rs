//! Views over MPI beside raw MPI and its derived datatypes, on two ranks.
//!
//!     cargo bench --features mpi --bench mpi --no-run
//!     mpirun -n 2 target/release/deps/mpi-... [gpu]
//!
//! With `gpu`, it times halo exchanges of fields on GPU 0 instead.

use std::{cell::RefCell, time::Instant};

use stridekit::{
    Device, LayoutLeft, LayoutRight, View,
    mpi::{
        Channel, Halo, Redistribution,
        rsmpi::{self, ffi, topology::SimpleCommunicator as World, traits::*},
    },
};

/// The best microseconds of each, as they take turns.
fn race<const N: usize>(
    world: &World,
    bytes: usize,
    mut runners: [&mut dyn FnMut(); N],
) -> [f64; N] {
    let (times, mut best) = (((20 << 20) / bytes).clamp(1, 2000), [f64::INFINITY; N]);
    for _ in 0..9 {
        for (runner, best) in runners.iter_mut().zip(&mut best) {
            world.barrier();
            let start = Instant::now();
            (0..times).for_each(|_| runner());
            world.barrier();
            *best = best.min(start.elapsed().as_secs_f64() * 1e6 / times as f64);
        }
    }
    best
}

fn compare(world: &World, title: &str, bytes: usize, runners: [&mut dyn FnMut(); 2]) {
    let best = race(world, bytes, runners);
    if world.rank() == 0 {
        println!(
            "{title}: stridekit {:.1} us, MPI {:.1} us, speed {:.2}",
            best[0],
            best[1],
            best[1] / best[0]
        );
    }
}

/// A committed subarray of doubles.
fn subarray<const R: usize>(
    whole: [usize; R],
    part: [usize; R],
    start: [usize; R],
) -> ffi::MPI_Datatype {
    let [whole, part, start] = [whole, part, start].map(|values| values.map(|value| value as i32));
    // SAFETY: each array has `R` entries.
    unsafe {
        let mut made = ffi::RSMPI_DATATYPE_NULL;
        let order = ffi::MPI_ORDER_C as i32;
        ffi::MPI_Type_create_subarray(
            R as i32,
            whole.as_ptr(),
            part.as_ptr(),
            start.as_ptr(),
            order,
            ffi::RSMPI_DOUBLE,
            &mut made,
        );
        ffi::MPI_Type_commit(&mut made);
        made
    }
}

/// # Safety
///
/// Each datatype lies within its buffer.
unsafe fn swap(
    world: &World,
    peer: i32,
    dst: (*mut f64, ffi::MPI_Datatype),
    src: (*const f64, ffi::MPI_Datatype),
) {
    // SAFETY: the caller's promise.
    unsafe {
        ffi::MPI_Sendrecv(
            src.0.cast(),
            1,
            src.1,
            peer,
            0,
            dst.0.cast(),
            1,
            dst.1,
            peer,
            0,
            world.as_raw(),
            ffi::RSMPI_STATUS_IGNORE,
        )
    };
}

fn dense(world: &World, len: usize) {
    let (peer, mut channel) = (1 - world.rank(), Channel::new(world).unwrap());
    let [mut dst, src] = [0, 1].map(|_| View::<f64, 1>::from_fn([len], |_| 1.0).unwrap());
    let (to, whole) = (dst.as_mut_ptr(), subarray([len], [len], [0]));
    compare(
        world,
        &format!("dense, {} bytes", 8 * len),
        8 * len,
        [
            &mut || channel.send_receive((&mut dst, peer), (&src, peer)).unwrap(),
            // SAFETY: both views hold `len` doubles.
            &mut || unsafe { swap(world, peer, (to, whole), (src.as_ptr(), whole)) },
        ],
    );
}

/// Both faces of width 2 across one axis of a cube.
fn faces(world: &World, n: usize, axis: usize) {
    let on_axis = |inside: usize, elsewhere: usize| {
        std::array::from_fn::<_, 3, _>(|each| if each == axis { inside } else { elsewhere })
    };
    let grid = world
        .create_cartesian_communicator(&on_axis(2, 1).map(|n| n as i32), &[true; 3], false)
        .unwrap();
    let field = RefCell::new(View::<f64, 3>::from_fn([n; 3], |_| 1.0).unwrap());
    let mut halo = Halo::new(&grid, &field.borrow(), on_axis(2, 0)).unwrap();
    let [low_ghosts, low, high, high_ghosts] =
        [0, 2, n - 4, n - 2].map(|first| subarray([n; 3], on_axis(2, n), on_axis(first, 0)));
    compare(
        world,
        &format!("halo of {n}^3 across axis {axis}"),
        32 * n * n,
        [&mut || halo.exchange(&mut field.borrow_mut()).unwrap(), &mut || {
            let (cube, peer) = (field.borrow_mut().as_mut_ptr(), 1 - world.rank());
            for (ghosts, cells) in [(low_ghosts, high), (high_ghosts, low)] {
                // SAFETY: the faces are disjoint parts of the cube.
                unsafe { swap(world, peer, (cube, ghosts), (cube, cells)) };
            }
        }],
    );
}

/// All 26 ghost regions of width 2 of a periodic cube. 18 come from the other rank.
fn halo_on_gpu(world: &World, n: usize, gpu: &Device) {
    let grid = world.create_cartesian_communicator(&[2, 1, 1], &[true; 3], false).unwrap();
    let mut field = View::<f64, 3, LayoutRight, Device>::zeros_in([n + 4; 3], gpu).unwrap();
    field.fill(1.5).unwrap();
    let mut halo = Halo::new(&grid, &field, [2; 3]).unwrap();
    let mut exchange = || halo.exchange(&mut field).and_then(|()| gpu.fence()).unwrap();
    let [best] = race(world, 96 * n * n, [&mut exchange]);
    if world.rank() == 0 {
        println!("halo of {n}^3 on {}: {best:.1} us", gpu.name());
    }
}

/// Row-major slabs across axis 0 to column-major slabs across axis 2.
fn transpose(world: &World, n: usize) {
    let (half, rank) = (n / 2, world.rank() as usize);
    let src = View::<f64, 3>::from_fn([half, n, n], |[i, j, k]| (i + 2 * j + 3 * k + rank) as f64)
        .unwrap();
    let [mut ours, mut theirs] =
        [0, 1].map(|_| View::<f64, 3, LayoutLeft>::zeros([n, n, half]).unwrap());
    let mut plan =
        Redistribution::new(world, [n; 3], &ours, [0, 0, rank * half], &src, [rank * half, 0, 0])
            .unwrap();
    let sent = [0, 1].map(|peer| subarray([half, n, n], [half, n, half], [0, 0, peer * half]));
    // SAFETY: these describe a block of `theirs`, in the order of the senders' elements.
    let received = unsafe {
        let mut block = ffi::RSMPI_DOUBLE;
        for (count, stride) in [(half, n * n), (n, n), (half, 1)] {
            ffi::MPI_Type_create_hvector(count as i32, 1, 8 * stride as isize, block, &mut block);
        }
        ffi::MPI_Type_commit(&mut block);
        [block; 2]
    };
    compare(
        world,
        &format!("transpose of {n}^3"),
        4 * n * n * n,
        [&mut || plan.run(&mut ours, &src).unwrap(), &mut || {
            let (from, to, ones, places) =
                (src.as_ptr().cast(), theirs.as_mut_ptr().cast(), [1; 2], [0, 8 * half as i32]);
            // SAFETY: the datatypes lie within the two views.
            unsafe {
                ffi::MPI_Alltoallw(
                    from,
                    ones.as_ptr(),
                    [0; 2].as_ptr(),
                    sent.as_ptr(),
                    to,
                    ones.as_ptr(),
                    places.as_ptr(),
                    received.as_ptr(),
                    world.as_raw(),
                )
            };
        }],
    );
    assert!(ours == theirs);
}

fn main() {
    let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
    let world = universe.world();
    if world.size() != 2 {
        return println!("Skipping: run this under `mpirun -n 2`.");
    }
    if std::env::args().any(|argument| argument == "gpu") {
        let gpu = Device::new(0).unwrap();
        return [32, 128].into_iter().for_each(|n| halo_on_gpu(&world, n, &gpu));
    }
    [100, 100_000, 10_000_000].into_iter().for_each(|len| dense(&world, len));
    for n in [50, 260] {
        (0..3).for_each(|axis| faces(&world, n, axis));
        transpose(&world, n);
    }
}
