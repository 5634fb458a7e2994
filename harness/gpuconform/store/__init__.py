"""Each machine's accepted baselines, and the history of the runs that were gated against them."""
