"""Fits the multinomial logistic model of plan/acceptance.h to traces."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import numpy.typing as npt

from tools.abi import ROOT

Floats = npt.NDArray[np.float32]
_PLAN = ROOT / "native" / "src" / "plan"
_ENUM = (_PLAN / "evidence.h").read_text().partition("enum class Witness")[2].partition("count,")[0]
WITNESSES = re.findall(r"^    (\w+),", _ENUM, re.MULTILINE)
N_FEATURES = 8
EVIDENCE = np.dtype(
    [("token", "i4"), ("witness", "u1"), ("features", "f4", N_FEATURES)], align=True
)
# Keeps the weights of rare features small.
_DECAY = 2e-4


@dataclass(frozen=True)
class Examples:
    """A row for each token that was proposed at some position."""

    features: Floats  # those of each witness, summed; and then a 1
    positions: npt.NDArray[np.intp]
    came: Floats  # 1 where it was the token that came


def read_examples(traces: list[Path], without: tuple[str, ...] = ()) -> Examples:
    records = np.concatenate([np.fromfile(trace, EVIDENCE) for trace in traces])
    is_outcome = records["witness"] == len(WITNESSES)
    position = np.cumsum(is_outcome) - is_outcome
    kept = ~is_outcome & ~np.isin(records["witness"], [WITNESSES.index(name) for name in without])
    evidence, outcomes = records[kept], records["token"][is_outcome]
    keys, rows = np.unique(position[kept] << 32 | evidence["token"].view("u4"), return_inverse=True)
    by_witness = np.zeros((len(keys), len(WITNESSES), N_FEATURES), np.float32)
    np.add.at(by_witness, (rows, evidence["witness"]), evidence["features"])
    features = np.column_stack([by_witness.reshape(len(keys), -1), np.ones(len(keys), np.float32)])
    came = outcomes[keys >> 32] == keys.astype(np.int32)
    return Examples(features, keys >> 32, came.astype(np.float32))


def chances(examples: Examples, scores: Floats) -> Floats:
    odds = np.exp(np.minimum(scores, 20))
    totals = 1 + np.bincount(examples.positions, odds)
    return np.asarray(odds / totals[examples.positions], np.float32)


def fit(examples: Examples) -> Floats:
    """Newton's method, which the likelihood suits as it is concave."""
    features, starts = examples.features, np.flatnonzero(np.diff(examples.positions, prepend=-1))
    ridge = np.eye(features.shape[1]) * _DECAY * len(starts)
    weights = np.zeros(features.shape[1], np.float32)
    for iteration in range(24):
        chance = chances(examples, features @ weights)
        weighted = features * chance[:, None]
        means = np.add.reduceat(weighted, starts)
        curvature = weighted.T @ features - means.T @ means + ridge
        step = np.linalg.solve(curvature, features.T @ (examples.came - chance) - ridge @ weights)
        weights += (min(1, 0.2 + iteration / 12) * step).astype(np.float32)
    return weights
