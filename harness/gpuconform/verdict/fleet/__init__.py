"""The gate over many runners. A process holds one runner's reports at a time."""

from gpuconform.verdict.fleet.judge import judge_fleet

__all__ = ["judge_fleet"]
