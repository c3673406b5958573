import sys

from speculative_llama.cli import main

sys.exit(main())
