"""Applying the speed model to the benchmarks of stored runs."""
