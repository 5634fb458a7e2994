"""What a process pays for a driver, and how it ends."""
