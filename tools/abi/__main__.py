"""python -m tools.abi: generates what the header implies, checks it, releases, and tests skew."""

import argparse
import subprocess
import sys
from pathlib import Path

from tools import ROOT, UnusableInput
from tools.abi.generate import generate


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.abi")
    parser.add_argument("--root", type=Path, default=ROOT, help="another checkout to work on")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, text in [
        ("generate", _generate, "rewrite the files that are derived from the header"),
        ("check", _check, "compare the working tree with the last release, through every gate"),
        ("release", _release, "build HEAD, check it, and commit and tag its snapshot and manifest"),
        ("matrix", _matrix, "run each release's binding and examples on each runtime and host"),
        ("bundle", _bundle, "pack the library, llama.cpp and its server for authors of bindings"),
    ]:
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(run=run)
        if run in (_check, _release):
            note = "a binary or symbol list whose needs block a removal"
            command.add_argument("--consumer", type=Path, action="append", default=[], help=note)
            note = "let a removal break the examples of earlier releases"
            command.add_argument("--retire-examples", action="store_true", help=note)
        if run is _release:
            command.add_argument("--no-bundle", action="store_true", help="leave the bundle out")
        if run is _bundle:
            command.add_argument("-o", "--output", type=Path, help="a folder; default: dist")
        if run is _matrix:
            command.add_argument("-m", "--model", type=Path, help="default: SmolLM2-135M")
            command.add_argument("--one-host", action="store_true", help="only the installed one")
    args = parser.parse_args(argv)
    args.root = args.root.resolve()
    try:
        problems = args.run(args)
    except (UnusableInput, OSError, RuntimeError) as error:
        print(f"tools.abi: {error}", file=sys.stderr)
        return 2
    for problem in problems:
        print(f"error: {problem}", file=sys.stderr)
    return 1 if problems else 0


# The other commands import the binding, which `generate` must be able to mend.
def _generate(args: argparse.Namespace) -> list[str]:
    for path in generate(args.root):
        print(f"wrote {path.relative_to(args.root)}")
    return []


def _check(args: argparse.Namespace) -> list[str]:
    from tools.abi.builds import working_build
    from tools.abi.release import review

    result = review(
        args.root, working_build(args.root), args.consumer, examples=not args.retire_examples
    )
    print(*result.changes, f"{len(result.changes)} change(s) since the last release", sep="\n")
    return result.problems


def _release(args: argparse.Namespace) -> list[str]:
    from tools.abi.history import package_version
    from tools.abi.release import release

    result = release(
        args.root, args.consumer, examples=not args.retire_examples, bundle=not args.no_bundle
    )
    verdict = "not released" if result.problems else "released; the artifacts are in dist/"
    print(*result.changes, f"{package_version(args.root)}: {verdict}", sep="\n")
    return result.problems


def _bundle(args: argparse.Namespace) -> list[str]:
    from tools.abi.bundle import make_bundle

    print(make_bundle(args.root, args.output or args.root / "dist"))
    return []


def _matrix(args: argparse.Namespace) -> list[str]:
    from tabulate import tabulate

    from speculative_llama.upstream import HOSTS, installed_host
    from tools.abi.matrix import run_matrix
    from tools.hosts.environments import host_environment, install_checkout
    from tools.models import model_file

    model = args.model.resolve(strict=True) if args.model else model_file("SmolLM2-135M", "Q8_0")
    runtimes, rows = run_matrix(args.root, model)
    cells = [[name, *(outcome.summary for outcome in row)] for name, row in rows.items()]
    host = installed_host().version
    print(tabulate(cells, [f"{host}: consumer \\ runtime", *runtimes], "github"), "\n", flush=True)
    problems = [outcome.detail for row in rows.values() for outcome in row if not outcome.is_right]
    for other in [] if args.one_host else sorted({*HOSTS} - {host}):
        install_checkout(python := host_environment(other), args.root)
        again = [
            python,
            "-m",
            "tools.abi",
            "--root",
            args.root,
            "matrix",
            "--one-host",
            "-m",
            model,
        ]
        if subprocess.run(again, cwd=ROOT).returncode:
            problems.append(f"the matrix fails under llama-cpp-python {other}")
    return problems


if __name__ == "__main__":
    sys.exit(main())
