"""Which of OpenCL the suite checks: the tables behind docs/reference/coverage.md."""
