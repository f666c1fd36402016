"""Times eager PyTorch on the work of `cargo bench --bench algorithms -- gpu`.

The method is the same: events, L2 flushed before each run, the median of 7.
"""

import statistics
from collections.abc import Callable
from functools import partial

import torch

SIDE, CUBE, RUNS = 16384, 512, 7


def report(name: str, work: Callable[[], object]) -> None:
    evicted = torch.ones(50 << 20, device="cuda")
    work()
    times = []
    for _ in range(RUNS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        evicted.sum()
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    print(f"{name + ': PyTorch':40}{statistics.median(times) * 1e3:10.1f} us")


def stencil(out: torch.Tensor, u: torch.Tensor) -> None:
    def at(i: int, j: int, k: int) -> torch.Tensor:
        return u[i : i + CUBE - 2, j : j + CUBE - 2, k : k + CUBE - 2]

    around = at(0, 1, 1) + at(2, 1, 1) + at(1, 0, 1) + at(1, 2, 1) + at(1, 1, 0) + at(1, 1, 2)
    torch.add(0.4 * at(1, 1, 1), around, alpha=0.1, out=out[1:-1, 1:-1, 1:-1])


def main() -> None:
    a, b, c = (torch.rand(SIDE, SIDE, device="cuda") for _ in range(3))
    report("triad f32", partial(torch.add, a, b, alpha=3, out=c))
    report("argmax f32", lambda: a.argmax().item())
    report("crossed add f32", partial(torch.add, a, b.T, out=c))
    report("crossed dot f32", lambda: (a * b.T).sum().item())
    report("crossed add f64", partial(torch.add, a.double(), b.double().T, out=c.double()))
    for axis in range(2):
        report(f"sum axis {axis} of 2", partial(a.sum, axis))
    u = torch.rand(CUBE, CUBE, CUBE, dtype=torch.float64, device="cuda")
    for axis in range(3):
        report(f"sum axis {axis} of 3", partial(u.sum, axis))
    report("stencil f64", partial(stencil, torch.empty_like(u), u))


if __name__ == "__main__":
    main()
