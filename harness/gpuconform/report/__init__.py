"""The stored model of a run, and its views. Reading a report loads no driver and no Numba."""
