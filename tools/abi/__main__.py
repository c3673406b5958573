"""python -m tools.abi: regenerates what is derived from the header."""

import argparse

from tools.abi import ROOT
from tools.abi.generate import generate

parser = argparse.ArgumentParser(prog="python -m tools.abi")
parser.add_argument("command", choices=["generate"])
parser.parse_args()
for path in generate(ROOT):
    print(f"wrote {path.relative_to(ROOT)}")
