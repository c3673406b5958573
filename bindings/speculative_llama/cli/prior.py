"""`speculative prior`: adds a model's own answers to the text that a first request drafts from."""

import argparse
import contextlib
import dataclasses

from speculative_llama.cli.arguments import Subparsers, add_model_arguments, integer, model_settings
from speculative_llama.cli.terminal import printable


def register(subparsers: Subparsers) -> None:
    summary = "have a model write a better prior, which all models with its vocabulary then use"
    parser = subparsers.add_parser("prior", help=summary, description=summary)
    parser.set_defaults(run=run)
    add_model_arguments(parser)
    text = "how much it writes (default: %(default)s)"
    parser.add_argument("-n", "--tokens", type=integer(1), default=100_000, metavar="N", help=text)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from speculative_llama._generation.own_answers import answers
    from speculative_llama._generation.prior import questions, save_own_prior
    from speculative_llama.bench.generation import encode_prompt

    settings = dataclasses.replace(
        model_settings(args), speculative="none", options={}, draft_model=None, context=512
    )
    with contextlib.closing(settings.load_speculative()) as llm:
        prompts = (encode_prompt(llm, text) for text in questions())
        written, n_written = [], 0
        with (
            contextlib.closing(answers(llm, prompts)) as stream,
            tqdm(total=args.tokens, desc="Writing", unit=" tokens", disable=None) as bar,
        ):
            for answer in stream:
                written.append(answer)
                bar.update(len(answer))
                if (n_written := n_written + len(answer)) >= args.tokens:
                    break
        path = save_own_prior(llm.corpora.vocabulary, written)
    print(printable(f"{n_written:,} tokens of answers are in {path}. Delete it to go back."))
    return 0
