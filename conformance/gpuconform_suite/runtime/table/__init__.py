"""Checks that are generated from the table of OpenCL's API."""
