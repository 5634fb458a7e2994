"""Faults injected beneath the bindings, to prove that the checks can fail."""
