"""Finding every device, with each driver in a process of its own."""
