"""The run loop: which worker runs what and when, and recording what it answers."""
