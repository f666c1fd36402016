//! Very large views, and running out of memory.

use rayon::prelude::*;
use stridekit::{
    Device, Error, Host, LayoutLeft, LayoutRight, MemSpace, View,
    algorithm::{argmax, sum, update, zip},
    body, deep_copy, step,
};

use crate::{alone, process_memory, support};

fn pattern([i, j]: [usize; 2]) -> u8 {
    ((i * 7 + j * 13 + i / 251) % 255) as u8
}

fn more_than_2_to_the_32_elements(space: &impl MemSpace) {
    let (_alone, [rows, columns]) = (alone(), [65_539, 65_701]);
    let mut host = View::<u8, 2>::par_from_fn([rows, columns], pattern).unwrap();
    host[[rows - 1, columns - 2]] = 255;
    let total: u64 = host.as_slice().unwrap().par_iter().map(|&x| x as u64).sum();

    let mut left = host.copy_as::<LayoutLeft, _>(space).unwrap();
    assert_eq!(sum(zip(&left).map(body!(|x| x as u64))).unwrap(), total);
    assert_eq!(argmax(&left).unwrap(), Some(([rows - 1, columns - 2], 255)));
    left.subview_mut((rows - 1, columns - 2)).fill(pattern([rows - 1, columns - 2])).unwrap();
    update(&mut left, (), body!(|x, ()| !x)).unwrap();
    let right = left.copy_as::<LayoutRight, _>(space).unwrap();
    drop(left);
    deep_copy(&mut host, &right).unwrap();
    assert!(host.indexed_iter().into_par_iter().all(|(index, &found)| found == !pattern(index)));
}

