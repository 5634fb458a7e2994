"""Whether the kernel compiler keeps the meaning of programs."""
