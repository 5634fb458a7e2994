"""Barriers, atomics, collective functions, and the order and timing of commands."""
