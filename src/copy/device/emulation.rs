//! Tests of the GPU's copies that need no GPU.
//!
//! One checks that NVRTC compiles the kernels. The others build the kernels' own source for the
//! CPU, with `kernels/testing/emulate.cpp`, which runs the threads one after another and checks
//! every access. They run each kind of launch that the planners can make, and compare the result
//! with that of a plain copy, index by index.

use std::{ffi::c_void, process::Command};

use libloading::Library;
use rand::{RngExt, seq::IndexedRandom};

use super::{
    job::{AnyLaunch, CopyJob},
    kernels::{CopyKernel, with_source},
    matrix, model,
    params::VECTOR,
    rows,
    tiling::{TileChoices, Tiling},
    words,
};
use crate::{
    View,
    copy::{cast::Cast, plan::Plan},
    element::NumberType,
    runtime::cuda::{Limits, Target, compile},
    support::{BUILT_IN, Case, POISON, built_in, seeded, wild_case},
};

pub(super) const H100: Limits = Limits {
    processors: 132,
    threads_per_processor: 2048,
    shared_per_processor: 228 << 10,
    shared_per_block: 227 << 10,
};
const TURING: Limits = Limits {
    processors: 40,
    threads_per_processor: 1024,
    shared_per_processor: 64 << 10,
    shared_per_block: 64 << 10,
};

#[test]
#[ignore = "needs NVRTC"]
fn offline_kernels_compile() {
    let check = |cast: Option<&Cast>, target| {
        let image = with_source(cast, |source| compile(source, target)).unwrap();
        for name in CopyKernel::all(cast).map(CopyKernel::name) {
            assert!(
                image.windows(name.len()).any(|bytes| bytes == name.as_bytes()),
                "{name} for {target:?}"
            );
        }
    };
    for target in [Target::Cubin(75), Target::Cubin(80), Target::Cubin(90), Target::Ptx(75)] {
        check(None, target);
    }
    // Each type is a source once and a destination once.
    let types = &NumberType::ALL[..NumberType::Bool as usize];
    for (from, target) in (0..types.len()).zip([75, 90].into_iter().cycle()) {
        let (from, to) = (types[from], types[(from + 11) % types.len()]);
        check(Some(&Cast { from, to, on_host: |_, _, _| () }), Target::Cubin(target));
    }
}

/// The kernels and `emulate.cpp`, built as a shared library.
struct Emulator(Library);

impl Emulator {
    fn build() -> Emulator {
        let kernels = concat!(env!("CARGO_MANIFEST_DIR"), "/kernels");
        let folder = tempfile::tempdir().unwrap();
        let library = folder.path().join("emulate.so");
        let mut compiler = Command::new("c++");
        compiler.args([
            "-std=c++17",
            "-O1",
            "-fno-strict-aliasing",
            "-shared",
            "-fPIC",
            "-I",
            kernels,
        ]);
        compiler.arg(format!("{kernels}/testing/emulate.cpp")).arg("-o").arg(&library);
        assert!(compiler.status().expect("a C++ compiler").success());
        // SAFETY: the library has no initialisers.
        Emulator(unsafe { Library::new(&library) }.unwrap())
    }

    /// Runs the launch, and panics if it touches memory out of bounds or gives a wrong result.
    /// `what` describes the launch in that message.
    fn check(&self, buffers: &mut Buffers, launch: &AnyLaunch, what: &dyn std::fmt::Debug) {
        type Bounds = [usize; 2];
        type Pointer = *const c_void;
        type Emulate = unsafe extern "C" fn(
            Pointer,
            u32,
            Pointer,
            &[u32; 3],
            &[u32; 3],
            u32,
            &Bounds,
            &Bounds,
        ) -> u32;
        buffers.dst.fill(POISON).unwrap();
        let (src, dst) = (buffers.src.as_ptr() as usize, buffers.dst.as_ptr() as usize);
        let readable = [src, src + buffers.src.len()];
        let writable = [dst, dst + buffers.expected.len()];
        let geometry = launch.geometry;
        assert!(geometry.block.iter().product::<u32>() <= 512);
        // SAFETY: these are the types in emulate.cpp, which refuses accesses outside the bounds.
        let faults = unsafe {
            let kernel = *self.0.get::<Pointer>(launch.kernel.name().as_bytes()).unwrap();
            let emulate = self.0.get::<Emulate>(b"emulate").unwrap();
            emulate(
                kernel,
                launch.kernel.family as u32,
                launch.argument(),
                &geometry.grid,
                &geometry.block,
                geometry.shared_bytes,
                &readable,
                &writable,
            )
        };
        assert_eq!(faults, 0, "{what:?} on {:?}", buffers.case);
        let found = &buffers.dst.as_slice().unwrap()[..buffers.expected.len()];
        buffers
            .case
            .compare(found, &buffers.expected)
            .unwrap_or_else(|problem| panic!("{what:?}: {problem}"));
    }
}

