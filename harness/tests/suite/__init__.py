"""Guards on the suite as a whole."""
