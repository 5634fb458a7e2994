"""Shorthands for tests of the gate."""

import tomllib

import msgspec

from gpuconform.report.verdict import Code, Effect
from gpuconform.verdict import Policy, gate
from gpuconform.verdict.policy.exemption import PLACEHOLDER
from support.reports import report, run


def gate_reports(old, new, policy=None):
    return gate([run(old)], run(new), policy or Policy())


def gate_checks(old, new, policy=None):
    """Gate one check. ``None`` stands for a side whose suite does not have it."""
    return gate_reports(*(report(checks=[side] if side else []) for side in (old, new)), policy)


def accepting(verdict):
    """The policy of a user who has pasted the waivers that a verdict offers, with a reason."""
    text = "\n".join(reason.waiver for reason in verdict.reasons if reason.waiver)
    return msgspec.convert(tomllib.loads(text.replace(PLACEHOLDER, "We do not use it.")), Policy)


def blocking(verdict):
    """The codes of the reasons that keep a verdict from GO, worst first."""
    effects = (Effect.NO_GO, Effect.INCONCLUSIVE)
    return [reason.code for reason in verdict.reasons if reason.effect in effects]


def warnings(verdict):
    return [reason.code for reason in findings(verdict) if reason.effect is Effect.WARNING]


def findings(verdict):
    """The reasons, without the one that says that both sides had the builders' one driver."""
    return [reason for reason in verdict.reasons if reason.code is not Code.DRIVER_UNCHANGED]
