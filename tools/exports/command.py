"""The command line of validate_exports.py."""

import argparse
import dataclasses
import json
import sys
from pathlib import Path

from tools import ROOT, UnusableInput
from tools.exports.findings import Contract, check, own_contract, read_library
from tools.exports.names import read_header_symbols, read_symbol_list
from tools.header import read_header


def main(argv: list[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        images = read_library(args.library)
        contract = _contract(args)
        findings = check(images, contract, args.consumer)
    except (UnusableInput, OSError) as error:
        print(f"validate_exports: {error}", file=sys.stderr)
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
        base = own_contract(read_header(ROOT))
    return Contract(base.exports, tuple(args.allow), (*base.forbidden, *args.forbid))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="validate_exports.py",
        description="Checks an ELF, Mach-O or PE library against speculative.h, or another API.",
        epilog="Exits with 0 if all is well, 1 for findings and 2 for unusable input.",
    )
    parser.add_argument("library", type=Path)
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--header", type=Path, help="expect what this C header declares")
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
