"""Times a clean build of the quickstart, and what each further view type and loop body adds."""

import itertools
import subprocess
import tempfile
import time
from pathlib import Path

CRATE = Path(__file__).resolve().parent.parent
TYPES = list(
    itertools.product(
        ["f32", "f64", "i32", "u8", "u64"], [2, 4], ["LayoutLeft", "LayoutRight"], ["Host", "gpu"]
    )
)
COPIES = """
    let mut a = View::<{0}, {1}, {2}, _>::zeros_in([n; {1}], &{3})?;
    a.fill(n as {0})?;
    deep_copy(&mut a.narrow_mut(0, 1..), &View::<{0}, {1}>::zeros([n; {1}])?.narrow(0, 1..))?;
    std::hint::black_box(a.to_vec()?);
"""
LOOPS = """
    algorithm::update(&mut a, (), stridekit::body!(|x, ()| x * x + x))?;
    std::hint::black_box(algorithm::sum(&a)?);
"""


def program(step: str) -> str:
    functions = "".join(
        f"#[inline(never)] fn f{number}(n: usize, gpu: Device) -> Result<()> "
        f"{{ {step.format(*each)} Ok(()) }}\n"
        for number, each in enumerate(TYPES)
    )
    calls = "".join(f"f{number}(n, gpu.clone())?;" for number in range(len(TYPES)))
    start = "let (n, gpu) = (std::env::args().count(), Device::new(0)?);"
    main = f"fn main() -> Result<()> {{ {start} {calls} Ok(()) }}"
    return f"#![allow(unused)]\nuse stridekit::*;\n{functions}{main}"


def seconds_to_build(project: Path, text: str, profile: str) -> float:
    (project / "src/main.rs").write_text(text)
    start = time.perf_counter()
    command = ["cargo", "build", "--quiet", "--profile", profile]
    subprocess.run([*command, "--config", "build.incremental=false"], cwd=project, check=True)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        project = Path(folder) / "user"
        subprocess.run(["cargo", "new", "--quiet", "--vcs", "none", project], check=True)
        subprocess.run(["cargo", "add", "--quiet", "--path", CRATE], cwd=project, check=True)
        subprocess.run(["cargo", "fetch", "--quiet"], cwd=project, check=True)
        quickstart = (CRATE / "examples/quickstart.rs").read_text()
        for profile in ["dev", "release"]:
            texts = [quickstart, program(""), program(COPIES), program(COPIES + LOOPS)]
            clean, empty, copies, loops = (seconds_to_build(project, t, profile) for t in texts)
            print(
                f"{profile}: clean {clean:.0f} s, each view type {(copies - empty) / len(TYPES):.3f}"
                f" s, each loop body {(loops - copies) / len(TYPES) / 2:.3f} s"
            )


if __name__ == "__main__":
    main()
