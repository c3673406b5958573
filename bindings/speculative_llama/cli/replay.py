"""`speculative bench --replay`: compares drafting alone with SuffixDecoding."""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path

from speculative_llama.cli import terminal
from speculative_llama.cli.arguments import integer
from speculative_llama.model_settings import ModelSettings


def add_arguments(parser: argparse.ArgumentParser) -> None:
    about = "Drafts on recorded text; the model lends only its tokenizer."
    add = parser.add_argument_group("replay", about).add_argument
    texts = {"type": Path, "nargs": "+", "default": [], "metavar": "PATH"}
    add("--replay", **texts, help="text files, folders or JSONL; each document is one answer")  # type: ignore[arg-type]
    add("--replay-corpus", **texts, help="text that each drafter indexes first")  # type: ignore[arg-type]
    add("--max-draft", type=integer(1), default=8, metavar="N", help="default: %(default)s")
    add(
        "--suffix-decoding",
        type=Path,
        metavar="FOLDER",
        help="the unpacked source archive of arctic-inference, to build and run as a peer",
    )


def run(args: argparse.Namespace, settings: ModelSettings) -> None:
    from speculative_llama._formats.index_builder import build_index
    from speculative_llama._formats.index_file import write_index
    from speculative_llama._formats.readers import read_documents
    from speculative_llama._formats.vocabulary import Vocabulary
    from speculative_llama.bench.replay import Replay, compare, format_scores

    vocabulary = Vocabulary.load(settings.model)
    documents, corpus = (
        [each.tolist() for each in vocabulary.tokenize(read_documents(paths, progress=True))]
        for paths in (args.replay, args.replay_corpus)
    )
    with tempfile.TemporaryDirectory() as folder:
        index = Path(folder, "corpus") if corpus else None
        if index:
            write_index(index, build_index(corpus, vocabulary.size, vocabulary.fingerprint))
        scores = compare(
            Replay(
                model=settings.model,
                kinds=settings.speculative,
                options=settings.options,
                documents=documents,
                corpus=corpus,
                corpus_index=index,
                max_draft=args.max_draft,
                peer_source=args.suffix_decoding,
                repeats=args.repeats,
            )
        )
    if args.json:
        report = {name: dataclasses.asdict(score) for name, score in scores.items()}
        args.json.write_text(json.dumps(report) + "\n", encoding="utf-8")
    terminal.write(format_scores(scores))
