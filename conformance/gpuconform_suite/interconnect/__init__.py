"""The links between a machine's GPUs."""
