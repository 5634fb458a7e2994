"""A device is described in full, and its driver keeps to the limits that it states."""
