"""Draws the plots in docs/ from the tables in benches/results/, and prints the docs' figures.

python benches/plot.py
"""

import csv
import math
import re
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent
RESULTS = ROOT / "benches" / "results"
MACHINES = {"host": "Host: two cores of an AMD EPYC (Zen 5)", "gpu": "NVIDIA H100"}
# The criterion benchmark's names for the pairs of layouts, with a marker for each.
PAIRS = {
    "left_from_left": "s",
    "right_from_right": "D",
    "left_from_right": "o",
    "right_from_left": "^",
}
RANKS = range(1, 9)
# Each copy of that benchmark reads and writes 10^8 doubles.
BYTES_MOVED = 2 * 8 * 10**8
Row = dict[str, str]


def shares(row: Row) -> tuple[float, float]:
    """Of memcpy's speed: ours, and the best peer's."""
    peers = [float(cell) for cell in list(row.values())[4:] if cell]
    flat = float(row["memcpy"])
    return flat / float(row["stridekit"]), flat / min(peers, default=math.nan)


def draw_cases(name: str, title: str) -> None:
    table = (RESULTS / f"{name}.csv").read_text().splitlines()
    rows = list(csv.DictReader(table))
    sets = list(dict.fromkeys(row["set"] for row in rows))
    figure, panels = plt.subplots(
        1, len(sets), figsize=(12, 3.4), sharey=True, layout="constrained"
    )
    for panel, case_set in zip(panels, sets, strict=True):
        pairs = sorted(shares(row) for row in rows if row["set"] == case_set)
        ours, theirs = zip(*pairs, strict=True)
        means = [statistics.geometric_mean(s for s in side if s > 0) for side in (ours, theirs)]
        panel.plot(ours, "o", color="#1f6fb2", label="stridekit")
        panel.plot(theirs, "x", color="#c8553d", label="best peer")
        panel.axhline(1, color="grey", linewidth=0.8)
        panel.set(title=case_set, xticks=[], xlabel="cases, by our share")
        print(f"{name} {case_set}: {means[0]:.3f}, least {ours[0]:.2f}, peers {means[1]:.2f}")
    panels[0].set_ylim(bottom=0)
    panels[0].set_ylabel("share of memcpy's speed")
    panels[0].legend(loc="upper left")
    figure.suptitle(title)
    figure.savefig(ROOT / "docs" / f"{name}.png", dpi=90)


def rates(name: str) -> dict[str, float]:
    """GB/s for each benchmark, from criterion's output in the `bencher` format."""
    text = (RESULTS / f"{name}_ranks.txt").read_text()
    times = re.findall(r"^test \w+/(\w+) \.\.\. bench: +([\d,]+) ns", text, re.MULTILINE)
    return {case: BYTES_MOVED / int(time.replace(",", "")) for case, time in times}


def draw_ranks() -> None:
    figure, panels = plt.subplots(1, len(MACHINES), figsize=(12, 3.6), layout="constrained")
    for panel, (name, title) in zip(panels, MACHINES.items(), strict=True):
        rate = rates(name)
        flat = rate["flat_memcpy"]
        panel.axhline(flat, color="grey", linewidth=0.8, label="memcpy")
        print(f"{name}: memcpy {flat:.0f} GB/s")
        for pair, marker in PAIRS.items():
            line = [rate[f"rank{rank}_{pair}"] for rank in RANKS]
            label = pair.replace("_", " ")
            panel.plot(RANKS, line, marker=marker, fillstyle="none", label=label)
            print(f"| {label} | " + " | ".join(f"{each:.0f}" for each in line) + " |")
        panel.set(title=title, xlabel="rank", ylabel="GB/s, read plus written")
        panel.set_ylim(0, 1.1 * max(rate.values()))
    panels[-1].legend(loc="lower left")
    figure.savefig(ROOT / "docs" / "ranks.png", dpi=90)


if __name__ == "__main__":
    for machine, heading in MACHINES.items():
        draw_cases(machine, heading)
    draw_ranks()
