"""NVIDIA's compiler with no GPU: it compiles PTX, and the machine code is interpreted."""
