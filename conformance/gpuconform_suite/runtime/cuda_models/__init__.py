"""Random sequences of CUDA calls, beside models of what they must leave."""
