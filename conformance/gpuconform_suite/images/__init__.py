"""Images, textures and surfaces: formats, sampling, writes and transfers."""
