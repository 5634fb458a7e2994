"""LSTM and GRU kernels, on the host through Numba and on every device."""
