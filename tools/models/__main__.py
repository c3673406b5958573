import argparse

from . import NAMES, QUANTS, model_file

parser = argparse.ArgumentParser(
    prog="python -m tools.models", description="Print the path of a GGUF file, made on first use."
)
parser.add_argument("name", choices=NAMES)
parser.add_argument("quant", choices=QUANTS)
args = parser.parse_args()
print(model_file(args.name, args.quant))
