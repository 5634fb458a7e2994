"""Judging machines with no baseline: against their peers, and against the policy's floors."""

from gpuconform.verdict.health.judge import judge_health
from gpuconform.verdict.health.suggest import suggest_floors

__all__ = ["judge_health", "suggest_floors"]
