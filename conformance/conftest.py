"""Lets plain pytest run the suite from the root: ``pytest conformance --device opencl``."""

pytest_plugins = ["gpuconform.checks.plugin"]
