"""Streams, events, graphs and launches."""
