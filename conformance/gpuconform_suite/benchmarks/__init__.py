"""Speed measurements, each of which also verifies its result."""
