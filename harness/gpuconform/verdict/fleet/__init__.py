"""The gate over many runners. One runner's reports are in memory at a time."""

from gpuconform.verdict.fleet.judge import judge_fleet

__all__ = ["judge_fleet"]
