"""The text that all constructed models lean towards.

They share the byte vocabulary. Left alone, a model recites `CYCLE` for ever. Its layers add
noise that depends on the context and now and then makes it skip a few places.
So a model's noise sets how often it repeats itself and agrees with the others.

A hidden state has one channel for each place in the cycle, then channels that tell tokens apart,
then a constant one, which keeps tokens outside the cycle unlikely.
"""

import numpy as np

from tools.models.byte_vocabulary import FIRST_BYTE, VOCABULARY_SIZE

# The punctuation lets a model that is held to a JSON grammar close its strings and objects.
CYCLE = 'sphinx.fjord,waltz "quck}vbgmye:'
CYCLE_TOKENS = [FIRST_BYTE + byte for byte in CYCLE.encode()]
# An embedding's value in the channel of its place, and in the constant one.
SIGNAL = 4.0

_PLACES = len(CYCLE)
_SHARPNESS = 3.0
# The appeal of each step along the cycle. All go forwards, so no model sticks in a short loop.
_STEPS = {1: 1.0, 5: 0.84, 9: 0.8}


def embeddings(width: int, size: int = VOCABULARY_SIZE) -> np.ndarray:
    """Tokens outside the cycle borrow a place in it, so any prompt leads into the cycle."""
    places = np.arange(size) % _PLACES
    places[CYCLE_TOKENS] = np.arange(_PLACES)
    table = np.random.RandomState(0).normal(0, 1, (size, width))
    table[:, :_PLACES] = SIGNAL * np.eye(_PLACES)[places]
    table[:, -1] = SIGNAL
    return table


def output_matrix(width: int, size: int = VOCABULARY_SIZE) -> np.ndarray:
    """Score each token of the cycle by its predecessors' channels, and the rest low but untied."""
    table = np.random.RandomState(1).normal(0, 1 / np.sqrt(width), (size, width))
    table[:, -1] = -_SHARPNESS
    steps = sum(appeal * advance(width, step) for step, appeal in _STEPS.items())
    table[CYCLE_TOKENS] = _SHARPNESS * steps[:_PLACES]
    return table


def advance(width: int, step: int = 1) -> np.ndarray:
    """The matrix that moves a hidden state `step` places on in the cycle."""
    matrix = np.eye(width)
    matrix[:_PLACES] = np.roll(matrix[:_PLACES], step, axis=0)
    return matrix
