"""Comparing what is no check or benchmark: devices, limits, hardware errors and settings."""
