"""Drafting alone: recorded text takes the place of the model's answers."""

import math
import multiprocessing
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import psutil
from tabulate import tabulate
from tqdm import tqdm

from speculative_llama._formats.vocabulary import Vocabulary
from speculative_llama.bench import suffix_decoding
from speculative_llama.corpora import Corpora
from speculative_llama.predictor import Predictor

Documents = list[list[int]]
# Takes a step's tokens, and gives guesses and their parents.
Step = Callable[[list[int]], tuple[Sequence[int], Sequence[int]]]
# Starts a document.
Drafter = Callable[[], Step]

_DEFAULT_ROW_COST = 0.1
_ROW_COST_RANGE = (0.005, 1.0)
_BISECTIONS = 8


@dataclass(frozen=True)
class Replay:
    model: str
    kinds: str
    options: dict[str, str]
    documents: Documents
    corpus: Documents
    corpus_index: Path | None
    max_draft: int
    peer_source: Path | None
    repeats: int


@dataclass(frozen=True)
class Score:
    steps: int
    drafted: int
    accepted: int
    seconds: float
    # By how much the process grew, with a corpus index counted whole.
    n_bytes: int


def compare(replay: Replay) -> dict[str, Score]:
    """Chains, then trees. Beside a peer, we may draft no more tokens than it did."""
    extension = replay.peer_source and suffix_decoding.build_extension(replay.peer_source)
    scores = {}
    for shape, trees in tqdm((("chains", False), ("trees", True)), unit="shape", leave=False):
        runs: dict[str, list[Score]] = {}
        row_cost = _DEFAULT_ROW_COST
        for repeat in range(replay.repeats):
            if extension:
                theirs = _apart(_run_peer, replay, trees, extension)
                runs.setdefault(f"SuffixDecoding, {shape}", []).append(theirs)
                if repeat == 0:
                    row_cost = _apart(_row_cost_within, replay, trees, theirs.drafted)
            ours = _apart(_run_ours, replay, trees, row_cost)
            runs.setdefault(f"speculative, {shape}", []).append(ours)
        for name, each in runs.items():
            scores[name] = replace(each[0], seconds=median(score.seconds for score in each))
    return scores


def format_scores(scores: dict[str, Score]) -> str:
    rows = [
        [
            name,
            1 + score.accepted / score.steps,
            score.drafted / score.steps,
            score.drafted,
            score.accepted,
            score.seconds / score.steps * 1e6,
            score.n_bytes / 1e6,
        ]
        for name, score in scores.items()
    ]
    headers = [
        "",
        "tokens per step",
        "drafted per step",
        "drafted",
        "accepted",
        "us per step",
        "MB",
    ]
    return tabulate(rows, headers, "github", floatfmt=".2f") + "\n"


def play(documents: Documents, drafter: Drafter, n_bytes: int = 0) -> Score:
    """Each step keeps the guesses that the document bears out, and one token more."""
    steps = drafted = accepted = 0
    seconds = 0.0
    for document in documents:
        step, start, end = drafter(), 0, 1
        while end < len(document):
            tokens = document[start:end]
            before = time.perf_counter()
            guesses, parents = step(tokens)
            seconds += time.perf_counter() - before
            start, node = end, -1
            for index, guess in enumerate(guesses):
                if parents[index] == node and end < len(document) and guess == document[end]:
                    node, end = index, end + 1
            steps, drafted, accepted = steps + 1, drafted + len(guesses), accepted + end - start
            end += 1
    if steps == 0:
        raise ValueError("there is no text to replay; give documents of two tokens or more")
    return Score(steps, drafted, accepted, seconds, n_bytes + _resident())


def _apart[Result](function: Callable[..., Result], *arguments: object) -> Result:
    """Runs it in a new process, whose memory is its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def _resident() -> int:
    """Without mapped files."""
    memory = psutil.Process().memory_info()
    return int(memory.rss - getattr(memory, "shared", 0))


def _run_ours(replay: Replay, trees: bool, row_cost: float) -> Score:
    vocabulary = Vocabulary.load(replay.model)
    before = _resident()
    corpora = Corpora(vocabulary)
    if replay.corpus_index:
        corpora.add("corpus", path=replay.corpus_index)
        before -= replay.corpus_index.stat().st_size
    sizes = range(replay.max_draft + 1)
    with Predictor(
        vocabulary.model,
        replay.kinds,
        {"draft_n_max": replay.max_draft, **replay.options},
        profile=" ".join(f"{n + 1}={round(1e6 * (1 + row_cost * n))}" for n in sizes),
        max_branches=replay.max_draft if trees else 1,
        corpora=corpora,
    ) as predictor:

        def begin() -> Step:
            predictor.begin()
            return predictor.step

        return play(replay.documents, begin, -before)


def _row_cost_within(replay: Replay, trees: bool, n_drafted: int) -> float:
    """About the lowest cost of a row at which we draft at most `n_drafted` tokens."""
    low, high = _ROW_COST_RANGE
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        within = _run_ours(replay, trees, middle).drafted <= n_drafted
        low, high = (low, middle) if within else (middle, high)
    return high


def _run_peer(replay: Replay, trees: bool, extension: Path) -> Score:
    assert replay.peer_source is not None
    cache = suffix_decoding.open_cache(replay.peer_source, extension)
    before = _resident()
    text: list[int] = []
    request = 0

    def step(tokens: list[int]) -> tuple[Sequence[int], Sequence[int]]:
        cache.add_active_response(request, tokens)
        text.extend(tokens)
        draft = cache.speculate(request, text, replay.max_draft, use_tree_spec=trees)
        return draft.token_ids, draft.parents

    def begin() -> Step:
        nonlocal request
        if request:
            cache.stop_request(request)
        request += 1
        cache.start_request(request, [])
        text.clear()
        return step

    for document in replay.corpus:
        begin()
        cache.add_active_response(request, document)
    return play(replay.documents, begin, -before)
