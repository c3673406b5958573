"""Fits the multinomial logistic model of plan/acceptance.h to traces."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.float32]
Records = npt.NDArray[np.void]
N_FEATURES = 8
N_HIDDEN = 12
# A line of a trace. One whose name is "-" has the token that came after the lines before it.
_LINE = np.dtype(
    [("token", "i4"), ("source", "U32"), ("name", "U32"), ("features", "f4", N_FEATURES)]
)
# Keeps the weights of rare features small.
_DECAY = 3e-4
_STEPS = 3000
_BATCH = 256
_RATE = 0.02


class Model(NamedTuple):
    """Each input has a row of `linear` and of `hidden`, and the last input is the bias."""

    linear: Floats
    hidden: Floats
    output: Floats


@dataclass(frozen=True)
class Examples:
    """A row for each token that was proposed at some position."""

    features: Floats  # those of each kind of evidence, summed; and then a 1
    positions: npt.NDArray[np.intp]
    came: Floats  # 1 where it was the token that came


def read_traces(traces: list[Path]) -> Records:
    return np.concatenate([np.loadtxt(trace, _LINE, ndmin=1) for trace in traces])


def names_in(records: Records) -> list[str]:
    return sorted(set(records["name"].tolist()) - {"-"})


def examples_of(records: Records, names: list[str], without_source: str = "") -> Examples:
    """`names` are sorted, and each has N_FEATURES inputs."""
    is_outcome = records["name"] == "-"
    position = np.cumsum(is_outcome) - is_outcome
    kept = ~is_outcome & (records["source"] != without_source)
    evidence, outcomes = records[kept], records["token"][is_outcome]
    keys, rows = np.unique(position[kept] << 32 | evidence["token"].view("u4"), return_inverse=True)
    by_kind = np.zeros((len(keys), len(names), N_FEATURES), np.float32)
    np.add.at(by_kind, (rows, np.searchsorted(names, evidence["name"])), evidence["features"])
    features = np.column_stack([by_kind.reshape(len(keys), -1), np.ones(len(keys), np.float32)])
    came = outcomes[keys >> 32] == keys.astype(np.int32)
    return Examples(features, keys >> 32, came.astype(np.float32))


def chances(examples: Examples, scores: Floats) -> Floats:
    odds = np.exp(np.minimum(scores, 20))
    totals = 1 + np.bincount(examples.positions, odds)
    return np.asarray(odds / totals[examples.positions], np.float32)


def fit(examples: Examples) -> Model:
    """Adam, on seeded batches of whole positions."""
    draw = np.random.default_rng(0)
    n_inputs = examples.features.shape[1]
    model = Model(
        np.zeros(n_inputs, np.float32),
        draw.normal(0, 0.1, (n_inputs, N_HIDDEN)).astype(np.float32),
        np.zeros(N_HIDDEN, np.float32),
    )
    starts = np.flatnonzero(np.diff(examples.positions, prepend=-1))
    sizes = np.diff(starts, append=len(examples.positions))
    means, squares = ([np.zeros_like(part) for part in model] for _ in range(2))
    for step in range(1, _STEPS + 1):
        chosen = draw.integers(len(starts), size=_BATCH)
        positions = np.repeat(np.arange(_BATCH), sizes[chosen])
        firsts = np.cumsum(sizes[chosen]) - sizes[chosen]
        rows = (starts[chosen] - firsts)[positions] + np.arange(len(positions))
        gradients = _gradients(
            model, Examples(examples.features[rows], positions, examples.came[rows])
        )
        rate = _RATE * (1 - step / _STEPS)
        for part, gradient, mean, square in zip(model, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            part += rate * mean / (np.sqrt(square) + 1e-6)
    return model


def _gradients(model: Model, batch: Examples) -> tuple[Floats, Floats, Floats]:
    """Of the mean log-likelihood, less the decay."""
    hidden = np.maximum(batch.features @ model.hidden, 0)
    scores = batch.features @ model.linear + hidden @ model.output
    error = (batch.came - chances(batch, scores)) / _BATCH
    through_hidden = error[:, None] * model.output * (hidden > 0)
    return (
        batch.features.T @ error - _DECAY * model.linear,
        batch.features.T @ through_hidden - _DECAY * model.hidden,
        hidden.T @ error - _DECAY * model.output,
    )
