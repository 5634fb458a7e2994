"""Every kind of argument arrives intact, and an invalid one is refused."""
