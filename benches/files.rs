//! Loading and saving .npy and .npz files, beside NumPy, which `python3` must be able to import.
//!
//!     cargo bench --bench files --features npy -- [--only WORD] [--seconds S] [BYTES ..]
//!
//! Both sides load the files that NumPy wrote, from the page cache, and take turns at each
//! operation. A "synced" save waits for the disk, as `save_npy` does and NumPy by itself does not.

use std::{
    fs::{self, File},
    hint::black_box,
    path::Path,
    process::Command,
    time::Instant,
};

use clap::Parser;
use rand::RngExt;
use stridekit::{
    NpyElement, Result, View,
    npy::{NpzReader, NpzWriter},
};
use support::{duration, seeded, timed};

#[derive(Parser)]
struct Options {
    /// The sizes of the arrays, in bytes.
    #[arg(default_values = ["1000", "1000000", "100000000"])]
    sizes: Vec<usize>,
    /// Times only the operations whose names hold this.
    #[arg(long, default_value = "")]
    only: String,
    /// How long each side repeats each operation. It does so at least three times.
    #[arg(long, default_value = "1")]
    seconds: f64,
    /// Cargo passes this.
    #[arg(long, hide = true)]
    bench: bool,
}

/// The shortest time that `work` takes. It never finds `output` there already.
fn best(seconds: f64, output: &Path, work: &dyn Fn() -> Result<()>) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || start.elapsed().as_secs_f64() < seconds {
        let _ = fs::remove_file(output);
        times.push(timed(|| work().unwrap()));
    }
    times.into_iter().fold(f64::INFINITY, f64::min)
}

/// NumPy's time for an operation of benches/files.py.
fn numpy(operation: &str, folder: &Path, seconds: f64) -> f64 {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/files.py");
    let mut python = Command::new("python3");
    let output =
        python.args([script, operation, &seconds.to_string()]).arg(folder).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().parse().unwrap()
}

fn compare<T: NpyElement>(view: &View<T, 1>, options: &Options) -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let file = |name| folder.path().join(name);
    view.save_npy(file("array.npy"))?;
    numpy("prepare", folder.path(), 0.0);

    let output = file("output");
    let created = || File::create(&output).unwrap();
    let consume = |loaded: View<T, 1>| drop(black_box(loaded));
    let load_member = |name| NpzReader::open(file(name))?.load("a").map(consume);
    let save_member = |mut archive: NpzWriter, compressed: bool| {
        if compressed { archive.add_compressed("a", view) } else { archive.add("a", view) }?;
        archive.finish().map(drop)
    };
    let operations: [(&str, &dyn Fn() -> Result<()>); 10] = [
        ("load", &|| View::load_npy(file("array.npy")).map(consume)),
        ("load stream", &|| View::read_npy(File::open(file("array.npy")).unwrap()).map(consume)),
        ("load npz", &|| load_member("stored.npz")),
        ("load npz compressed", &|| load_member("compressed.npz")),
        ("save", &|| view.write_npy(created())),
        ("save synced", &|| view.save_npy(&output)),
        ("save npz", &|| save_member(NpzWriter::new(created())?, false)),
        ("save npz synced", &|| save_member(NpzWriter::create(&output)?, false)),
        ("save npz compressed", &|| save_member(NpzWriter::new(created())?, true)),
        ("save npz compressed synced", &|| save_member(NpzWriter::create(&output)?, true)),
    ];
    for (name, work) in operations.into_iter().filter(|(name, _)| name.contains(&options.only)) {
        let written = || fs::metadata(&output).map(|file| file.len() as f64).ok();
        let (ours, our_bytes) = (best(options.seconds, &output, work), written());
        let (theirs, their_bytes) = (numpy(name, folder.path(), options.seconds), written());
        let size = our_bytes.zip(their_bytes).map(|(ours, theirs)| format!("{:.2}", ours / theirs));
        println!(
            "| {name} | {} | {} | {} | {} | {:.2} | {} |",
            std::any::type_name::<T>(),
            view.len() * size_of::<T>(),
            duration(ours),
            duration(theirs),
            ours / theirs,
            size.unwrap_or_default(),
        );
    }
    Ok(())
}

fn main() -> Result<()> {
    let (options, mut random) = (Options::parse(), seeded(0));
    println!("| Operation | Type | Bytes | stridekit | NumPy | Ratio of times | Ratio of sizes |");
    println!("| --- | --- | --- | --- | --- | --- | --- |");
    for &bytes in &options.sizes {
        compare(&View::from_fn([bytes], |_| random.random::<bool>())?, &options)?;
        // Readings with two decimals, which compress somewhat.
        let reading = |_| f64::from(random.random_range(0..100_000)) / 100.0;
        compare(&View::from_fn([bytes / size_of::<f64>()], reading)?, &options)?;
    }
    Ok(())
}
