"""Whether NVIDIA's compiler keeps the meaning of generated PTX."""
