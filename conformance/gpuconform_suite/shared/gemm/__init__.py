"""Running and judging GEMMs, for the checks and the benchmarks."""
