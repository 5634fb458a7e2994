"""Recording what a user's program runs on a device, and learning how to judge it."""
