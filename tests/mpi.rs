//! Each test starts this binary again under `mpirun`, to run `worker` on every rank.

use std::{
    panic::{AssertUnwindSafe, catch_unwind},
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use stridekit::{
    Device, Error, Host, LayoutLeft, LayoutRight, MemSpace, Strided, View, deep_copy,
    mpi::{
        Channel, Halo, Redistribution, gather,
        rsmpi::{self, topology::SimpleCommunicator as World, traits::*},
        share,
    },
    step,
};
use support::counting;

#[global_allocator]
static ALLOCATOR: counting::Counting = counting::Counting;

fn launch(ranks: usize, job: &str) {
    let mut mpirun = Command::new("timeout");
    mpirun.args([
        "120",
        "mpirun",
        "--oversubscribe",
        "--allow-run-as-root",
        "-n",
        &ranks.to_string(),
    ]);
    mpirun.arg(std::env::current_exe().unwrap()).args([
        "--ignored",
        "--exact",
        "worker",
        "--nocapture",
    ]);
    let folder = tempfile::tempdir().unwrap();
    let output = mpirun.env("JOB", job).env("FOLDER", folder.path()).output().unwrap();
    let (printed, errors) =
        (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(
        output.status.success() && printed.matches("rank finished").count() == ranks,
        "{ranks} ranks:\n{printed}\n{errors}"
    );
}

#[test]
fn on_1_2_3_4_and_8_ranks() {
    [1, 2, 3, 4, 8].into_iter().for_each(|ranks| launch(ranks, "host"));
    launch(2, "huge");
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn two_ranks_share_a_gpu() {
    launch(2, "device");
}

#[test]
#[ignore = "run by the other tests, under mpirun"]
fn worker() {
    let job = std::env::var("JOB").expect("JOB");
    let (universe, _) = rsmpi::initialize_with_threading(rsmpi::Threading::Funneled).unwrap();
    let world = universe.world();
    let run = || match &*job {
        "host" => everything(&world, &Host),
        "device" => everything(&world, &Device::new(0).unwrap()),
        _ => more_than_2_gib(&world),
    };
    if catch_unwind(AssertUnwindSafe(run)).is_err() {
        world.abort(1);
    }
    println!("rank finished");
}

fn everything(world: &World, space: &impl MemSpace) {
    ring(world, space);
    for (periodic, widths) in
        [([true; 3], [1, 1, 1]), ([true, false, true], [2, 3, 0]), ([false, true, true], [1, 6, 9])]
    {
        halos(world, space, periodic, widths);
    }
    long_rows(world, space);
    pencils(world, space);
    if world.size() > 1 {
        disagreements(world, space);
        unlike_partners(world, space);
    }
    if world.size() == 2 {
        halos_arrive_during_the_work(world, space);
    }
}

/// Rank 0 works until a file tells it that rank 1 has its ghost cells.
fn halos_arrive_during_the_work<M: MemSpace>(world: &World, space: &M) {
    // Faces that are dense, in long rows, and packed: each takes MPI several steps.
    for axis in 0..3 {
        let (mut dimensions, mut extents, mut widths) = ([1; 3], [600; 3], [0; 3]);
        (dimensions[axis], extents[axis], widths[axis]) = (2, 4, 1);
        let grid = world.create_cartesian_communicator(&dimensions, &[true; 3], false).unwrap();
        let mut field = View::<u32, 3, LayoutRight, M>::zeros_in(extents, space).unwrap();
        field.fill(1 + world.rank() as u32).unwrap();
        let mut halo = Halo::new(&grid, &field, widths).unwrap();
        let arrived = Path::new(&std::env::var("FOLDER").unwrap()).join(axis.to_string());
        if world.rank() == 0 {
            let start = Instant::now();
            let work = || {
                while !arrived.exists() && start.elapsed().as_secs() < 20 {
                    std::thread::sleep(Duration::from_millis(1));
                }
                arrived.exists()
            };
            assert!(halo.exchange_while(&mut field, |_| Ok(work())).unwrap(), "axis {axis}");
        } else {
            halo.exchange(&mut field).unwrap();
            std::fs::write(arrived, "").unwrap();
        }
        let ghosts = field.narrow(axis, ..1).to_vec().unwrap();
        assert!(ghosts.iter().all(|&value| value == 2 - world.rank() as u32));
    }
}

/// The single-process array that every test checks against.
fn value([i, j, k]: [usize; 3]) -> u32 {
    (1 + 1_000_000 * i + 1000 * j + k) as u32
}

fn block(start: [usize; 3], extents: [usize; 3]) -> View<u32, 3> {
    View::from_fn(extents, |index| value(std::array::from_fn(|axis| start[axis] + index[axis])))
        .unwrap()
}

fn grid_of(ranks: i32) -> [i32; 3] {
    match ranks {
        4 => [2, 1, 2],
        8 => [2, 2, 2],
        _ => [1, ranks, 1],
    }
}

fn ring<M: MemSpace>(world: &World, space: &M) {
    let (rank, size) = (world.rank(), world.size());
    let (before, after) = ((rank + size - 1) % size, (rank + 1) % size);
    let mut channel = Channel::new(world).unwrap();
    for extents in [[3, 4, 5], [40, 70, 90], [2, 0, 2]] {
        let (ours, theirs) =
            (block([rank as usize, 0, 0], extents), block([before as usize, 0, 0], extents));
        let (rows, columns) =
            (ours.copy_to(space).unwrap(), ours.copy_as::<LayoutLeft, _>(&Host).unwrap());
        let mut gappy = View::<u32, 3, LayoutLeft, M>::zeros_in(
            [2 * extents[0], extents[1], extents[2]],
            space,
        )
        .unwrap();
        let mut dense = rows.mirror(space).unwrap();
        channel
            .send_receive((&mut gappy.subview_mut((step(.., -2), .., ..)), before), (&rows, after))
            .unwrap();
        assert!(gappy.subview((step(.., -2), .., ..)).equals(&theirs).unwrap());
        assert!(gappy.subview((step(.., 2), .., ..)).to_vec().unwrap().iter().all(|&gap| gap == 0));
        channel.send_receive((&mut dense, before), (&columns, after)).unwrap();
        assert!(dense.equals(&theirs).unwrap());
        match rank {
            0 if size > 1 => channel.send(&gappy.subview((step(.., -2), .., ..)), 1).unwrap(),
            1 => {
                channel.receive(&mut dense, 0).unwrap();
                assert!(dense.equals(&block([size as usize - 1, 0, 0], extents)).unwrap());
            }
            _ => {}
        }
    }
    let one = block([0; 3], [1; 3]);
    assert!(channel.send(&one, size).is_err() && channel.send(&one, rank).is_err());
}

/// Rows with gaps between them, which MPI walks itself: forwards and backwards.
fn long_rows<M: MemSpace>(world: &World, space: &M) {
    let (rank, size) = (world.rank(), world.size());
    let (before, after) = ((rank + size - 1) % size, (rank + 1) % size);
    let mut channel = Channel::new(world).unwrap();
    let ours = block([rank as usize, 0, 0], [4, 9, 210]).copy_to(space).unwrap();
    let mut padded = View::<u32, 3, LayoutRight, M>::zeros_in([3, 6, 203], space).unwrap();
    let (mut dst, src) =
        (padded.subview_mut((step(.., -1), 1.., 3..)), ours.subview((1.., step(.., -2), 5..205)));
    channel.send_receive((&mut dst, before), (&src, after)).unwrap();
    let expected = View::<u32, 3>::from_fn([3, 6, 203], |[i, j, k]| {
        if j < 1 || k < 3 { 0 } else { value([before as usize + 3 - i, 10 - 2 * j, k + 2]) }
    });
    assert!(padded.equals(&expected.unwrap()).unwrap());

    if size > 1 {
        let grid = world.create_cartesian_communicator(&[size], &[true], false).unwrap();
        let zeros =
            |columns| View::<u32, 2, LayoutRight, M>::zeros_in([8, columns], space).unwrap();
        let mut halo = Halo::new(&grid, &zeros(300), [2, 1]).unwrap();
        let outcome = halo.exchange(&mut zeros(300 + (rank == 1) as usize));
        assert_eq!(outcome.is_err(), rank <= 2, "{outcome:?}");
    }
}

fn halos<M: MemSpace>(world: &World, space: &M, periodic: [bool; 3], widths: [usize; 3]) {
    const GLOBAL: [usize; 3] = [13, 11, 7];
    let grid =
        world.create_cartesian_communicator(&grid_of(world.size()), &periodic, false).unwrap();
    let layout = grid.get_layout();
    let own: [_; 3] =
        std::array::from_fn(|axis| share(GLOBAL[axis], layout.dims[axis], layout.coords[axis]));
    let extents = std::array::from_fn(|axis| own[axis].len() + 2 * widths[axis]);
    let global = |index: [usize; 3], axis: usize| {
        (own[axis].start + index[axis]) as isize - widths[axis] as isize
    };
    let wrapped = |index| {
        let beyond = (0..3).any(|axis| {
            !periodic[axis] && !(0..GLOBAL[axis] as isize).contains(&global(index, axis))
        });
        if beyond {
            0
        } else {
            value(std::array::from_fn(|axis| {
                global(index, axis).rem_euclid(GLOBAL[axis] as isize) as usize
            }))
        }
    };
    let is_own = |index| (0..3).all(|axis| own[axis].contains(&(global(index, axis) as usize)));
    let start =
        View::<u32, 3>::from_fn(extents, |index| if is_own(index) { wrapped(index) } else { 0 })
            .unwrap();

    // Neighbours have different layouts.
    let strides =
        Strided::strides(extents, [[0, 1, 2], [2, 1, 0], [1, 2, 0]][world.rank() as usize % 3], 1)
            .unwrap();
    let mut field = View::<u32, 3, Strided, M>::zeros_strided_in(extents, strides, space).unwrap();
    let mut halo = Halo::new(&grid, &field, widths).unwrap();
    for round in 0..3 {
        deep_copy(&mut field, &start).unwrap();
        let before = counting::allocations();
        match round {
            0 => assert_eq!(
                halo.exchange_while(&mut field, |cells| cells.subview((0, 0, 0)).to_vec()).unwrap(),
                [value(own.clone().map(|range| range.start))]
            ),
            1 => {
                let panicking = || {
                    halo.exchange_while(&mut field, |_| -> Result<(), Error> {
                        std::panic::resume_unwind(Box::new(()))
                    })
                };
                assert!(catch_unwind(AssertUnwindSafe(panicking)).is_err());
                continue;
            }
            _ => assert_eq!(
                (halo.exchange(&mut field).unwrap(), counting::allocations()),
                ((), before)
            ),
        }
        assert!(
            field.equals(&View::<u32, 3>::from_fn(extents, wrapped).unwrap()).unwrap(),
            "{periodic:?} {widths:?}"
        );
    }
}

fn pencils<M: MemSpace>(world: &World, space: &M) {
    const GLOBAL: [usize; 3] = [61, 7, 83];
    let (rank, size) = (world.rank(), world.size());
    let rows = if size % 2 == 0 { 2 } else { 1 };
    let pencil = |whole: usize| {
        let mut parts = [(rows, rank % rows), (size / rows, rank / rows)].into_iter();
        let ranges =
            [0, 1, 2].map(|axis| if axis == whole { (1, 0) } else { parts.next().unwrap() });
        let ranges: [_; 3] =
            std::array::from_fn(|axis| share(GLOBAL[axis], ranges[axis].0, ranges[axis].1));
        (ranges.clone().map(|range| range.start), ranges.map(|range| range.len()))
    };
    let ((from, from_extents), (to, to_extents)) = (pencil(2), pencil(0));
    let src = block(from, from_extents).copy_to(space).unwrap();
    let mut dst = View::<u32, 3, LayoutLeft, M>::zeros_in(to_extents, space).unwrap();
    Redistribution::new(world, GLOBAL, &dst, to, &src, from).unwrap().run(&mut dst, &src).unwrap();
    assert!(dst.equals(&block(to, to_extents)).unwrap());
    let whole = gather(world, size - 1, GLOBAL, &dst, to).unwrap();
    assert!(whole == (rank == size - 1).then(|| block([0; 3], GLOBAL)));
}

fn disagreements<M: MemSpace>(world: &World, space: &M) {
    let (rank, size) = (world.rank(), world.size());
    let zeros = |extents| View::<u32, 2, LayoutRight, M>::zeros_in(extents, space).unwrap();
    let fails = |outcome: Result<(), Error>, cause: &str| {
        let error = outcome.unwrap_err();
        assert!(
            error.to_string().contains(cause) || matches!(error, Error::PeerFailed { .. }),
            "{error}"
        );
    };
    let mut channel = Channel::new(world).unwrap();
    let mut kept = View::<f32, 2>::from_vec([1, 2], vec![5.0; 2]).unwrap();
    match rank {
        0 => [[1, 2], [2, 1]]
            .into_iter()
            .for_each(|extents| fails(channel.send(&zeros(extents), 1), "rank 1 has")),
        1 => {
            fails(channel.receive(&mut kept, 0), "u32 with extents [1, 2]");
            fails(channel.receive(&mut zeros([1, 2]), 0), "u32 with extents [2, 1]");
        }
        _ => {}
    }
    assert_eq!(kept.as_slice().unwrap(), [5.0; 2]);

    let grid = world.create_cartesian_communicator(&[size], &[true], false).unwrap();
    let odd = (rank == 1) as usize;
    fails(Halo::new(&grid, &zeros([6, 6 + odd]), [1, 1]).map(drop), "does not line up");
    fails(Halo::new(&grid, &zeros([6, 6]), [1 + odd, 1]).map(drop), "widths");
    fails(
        Halo::new(&grid, &zeros([6 - 5 * odd, 6]), [1, 1]).map(drop),
        "smaller than its ghost cells",
    );
    fails(
        if odd == 1 {
            Halo::new(&grid, &kept, [0, 0]).map(drop)
        } else {
            Halo::new(&grid, &zeros([1, 2]), [0, 0]).map(drop)
        },
        "f32",
    );
    let mut halo = Halo::new(&grid, &zeros([6, 6]), [1, 0]).unwrap();
    let outcome = halo.exchange(&mut zeros([6, 6 + odd]));
    assert_eq!(outcome.is_err(), rank <= 2, "{outcome:?}");
    halo.exchange(&mut zeros([6, 6])).unwrap();

    let (row, global) = (zeros([1, 4]), [size as usize, 4]);
    fails(
        gather(world, 0, [global[0], 4 + odd], &row, [rank as usize, 0]).map(drop),
        "the array has extents",
    );
    fails(gather(world, 0, global, &row, [rank as usize - odd, 0]).map(drop), "overlap");
    fails(gather(world, 0, global, &row, [rank as usize, odd]).map(drop), "leaves the array");
    fails(
        gather(world, 0, global, &zeros([1, 4 - odd]), [rank as usize, 0]).map(drop),
        "the sources hold",
    );
    fails(gather(world, odd as i32, global, &row, [rank as usize, 0]).map(drop), "roots");
}

/// What `MPI_Sendrecv` allows of its peers, and sources that MPI must not walk itself.
fn unlike_partners<M: MemSpace>(world: &World, space: &M) {
    let (rank, size) = (world.rank(), world.size());
    let mut channel = Channel::new(world).unwrap();
    let of_rank = |rank: i32| block([rank as usize, 0, 0], [20, 50, 90]).copy_to(space).unwrap();
    let (ours, mut theirs) = (of_rank(rank), of_rank(99));
    for receives_first in [true, false] {
        theirs.fill(0).unwrap();
        match rank {
            0 => channel.send_receive((&mut theirs, 1), (&ours, 1)),
            1 if receives_first => channel.receive(&mut theirs, 0).and(channel.send(&ours, 0)),
            1 => channel.send(&ours, 0).and(channel.receive(&mut theirs, 0)),
            _ => continue,
        }
        .unwrap();
        assert!(theirs.equals(&of_rank(1 - rank)).unwrap());
    }

    let shifted = channel.send_receive((&mut theirs, rank - 1), (&ours, rank + 1));
    assert_eq!(shifted.is_err(), rank == 0 || rank == size - 1);
    assert!(rank == 0 || theirs.equals(&of_rank(rank - 1)).unwrap());

    let flat = View::<u8, 1>::from_fn([1599], |[i]| (i % 251) as u8).unwrap();
    let toeplitz = flat.as_strided([1000, 600], [-1, 1], 999).unwrap();
    let mut dense = View::<u8, 2>::zeros([1000, 600]).unwrap();
    let (before, after) = ((rank + size - 1) % size, (rank + 1) % size);
    channel.send_receive((&mut dense, before), (&toeplitz, after)).unwrap();
    assert!(dense == toeplitz);
}

fn more_than_2_gib(world: &World) {
    let (extents, value) = ([2, (1 << 29) + 1000], |[i, j]: [usize; 2]| (i + j + (j >> 16)) as u16);
    let mut channel = Channel::new(world).unwrap();
    if world.rank() == 0 {
        return channel.send(&View::<u16, 2>::par_from_fn(extents, value).unwrap(), 1).unwrap();
    }
    let mut received = View::<u16, 2>::zeros(extents).unwrap();
    channel.receive(&mut received, 0).unwrap();
    assert!(
        received
            .indexed_iter()
            .fold(true, |right, (index, &found)| right & (found == value(index)))
    );
}
