"""`speculative serve`: the OpenAI-compatible server, with the flags of `llama_cpp.server`."""

import argparse
import os

from speculative_llama.cli.arguments import Subparsers, add_model_arguments

_SUMMARY = "serve a model through OpenAI's API, with corpora that change while it runs"


def register(subparsers: Subparsers) -> None:
    # The flags come from llama-cpp-python's settings, which load llama.cpp: `run` parses them.
    parser = subparsers.add_parser("serve", help=_SUMMARY, add_help=False, prefix_chars="\0")
    parser.add_argument("flags", nargs=argparse.REMAINDER)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    try:
        from llama_cpp.server.cli import add_args_from_model

        from speculative_llama.cli.summary import announce
        from speculative_llama.server import settings, standalone
    except ModuleNotFoundError as error:
        raise ImportError(f"{error}; pip install 'speculative-llama[server]'") from error

    parser = argparse.ArgumentParser(
        "speculative serve",
        "%(prog)s (-m GGUF | --config_file FILE) [flags]",
        _SUMMARY,
        conflict_handler="resolve",
    )
    parser.add_argument(
        "--config_file",
        default=os.environ.get("CONFIG_FILE"),
        help="JSON or YAML: the server's settings, and a list named models.",
    )
    add_args_from_model(parser, settings.ServerSettings)
    add_args_from_model(parser, settings.ModelSettings)
    parser.add_argument("--api-key", help="The same as --api_key.")
    parser.add_argument("-a", "--alias", dest="model_alias", help="The same as --model_alias.")
    add_model_arguments(parser, required=False)
    values = vars(parser.parse_args(args.flags))
    if options := values.pop("option"):
        values["speculative_options"] = (values["speculative_options"] or {}) | dict(options)
    standalone.serve(settings.load_settings(values), announce)
    return 0
