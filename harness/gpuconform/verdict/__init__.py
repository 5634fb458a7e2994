"""Judging reports: one run, an upgrade on one runner, or a fleet. No driver is ever loaded."""

from gpuconform.report.identity import pair_devices
from gpuconform.verdict.fleet import judge_fleet
from gpuconform.verdict.health import judge_health, suggest_floors
from gpuconform.verdict.policy.rules import Policy, load_policy
from gpuconform.verdict.policy.waivers import known_issue_for, quirk_for
from gpuconform.verdict.single_run import judge_run
from gpuconform.verdict.speed.remeasure import disturbed, suspects
from gpuconform.verdict.upgrade import gate

__all__ = [
    "Policy",
    "disturbed",
    "gate",
    "judge_fleet",
    "judge_health",
    "judge_run",
    "known_issue_for",
    "load_policy",
    "pair_devices",
    "quirk_for",
    "suggest_floors",
    "suspects",
]
