"""Recording and replaying PyTorch's operators, with nothing but PyTorch itself."""
