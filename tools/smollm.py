"""SmolLM2-Instruct by size: a short form of `tools.models`."""

import argparse
from pathlib import Path

from tools.models import QUANTS, model_file

SIZES = ("135M", "360M", "1.7B")


def smollm(size: str, quant: str) -> Path:
    return model_file(f"SmolLM2-{size}", quant)


def main() -> None:
    parser = argparse.ArgumentParser(description="Print the path of a SmolLM2-Instruct GGUF file.")
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("quant", choices=QUANTS)
    args = parser.parse_args()
    print(smollm(args.size, args.quant))


if __name__ == "__main__":
    main()
