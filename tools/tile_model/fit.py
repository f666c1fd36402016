"""Fits the GPU tile model to exported features, and prints src/copy/device/weights.rs."""

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

# The mean of a few small networks errs less on tilings that none has seen.
NETWORKS = 4
HIDDEN = 24
DECAY = 4e-6
# A tiling this much slower than its shape's best, in log time, counts half: only the fast matter.
HALF_WEIGHT = 0.1


@dataclass
class Timings:
    """Tilings, with those of one shape next to each other."""

    features: Floats
    shape: Ints
    loss: Floats  # log time over the shape's best

    def picked_losses(self, cost: Floats) -> Floats:
        order = np.lexsort((cost, self.shape))
        return self.loss[order[np.unique(self.shape[order], return_index=True)[1]]]


def read(path: str, held_out: bool) -> Timings:
    table = np.loadtxt(path, dtype=str)
    table = table[table[:, 1] == str(int(held_out))]
    shape = np.unique(table[:, 0], return_inverse=True)[1]
    time = np.log(table[:, 2].astype(float))
    best = np.full(shape.max() + 1, np.inf)
    np.minimum.at(best, shape, time)
    return Timings(table[:, 3:].astype(float), shape, time - best[shape])


def fit(data: Timings, seed: int) -> tuple[Floats, Floats, Floats]:
    """One hidden layer, by weighted least squares with a free constant for each shape."""
    mean, spread = data.features.mean(0), data.features.std(0)
    inputs = np.c_[(data.features - mean) / spread, np.ones(len(data.loss))].astype(np.float32)
    weight = 1 / (1 + data.loss / HALF_WEIGHT)
    weight /= weight.sum()
    per_shape = np.bincount(data.shape, weight)

    def objective(flat: Floats) -> tuple[float, Floats]:
        layers = flat.astype(np.float32).reshape(-1, HIDDEN)
        hidden = np.maximum(inputs @ layers[:-1], 0)
        error = hidden @ layers[-1] - data.loss
        error -= (np.bincount(data.shape, weight * error) / per_shape)[data.shape]
        slope = (2 * weight * error).astype(np.float32)
        first = (inputs * slope[:, None]).T @ (hidden > 0).astype(np.float32) * layers[-1]
        gradient = np.r_[first.ravel(), slope @ hidden] + 2 * DECAY * flat
        return 1e3 * float(weight @ error**2 + DECAY * flat @ flat), 1e3 * gradient

    start = np.random.default_rng(seed).normal(0, 0.1, (inputs.shape[1] + 1) * HIDDEN)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 900})
    layers = found.x.reshape(-1, HIDDEN)
    first = layers[:-2] / spread[:, None]
    return first, layers[-2] - mean @ first, layers[-1]


def as_rust(numbers: Floats) -> str:
    return "[" + ", ".join(f"{number:.3e}" for number in numbers) + "]"


def main() -> None:
    training = read(sys.argv[1], held_out=False)
    networks = [fit(training, seed) for seed in range(NETWORKS)]
    first, bias, last = (np.concatenate(layer, axis=-1) for layer in zip(*networks, strict=True))
    last /= NETWORKS
    for held_out in (False, True):
        data = read(sys.argv[1], held_out)
        losses = data.picked_losses(np.maximum(data.features @ first + bias, 0) @ last)
        mean, worst = np.exp(losses.mean()), np.exp(losses.max())
        print(f"{held_out=}: {mean:.3f} times the best, at worst {worst:.2f}", file=sys.stderr)
    print("//! The tile model's weights, written by tools/tile_model/fit.py.\n")
    print("use super::model::FEATURES;\n")
    print(f"pub(super) const HIDDEN: usize = {len(last)};")
    print(f"pub(super) const BIAS: [f32; HIDDEN] = {as_rust(bias)};")
    print(f"pub(super) const OUTPUT: [f32; HIDDEN] = {as_rust(last)};")
    print("pub(super) const INPUT: [[f32; HIDDEN]; FEATURES] = [")
    print("".join(f"    {as_rust(row)},\n" for row in first) + "];")


if __name__ == "__main__":
    main()
