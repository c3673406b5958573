"""`speculative cache`: makes, merges and judges llama.cpp's n-gram cache files."""

import argparse
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from speculative_llama.cli.arguments import Subparsers, add_text_arguments, integer
from speculative_llama.model_settings import CONTEXT

if TYPE_CHECKING:
    from speculative_llama._formats.ngram_building import Contents
    from speculative_llama._formats.vocabulary import TokenArray, Vocabulary


def register(subparsers: Subparsers) -> None:
    summary = "make, merge or judge n-gram cache files"
    parser = subparsers.add_parser("cache", help=summary, description=summary)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    summary = "make a static cache from text files, JSONL files and folders"
    parser = actions.add_parser("create", help=summary, description=summary)
    parser.set_defaults(run=create)
    add_text_arguments(parser)
    _add_output_argument(parser)

    summary = "add up the counts of several caches"
    parser = actions.add_parser("merge", help=summary, description=summary)
    parser.set_defaults(run=merge)
    parser.add_argument("caches", nargs="+", type=Path, metavar="CACHE", help="may be the output")
    _add_output_argument(parser)

    summary = "replay text as if it were generated, and count the right guesses; writes nothing"
    parser = actions.add_parser("stats", help=summary, description=summary)
    parser.set_defaults(run=stats)
    add_text_arguments(parser)
    add = parser.add_argument
    add("--static", type=Path, metavar="CACHE", help="as the option lookup_cache_static")
    add("--dynamic", type=Path, metavar="CACHE", help="as the option lookup_cache_dynamic")
    for flags, default, minimum, meaning in (
        (("-c", "--context"), CONTEXT, 2, "tokens replayed as one request"),
        (("--draft-n-max",), 8, 1, "most tokens in a draft"),
    ):
        text = f"{meaning} (default: %(default)s)"
        add(*flags, type=integer(minimum), default=default, metavar="N", help=text)


def create(args: argparse.Namespace) -> int:
    from speculative_llama._formats import ngram_building as building
    from speculative_llama._formats.vocabulary import Vocabulary

    tokens = _tokens(args, Vocabulary.load(args.model))
    _describe(building.create(tokens, args.output, progress=True))
    return 0


def merge(args: argparse.Namespace) -> int:
    from speculative_llama._formats import ngram_building as building

    _describe(building.merge(args.caches, args.output, progress=True))
    return 0


def stats(args: argparse.Namespace) -> int:
    from speculative_llama._formats.vocabulary import Vocabulary
    from speculative_llama._native.runtime import runtime
    from speculative_llama.bench.cache_replay import replay_all
    from speculative_llama.predictor import Predictor

    vocabulary = Vocabulary.load(args.model)
    files = {"lookup_cache_static": args.static, "lookup_cache_dynamic": args.dynamic}
    options = {key: path.resolve(strict=True) for key, path in files.items() if path}
    runtime()  # loading the library is no part of loading a cache
    started = time.perf_counter()
    with Predictor(
        vocabulary.model, "ngram-cache", {**options, "draft_n_max": args.draft_n_max}
    ) as predictor:
        load_seconds = time.perf_counter() - started
        replay_all(predictor, _tokens(args, vocabulary), args.context)
        found = predictor.stats()
    each = 1e6 * found.draft_seconds / max(found.drafted, 1)
    print(f"tokens:     {found.generated:,} ({found.tokens_per_step:.3f} a step)")
    print(f"drafted:    {found.drafted:,}")
    print(f"accepted:   {found.accepted:,} ({found.acceptance_rate:.3%})")
    print(f"loading:    {1e3 * load_seconds:.2f} ms")
    print(f"drafting:   {1e3 * found.draft_seconds:.2f} ms ({each:.3f} us a drafted token)")
    return 0


def _add_output_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the cache to write"
    )


def _tokens(args: argparse.Namespace, vocabulary: Vocabulary) -> Iterator[TokenArray]:
    from speculative_llama._formats.ngram_texts import token_stream
    from speculative_llama._formats.readers import read_documents

    documents = read_documents(args.inputs, text_field=args.text_field, progress=True)
    return token_stream(documents, vocabulary, args.threads)


def _describe(contents: Contents) -> None:
    print(f"n-grams:   {contents.n_ngrams:,}")
    print(f"followers: {contents.n_followers:,}")
    print(f"bytes:     {contents.n_bytes:,}")
