"""`speculative doctor`: prints what the handshake finds, for bug reports."""

import argparse
import platform

from speculative_llama.cli.arguments import Subparsers
from speculative_llama.cli.terminal import printable


def register(subparsers: Subparsers) -> None:
    summary = "check that the binding, the native library and llama.cpp fit together"
    subparsers.add_parser("doctor", help=summary, description=summary).set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from speculative_llama._native.handshake import shake_hands
    from speculative_llama._native.runtime import library_path, runtime_info

    report = shake_hands(library_path())
    report.facts["system"] = f"Python {platform.python_version()} on {platform.platform()}"
    if not report.gaps:
        report.facts["kinds"] = ", ".join(runtime_info().kinds)
    print(printable(str(report)))
    if not report.gaps:
        print("No problems found.")
    return 1 if report.gaps else 0
