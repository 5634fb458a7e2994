"""Devices side by side, and their histories, with no verdict."""
