"""Which of OpenCL the suite checks. The tables are here, and docs/reference/coverage.md has the shares."""
