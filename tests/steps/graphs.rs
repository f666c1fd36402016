//! What only a GPU's steps have: graphs, other streams, users' kernels and other libraries.

use std::{cell::RefCell, io, sync::Once};

use stridekit::{
    Device, Error, algorithm::parallel_for, body, deep_copy, kernel::Source, step_scope,
};
use support::{Flat, elements, gpu};

use crate::scopes::{after, counting, mix};

/// The launches, `as_graph` and sequences kept of each submission that `work` makes.
fn submissions(work: impl FnOnce()) -> Vec<(usize, bool, usize)> {
    thread_local!(static LOG: RefCell<Vec<u8>> = const { RefCell::new(Vec::new()) });
    struct Log;
    impl io::Write for Log {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            LOG.with_borrow_mut(|log| log.write(bytes))
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    static START: Once = Once::new();
    START.call_once(|| {
        tracing_subscriber::fmt().with_max_level(tracing::Level::DEBUG).with_writer(|| Log).init()
    });
    LOG.take();
    work();
    let log = String::from_utf8(LOG.take()).unwrap();
    let parse = |line: &str| {
        let fields = line.split_once(" step launches=")?.1.split([' ', '=']).collect::<Vec<_>>();
        Some((fields[0].parse().unwrap(), fields[2] == "true", fields[4].parse().unwrap()))
    };
    log.lines().filter_map(parse).collect()
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_loops_copies_fills_and_kernels_make_one_graph() {
    let gpu = gpu();
    let text = "#include <stridekit/view.cuh>
        using namespace stridekit;
        extern \"C\" __global__ void add(u8 small, View<u64, 1, LayoutRight> u, u64 large) {
            u(threadIdx.x) += small + large;
        }";
    let [kernel] = gpu.compile(&Source::new("add.cu", text), ["add"]).unwrap();
    let (mut u, mut v, mut expected) = (counting(&gpu), counting(&gpu), after(0..0));
    let sent = submissions(|| {
        for salt in 1..6 {
            step_scope(&gpu, || {
                let mut temporary = Flat::<u64, Device>::zeros_in(u.extents(), &gpu)?;
                deep_copy(&mut temporary.subview_mut(1..), &u.subview(..999))?;
                mix(&mut temporary, salt)?;
                deep_copy(&mut u, &temporary)?;
                let grid = stridekit::kernel::Grid::linear(1, 10 * salt as u32);
                // SAFETY: each thread has an element of its own.
                unsafe { kernel.launch(grid, (salt as u8, &mut u, 100 * salt)) }?;
                v.subview_mut(stridekit::step(.., 2)).fill(salt)
            })
            .unwrap();
            expected.rotate_right(1);
            expected[0] = 0;
            expected.iter_mut().for_each(|x| *x = (3 * *x + salt) % 1_000_003);
            expected[..10 * salt as usize].iter_mut().for_each(|x| *x += 101 * salt);
        }
    });
    assert_eq!(sent, [false, true, true, true, true].map(|as_graph| (6, as_graph, 1)));
    // The graph keeps the kernel's code, even across the next load.
    drop(kernel);
    gpu.compile(&Source::new("add.cu", text), ["add"]).unwrap();
    assert_eq!(elements(&u), expected);
    assert_eq!(elements(&v)[..4], [5, 1, 5, 3]);
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_graphs_are_bounded_in_number_and_length() {
    let (gpu, mut salts) = (gpu(), 0..);
    let mut u = counting(&gpu);
    let sent = submissions(|| {
        for len in (1..60).flat_map(|len| [len; 2]).chain([1000]) {
            step_scope(&gpu, || salts.by_ref().take(len).try_for_each(|s| mix(&mut u, s))).unwrap();
        }
    });
    assert_eq!(sent.iter().map(|each| each.0).max(), Some(256));
    assert_eq!(sent.iter().map(|each| each.2).max(), Some(32));
    assert_eq!(elements(&u), after(0..salts.start));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_steps_keep_their_order_with_other_streams_and_cudarc() {
    let gpu = gpu();
    let (mut u, mut elsewhere) = (counting(&gpu), counting(&gpu.new_stream().unwrap()));
    let stream = gpu.cuda_stream().clone();
    for salt in (0..40).step_by(4) {
        step_scope(&gpu, || {
            mix(&mut u, salt)?;
            deep_copy(&mut elsewhere, &u)?;
            mix(&mut elsewhere, salt + 1)?;
            deep_copy(&mut u, &elsewhere)?;
            mix(&mut u, salt + 2)?;
            let mut slice = stream.clone_dtod(&u)?;
            let mut borrowed = gpu.borrow_slice_mut(&mut slice)?;
            parallel_for([0..u.len()], body!(|[i]| borrowed[[i]] += 1))?;
            drop(borrowed);
            // cudarc knows nothing of the step, so the loop must have been sent.
            let expected: Vec<_> = after(0..salt + 3).iter().map(|x| x + 1).collect();
            assert_eq!(stream.clone_dtoh(&slice)?, expected);
            mix(&mut u, salt + 3)
        })
        .unwrap();
    }
    assert_eq!(elements(&u), after(0..40));
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_a_failed_body_in_a_graph_reaches_the_next_wait() {
    let gpu = gpu();
    let (mut u, v) = (counting(&gpu), counting(&gpu));
    for shift in [0, 0, 0, 1, 0] {
        let gather = || parallel_for([0..1000], body!(|[i]| u[[i]] = v[[v[[i]] as usize + shift]]));
        step_scope(&gpu, gather).unwrap();
        assert_eq!(matches!(gpu.fence(), Err(Error::BodyFailed { .. })), shift == 1);
    }
}

#[test]
#[ignore = "needs a CUDA GPU"]
fn gpu_a_step_frees_large_temporaries_as_it_goes() {
    let gpu = gpu();
    let room = gpu.free_memory().unwrap();
    let mut last = Flat::<u8, Device>::zeros_in([1], &gpu).unwrap();
    step_scope(&gpu, || {
        // Twice the GPU's memory in all, and no two of one size.
        (1..=128).try_for_each(|round| {
            let mut large = Flat::<u8, Device>::zeros_in([room / 64 + 16 * round], &gpu)?;
            large.subview_mut(..1).fill(round as u8)?;
            deep_copy(&mut last, &large.subview(..1))
        })
    })
    .unwrap();
    assert_eq!(elements(&last), [128]);
}
