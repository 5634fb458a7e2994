"""General matrix multiplication, on our own kernels and on cuBLAS."""
