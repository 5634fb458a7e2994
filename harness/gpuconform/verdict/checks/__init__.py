"""Comparing one device's checks with its baselines'."""
