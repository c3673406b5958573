"""python -m tools.abi: generates what the header implies, checks it, releases, and tests skew."""

import argparse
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
        ("matrix", _matrix, "run each release's binding on each release's runtime"),
    ]:
        command = commands.add_parser(name, help=text, description=text)
        command.set_defaults(run=run)
        if run in (_check, _release):
            note = "a binary or symbol list whose needs block a removal"
            command.add_argument("--consumer", type=Path, action="append", default=[], help=note)
        if run is _matrix:
            command.add_argument("-m", "--model", type=Path, help="default: a constructed model")
    args = parser.parse_args(argv)
    args.root = args.root.resolve()
    try:
        problems = args.run(args)
    except (UnusableInput, OSError) as error:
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

    result = review(args.root, working_build(args.root), args.consumer)
    print(*result.changes, f"{len(result.changes)} change(s) since the last release", sep="\n")
    return result.problems


def _release(args: argparse.Namespace) -> list[str]:
    from tools.abi.release import package_version, release

    result = release(args.root, args.consumer)
    verdict = "not released" if result.problems else "released; the artifacts are in dist/"
    print(*result.changes, f"{package_version(args.root)}: {verdict}", sep="\n")
    return result.problems


def _matrix(args: argparse.Namespace) -> list[str]:
    from tabulate import tabulate

    from tools.abi.builds import working_build
    from tools.abi.matrix import release_build, run_matrix
    from tools.abi.snapshot import released_versions
    from tools.models import model_file

    builds = [release_build(args.root, version) for version in released_versions(args.root)]
    builds.append(working_build(args.root))
    rows = run_matrix(
        builds,
        args.model.resolve(strict=True) if args.model else model_file("SmolLM2-135M", "Q8_0"),
    )
    cells = [[outcome.summary for outcome in row] for row in rows]
    names = [build.name for build in builds]
    print(tabulate(cells, ["binding \\ runtime", *names], "github", showindex=names))
    return [outcome.detail for row in rows for outcome in row if not outcome.is_right]


if __name__ == "__main__":
    sys.exit(main())