#[test]
#[ignore = "needs 13 GB and a minute"]
fn more_than_2_to_the_32_elements_host() {
    more_than_2_to_the_32_elements(&Host);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn more_than_2_to_the_32_elements_gpu() {
    more_than_2_to_the_32_elements(&support::gpu());
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn a_view_that_nearly_fills_the_gpu_still_copies() {
    const ROWS: usize = 100_003;
    let (_alone, gpu) = (alone(), support::gpu());
    let columns = (gpu.free_memory().unwrap() - (256 << 20)) / ROWS;
    let mut huge = View::<u8, 2, LayoutLeft, Device>::zeros_in([ROWS, columns], &gpu).unwrap();
    assert!(matches!(huge.mirror(&gpu), Err(Error::OutOfMemory { space: "device", .. })));

    let host = View::<u8, 2>::par_from_fn([ROWS, 5000], pattern).unwrap();
    deep_copy(&mut huge.subview_mut((.., columns - 5000..)), &host).unwrap();
    // Half of the view, reversed onto the other half, takes many launches.
    huge.copy_within((.., ..columns / 2), (step(.., -1), step(columns - columns / 2.., -1)))
        .unwrap();
    assert!(huge.subview((step(.., -1), step(..5000, -1))).copy_to(&Host).unwrap() == host);
    let total = sum(zip(&host).map(body!(|x| x as u64))).unwrap();
    assert_eq!(sum(zip(&huge).map(body!(|x| x as u64))).unwrap(), 2 * total);
}

/// Allocates views of falling sizes until not even `least` bytes are left.
fn exhaust<M: MemSpace>(space: &M, least: usize) -> Vec<View<u8, 1, LayoutRight, M>> {
    let (mut held, mut bytes) = (Vec::with_capacity(10_000), 1 << 40);
    while bytes >= least {
        match View::zeros_in([bytes], space) {
            Ok(view) => held.push(view),
            Err(Error::OutOfMemory { .. }) => bytes /= 2,
            Err(error) => panic!("{error}"),
        }
    }
    held
}

#[test]
fn work_goes_on_after_host_memory_runs_out() {
    let _alone = alone();
    let src = View::<u8, 2>::par_from_fn([3001, 2003], pattern).unwrap();
    let mut dst = src.mirror_as::<LayoutLeft, _>(&Host).unwrap();
    let limit_to = |bytes| {
        let limit = libc::rlimit { rlim_cur: bytes, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: the pointer is to a local.
        assert_eq!(unsafe { libc::setrlimit(libc::RLIMIT_AS, &limit) }, 0);
    };
    limit_to(process_memory()[0] as u64 + (300 << 20));
    let held = exhaust(&Host, 4 << 20);
    let (refused, copied) = (src.mirror(&Host).map(drop), deep_copy(&mut dst, &src));
    drop(held);
    let after = dst.copy_as::<LayoutRight, _>(&Host);
    limit_to(libc::RLIM_INFINITY);
    assert!(matches!(refused, Err(Error::OutOfMemory { space: "host", .. })) && copied.is_ok());
    assert!(after.unwrap().indexed_iter().all(|(index, &found)| found == pattern(index)));
}

/// A context of its own starts with no staging buffers.
#[cfg(feature = "cuda")]
#[test]
#[ignore = "needs a CUDA GPU"]
fn results_can_be_saved_after_gpu_memory_runs_out() {
    let _alone = alone();
    let context = stridekit::cudarc::driver::CudaContext::new_non_primary(0, 0).unwrap();
    let gpu = Device::from_cuda_stream(context.new_stream().unwrap()).unwrap();
    let mut pinned = View::<u8, 2, LayoutLeft, _>::zeros_in([3001, 2003], &gpu.pinned()).unwrap();
    pinned.indexed_iter_mut().for_each(|(index, element)| *element = pattern(index));
    let columns = pinned.copy_to(&gpu).unwrap();
    let rows = columns.copy_as::<LayoutRight, _>(&gpu).unwrap();
    let expected = View::<u8, 2>::from_fn([3001, 2003], pattern).unwrap();
    pinned.fill(0).and(gpu.fence()).unwrap();

    let held = exhaust(&gpu, 1 << 20);
    assert!(rows.copy_to(&Host).unwrap() == expected);
    deep_copy(&mut pinned, &rows).unwrap();
    assert!(pinned == expected);
    let mut untouched = expected.mirror(&Host).unwrap();
    assert!(matches!(deep_copy(&mut untouched, &columns), Err(Error::OutOfMemory { .. })));
    assert!(untouched.iter().all(|&element| element == 0));
    let too_much = View::<u8, 1, LayoutRight, _>::zeros_in([1 << 50], &gpu.pinned());
    assert!(matches!(too_much, Err(Error::OutOfMemory { space: "pinned", .. })));
    drop(held);
    assert!(columns.copy_as::<LayoutRight, _>(&Host).unwrap() == expected);
}

/// rayon starts once in a process, so each try has a process of its own.
#[test]
fn work_goes_on_where_threads_cannot_start() {
    let _alone = alone();
    // Stacks of this size fit no address space, and a smaller limit stops the pool part of the way.
    for limit in ["export RUST_MIN_STACK=1000000000000000", "ulimit -v 100000"] {
        let script =
            format!("{limit}; exec \"$0\" --ignored --exact --test-threads 1 limits::threadless");
        let mut shell = std::process::Command::new("sh");
        shell.args(["-c", &script]).arg(std::env::current_exe().unwrap());
        let output =
            shell.env("RAYON_NUM_THREADS", "128").env("RUST_BACKTRACE", "0").output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains("1 passed"), "{output:?}");
    }
}

#[test]
#[ignore = "run by the test above, under limits"]
fn threadless() {
    for _ in 0..2 {
        let src = View::<u8, 2>::par_from_fn([1001, 2003], pattern).unwrap();
        let mut dst = src.copy_as::<LayoutLeft, _>(&Host).unwrap();
        assert!(dst == src && dst.indexed_iter().all(|(index, &found)| found == pattern(index)));
        dst.fill(3).unwrap();
        assert!(dst.iter().all(|&found| found == 3));
    }
}
