"""Copies, fills, maps, rectangles and sub-buffers, at odd sizes and offsets."""
