"""Rare corruption over thousands of repeats, leaks, and the old driver's binaries."""
