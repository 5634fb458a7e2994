"""Checks of the CUDA driver API that are generated from its declarations and a table of cases."""