/// The two sides of a test case, in host memory. Like device allocations, they start and end on a
/// vector.
struct Buffers<'a> {
    case: &'a Case,
    expected: Vec<u8>,
    dst: View<u8, 1>,
    src: View<u8, 1>,
}

impl<'a> Buffers<'a> {
    fn new(case: &'a Case) -> Self {
        let buffer = |len: usize| {
            View::zeros([(len * case.element_size).next_multiple_of(VECTOR).max(1024)]).unwrap()
        };
        let mut src = buffer(case.src_len());
        case.fill_source(src.as_mut_slice().unwrap());
        Buffers { case, expected: case.expected(), dst: buffer(case.dst_len()), src }
    }

    fn job<'b>(&mut self, plan: &'b Plan, limits: &'b Limits) -> CopyJob<'b> {
        let (to, from) = self.case.first_bytes();
        let dst = (self.dst.as_mut_ptr() as usize + to).wrapping_add_signed(plan.origin.dst);
        CopyJob {
            plan,
            dst,
            src: (self.src.as_ptr() as usize + from).wrapping_add_signed(plan.origin.src),
            limits,
        }
    }
}

#[test]
#[ignore = "needs a C++ compiler"]
fn offline_random_launches_cover_each_element_and_stay_in_bounds() {
    let emulator = Emulator::build();
    let mut rng = seeded(7);
    let (mut tiled, mut matrices, mut by_words) = (0, 0, 0);
    for _ in 0..2000 {
        let case = wild_case(&mut rng, 120_000);
        let plan = Plan::of_case(&case);
        if plan.axes.is_empty() {
            continue;
        }
        let mut buffers = Buffers::new(&case);
        let job = buffers.job(&plan, if rng.random() { &H100 } else { &TURING });
        emulator.check(&mut buffers, &rows::launch(job), &"rows");
        if let Some(launch) = matrix::launch(job) {
            emulator.check(&mut buffers, &launch, &"matrix");
            matrices += 1;
        }
        if let Some(launch) = words::launch(job) {
            emulator.check(&mut buffers, &launch, &"words");
            by_words += 1;
        }
        let mut candidates = Vec::new();
        model::for_each_tiling(job, |roles, choices, _| candidates.push((roles.clone(), choices)));
        for (roles, choices) in candidates.sample(&mut rng, 4) {
            let threads = *[128, 256, 512].choose(&mut rng).unwrap();
            let choices = TileChoices { threads, follows_source: rng.random(), ..*choices };
            if let Some(tiling) =
                Tiling::new(job, roles, choices).filter(|tiling| tiling.tile_count < 500)
            {
                assert!(tiling.shared_bytes <= job.limits.shared_per_block);
                emulator.check(&mut buffers, &tiling.launch(job, roles), &(roles, tiling));
                tiled += 1;
            }
        }
    }
    assert!(tiled > 3000, "only {tiled} tilings were checked");
    assert!(matrices > 100 && by_words > 100, "only {matrices} and {by_words} launches");
}

#[test]
#[ignore = "needs a C++ compiler"]
fn offline_chosen_launches_do_the_built_in_cases() {
    let emulator = Emulator::build();
    for case in
        BUILT_IN.iter().flat_map(|set| built_in(set.0)).filter(|case| case.bytes() < 30 << 20)
    {
        let plan = Plan::of_case(&case);
        let mut buffers = Buffers::new(&case);
        for limits in [&H100, &TURING] {
            let job = buffers.job(&plan, limits);
            super::with_best_launch(job, |launch| emulator.check(&mut buffers, launch, limits));
        }
    }
}
