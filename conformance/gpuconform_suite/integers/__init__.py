"""Integer operators, built-in functions and conversions, and random programs."""
