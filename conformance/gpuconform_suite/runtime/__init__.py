"""What programs ask of a driver around their kernels: linking, events, threads and memory."""
