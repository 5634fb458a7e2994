"""Every form of a program loads and runs, and a bad one is refused cleanly."""
