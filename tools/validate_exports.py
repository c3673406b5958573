#!/usr/bin/env python3
"""`speculative validate-exports` from a clone, where nothing need be built."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1] / "bindings")
    from speculative_llama._exports.command import main

    sys.exit(main())
