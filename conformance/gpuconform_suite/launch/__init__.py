"""Every work-item runs once with the right ids, and an invalid launch is refused."""
