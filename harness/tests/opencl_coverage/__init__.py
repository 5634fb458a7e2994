"""Which of OpenCL the suite checks. The tables are here, and docs/coverage.md has the shares."""
