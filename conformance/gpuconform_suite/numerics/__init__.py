"""Floating-point arithmetic, built-in functions and conversions."""
