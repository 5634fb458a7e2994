"""The cases of the OpenCL table, and how they are made and judged."""
