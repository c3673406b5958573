"""`speculative llama-server`: llama.cpp's own server, with our drafts and kernel."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from speculative_llama.cli.arguments import option

SUMMARY = "run llama.cpp's own server with our drafts and kernel; other arguments are its own"


def main(arguments: Sequence[str]) -> int:
    parser = argparse.ArgumentParser(
        "speculative llama-server", description=SUMMARY, add_help=False, allow_abbrev=False
    )
    add = parser.add_argument
    text = "an index from `speculative corpus build` to draft from; may be repeated"
    add("--corpus", type=Path, action="append", default=[], metavar="FILE", help=text)
    text = "draft from all clients' earlier answers; speed then tells each what others asked"
    add("--share-history", action="store_true", help=text)
    text = "an option of the kinds in use, such as tree_branches=4; may be repeated"
    add("--spec-option", type=option, action="append", default=[], metavar="KEY=VALUE", help=text)
    add("--verify-kernel", metavar="NAME", help="auto, none or an instruction set")
    add("--cost-profile", metavar="COSTS", help="batch costs, in place of this machine's")
    ours, theirs = parser.parse_known_args(arguments)
    if {"-h", "--help", "--usage"}.intersection(theirs):
        print(parser.format_help(), flush=True)
    # Variables reach the servers that a router starts, and a bundle's, which has no launcher.
    variables = {
        "SPECULATIVE_CORPORA": "\n".join(str(path.resolve(strict=True)) for path in ours.corpus),
        "SPECULATIVE_SHARE_HISTORY": "1" if ours.share_history else "",
        "SPECULATIVE_OPTIONS": "\n".join(map("=".join, ours.spec_option)),
        "SPECULATIVE_KERNEL": ours.verify_kernel,
        "SPECULATIVE_COST_PROFILE": ours.cost_profile,
    }

    from speculative_llama.llama_server import server_environment, server_program

    program = server_program()
    environment = server_environment() | {name: value for name, value in variables.items() if value}
    os.execve(program, [str(program), *theirs], environment)
