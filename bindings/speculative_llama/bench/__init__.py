"""The benchmark behind `speculative bench`. docs/benchmarks.md describes its method."""
