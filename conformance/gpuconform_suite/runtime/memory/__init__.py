"""Allocations of every kind, and memory that is shared."""
