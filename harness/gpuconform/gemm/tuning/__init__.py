"""Searching for the fastest solutions on one device. A run never does this."""
