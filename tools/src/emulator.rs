//! Runs the CUDA of loops over host views on the CPU, and compiles it with NVRTC too.

use std::{
    collections::HashMap,
    fs,
    process::Command,
    sync::{Arc, LazyLock, Mutex, OnceLock},
};

use libloading::Library;
use stridekit::algorithm::stand_in::{self, HEADERS, LoopLaunch, StandIn};

/// Runs `work` with each of its loops emulated. It needs NVRTC and g++.
pub fn emulated<T>(work: impl FnOnce() -> T) -> T {
    stand_in::with(&Emulator, work)
}

struct Emulator;

type Entry = unsafe extern "C" fn(*const u8, *const u8, u32, u32) -> bool;

// SAFETY: it runs the kernel's own source.
unsafe impl StandIn for Emulator {
    fn launch(&self, launch: &LoopLaunch) -> stridekit::Result<()> {
        type Libraries = HashMap<String, Arc<OnceLock<Mutex<Library>>>>;
        static BUILT: LazyLock<Mutex<Libraries>> = LazyLock::new(Mutex::default);
        let slot = BUILT.lock().unwrap().entry(launch.text.into()).or_default().clone();
        let library = slot.get_or_init(|| Mutex::new(build(launch))).lock().unwrap();
        let [first, second] = launch.arguments.map(<[u8]>::as_ptr);
        // SAFETY: this is the type of `ENTRY` in emulate_loops.h, and the arguments are the kernel's.
        let has_ended = unsafe {
            let entry = library.get::<Entry>(format!("emulate_{}", launch.kernel)).unwrap();
            entry(first, second, launch.blocks, launch.threads)
        };
        assert!(has_ended, "the threads of {} wait for each other", launch.kernel);
        Ok(())
    }

    fn runs_kernels(&self) -> bool {
        true
    }
}

fn build(launch: &LoopLaunch) -> Library {
    if let Err(error) = launch.cubin(90) {
        panic!("{} does not compile: {error}", launch.kernel);
    }
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in HEADERS {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let again = launch.text.contains("#define AGAIN_KERNEL").then_some("ENTRY_FOR(AGAIN_KERNEL)");
    let shim = include_str!("../../kernels/testing/emulate_loops.h");
    let source = format!("{shim}{}ENTRY_FOR(KERNEL) {}", launch.text, again.unwrap_or_default());
    fs::write(folder.path().join("loop.cpp"), source).unwrap();
    // Undefined behaviour in the C++, such as a signed overflow, stops the test.
    let output = Command::new("g++")
        .args(["-std=c++17", "-O1", "-w", "-shared", "-fPIC", "-I.", "-ffp-contract=off"])
        .args(["-fno-strict-aliasing", "-fcf-protection=none", "-fsanitize=undefined"])
        // Without this, all loaded libraries would share the static variables of one name.
        .arg("-fno-gnu-unique")
        .args(["-fno-sanitize-recover", "loop.cpp", "-o", "loop.so"])
        .current_dir(&folder)
        .output()
        .expect("g++ is installed");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    // SAFETY: the library was just built, and has no initialisers of its own.
    unsafe { Library::new(folder.path().join("loop.so")) }.unwrap()
}
