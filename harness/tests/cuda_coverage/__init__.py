"""What holds the CUDA table to NVIDIA's declarations, and the coverage page to the table."""
