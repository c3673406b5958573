"""The `speculative` command.

Subcommands import llama.cpp only when they run, so that the command starts without it.
"""

import argparse
import functools
import os
import signal
import sys
from collections.abc import Sequence

from speculative_llama._exports import command as validate_exports
from speculative_llama.cli import (
    bench,
    cache,
    chat,
    corpus,
    doctor,
    generate,
    llama_server,
    prior,
    serve,
)
from speculative_llama.cli.terminal import printable
from speculative_llama.errors import SpeculativeError

# llama-cpp-python reports bad input as ValueError, and a failure of llama.cpp as RuntimeError.
_EXPECTED = (SpeculativeError, OSError, ValueError, RuntimeError, ImportError, MemoryError)


# These read all of their arguments themselves.
_PROGRAMS = {"llama-server": llama_server, "validate-exports": validate_exports}


class _Version(argparse.Action):
    """Looks it up only when asked, which saves every other start the time."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        import importlib.metadata

        print(f"speculative-llama {importlib.metadata.version('speculative-llama')}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one subcommand and returns the exit status."""
    parser = argparse.ArgumentParser(
        prog="speculative", description="Speculative decoding for llama.cpp."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (generate, chat, bench, corpus, cache, prior, doctor, serve):
        command.register(subparsers)
    for name, program in _PROGRAMS.items():
        subparsers.add_parser(name, help=program.SUMMARY)
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in _PROGRAMS:
        run = functools.partial(_PROGRAMS[argv[0]].main, argv[1:])
    else:
        args = parser.parse_args(argv)
        run = functools.partial(args.run, args)
    # Unwinding stops the processes that a subcommand has started.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        status: int = run()
        sys.stdout.flush()
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python flushes stdout once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except _EXPECTED as error:
        message = " ".join(str(error).split()) or type(error).__name__
        print(f"speculative: {printable(message)}", file=sys.stderr)
        return 1
    return status
