"""Draws docs/host.png and docs/gpu.png from the tables in benches/results/, and prints their means.

python benches/plot.py
"""

import csv
import math
import statistics
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent
Row = dict[str, str]


def shares(row: Row) -> tuple[float, float]:
    """Of memcpy's speed: ours, and the best peer's."""
    peers = [float(cell) for cell in list(row.values())[4:] if cell]
    flat = float(row["memcpy"])
    return flat / float(row["stridekit"]), flat / min(peers, default=math.nan)


def draw(name: str, title: str) -> None:
    table = (ROOT / "benches" / "results" / f"{name}.csv").read_text().splitlines()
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
        panel.set(title=case_set, xticks=[], xlabel="cases, by our share", ylim=(0, 1.6))
        print(f"{name} {case_set}: {means[0]:.3f}, least {ours[0]:.2f}, peers {means[1]:.2f}")
    panels[0].set_ylabel("share of memcpy's speed")
    panels[0].legend(loc="upper left")
    figure.suptitle(title)
    figure.savefig(ROOT / "docs" / f"{name}.png", dpi=90)


if __name__ == "__main__":
    draw("host", "Host: two cores of an AMD EPYC (Zen 3)")
    draw("gpu", "NVIDIA H100")
