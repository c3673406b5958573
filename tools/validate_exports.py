#!/usr/bin/env python3
"""Checks a library's exports and imports: `validate_exports.py LIBRARY`, or see --help."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from tools.exports.command import main

    sys.exit(main())
