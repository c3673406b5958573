"""Its command line."""

import argparse
import dataclasses
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from speculative_llama._exports.findings import Contract, check, own_contract, read_library
from speculative_llama._exports.names import read_header_symbols, read_symbol_list
from speculative_llama._native.cdef import DECLARATIONS

SUMMARY = "check an ELF, Mach-O or PE library against speculative.h, or against another API"


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        images = read_library(args.library)
        contract = _contract(args)
        findings = check(images, contract, args.consumer)
    except (OSError, ImportError) as error:
        remedy = "; install speculative-llama with its dependencies" * isinstance(
            error, ImportError
        )
        print(f"validate-exports: {error}{remedy}", file=sys.stderr)
        return 2
    targets = [image.target for image in images]
    if args.json:
        records = [dataclasses.asdict(finding) for finding in findings]
        report = {"library": str(args.library), "targets": targets, "findings": records}
        print(json.dumps(report, indent=2))
    else:
        verdict = f"{len(findings)} finding(s)" if findings else "ok"
        summary = f"{', '.join(targets)}; {len(contract.exports)} symbols expected"
        print(*findings, f"{args.library} ({summary}): {verdict}", sep="\n")
    return 1 if findings else 0


def _contract(args: argparse.Namespace) -> Contract:
    if args.header:
        base = Contract(read_header_symbols(args.header, args.define, args.include))
    elif args.symbols:
        base = Contract(read_symbol_list(args.symbols))
    else:
        base = own_contract(name for name, (kind, *_) in DECLARATIONS.items() if kind == "function")
    return Contract(base.exports, tuple(args.allow), (*base.forbidden, *args.forbid))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="speculative validate-exports",
        description=SUMMARY,
        epilog="Exits with 0 if all is well, 1 for findings and 2 for unusable input.",
    )
    parser.add_argument("library", type=Path)
    source = parser.add_mutually_exclusive_group()
    text = "expect what this C header declares; may be repeated, in the order of their inclusion"
    source.add_argument("--header", type=Path, action="append", help=text)
    source.add_argument("--symbols", type=Path, help="expect the names in this file, one a line")
    repeatable = [
        (["--consumer"], Path, "FILE", "a binary or symbol list whose needs must be met"),
        (["--allow"], str, "GLOB", "exports that are not leaks"),
        (["--forbid"], str, "GLOB", "imports that are forbidden"),
        (["-D", "--define"], str, "NAME[=VALUE]", "a macro for --header"),
        (["-I", "--include"], Path, "DIR", "an include folder for --header"),
    ]
    for flags, kind, metavar, text in repeatable:
        parser.add_argument(
            *flags, type=kind, metavar=metavar, action="append", default=[], help=text
        )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    return parser
