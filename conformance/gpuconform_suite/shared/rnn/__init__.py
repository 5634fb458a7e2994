"""Running and judging recurrent cells, for the checks and the benchmarks."""
