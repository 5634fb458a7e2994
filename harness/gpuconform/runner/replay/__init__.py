"""Repeating a stored failure, and exporting it for the vendor."""
