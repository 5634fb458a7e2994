"""Contexts, and the lifetimes and queries of objects."""
