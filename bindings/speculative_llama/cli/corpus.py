"""`speculative corpus`: builds and checks the indexes that `llm.corpora` loads."""

import argparse
from pathlib import Path

from speculative_llama._formats import index_file
from speculative_llama.cli.arguments import Subparsers, add_text_arguments
from speculative_llama.errors import FileError, IncompatibleError


def register(subparsers: Subparsers) -> None:
    summary = "build or check an index of text to draft from"
    parser = subparsers.add_parser("corpus", help=summary, description=summary)
    actions = parser.add_subparsers(required=True, metavar="ACTION")

    summary = "index text files, JSONL files and folders"
    parser = actions.add_parser("build", help=summary, description=summary)
    parser.set_defaults(run=build)
    add_text_arguments(parser)
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the index to write"
    )

    summary = "check every byte of an index, and describe it"
    parser = actions.add_parser("info", help=summary, description=summary)
    parser.set_defaults(run=info)
    parser.add_argument("index", type=Path, metavar="FILE")
    parser.add_argument("-m", "--model", type=Path, metavar="GGUF", help="check that it fits this")


def build(args: argparse.Namespace) -> int:
    from speculative_llama._formats.index_builder import index_files
    from speculative_llama._formats.vocabulary import Vocabulary

    output: Path = args.output
    index_file.require_replaceable(output)
    if not output.parent.is_dir():
        raise FileError(f"there is no folder {output.parent}; make it first")
    index = index_files(
        Vocabulary.load(args.model),
        args.inputs,
        threads=args.threads,
        text_field=args.text_field,
        progress=True,
    )
    index_file.write_index(output, index)
    _describe(index_file.verify_index(output))
    return 0


def info(args: argparse.Namespace) -> int:
    header = index_file.verify_index(args.index)
    if args.model:
        from speculative_llama._formats.vocabulary import Vocabulary

        if Vocabulary.load(args.model).fingerprint != header.fingerprint:
            raise IncompatibleError(
                f"{args.index} was built for another vocabulary than that of {args.model}; "
                "build it again with this model"
            )
    _describe(header)
    return 0


def _describe(header: index_file.Header) -> None:
    size = header.offsets[-1]
    print(f"documents:  {header.n_documents:,}")
    print(f"tokens:     {header.n_tokens:,}")
    print(f"bytes:      {size:,} ({size / max(header.n_tokens, 1):.2f} per token)")
    print(f"vocabulary: {header.n_vocab:,} tokens, fingerprint {header.fingerprint:x}")
    print(f"format:     version {index_file.VERSION}, checksums correct")
