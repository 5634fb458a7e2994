"""The statistics of timings. This package knows nothing of reports or devices."""
