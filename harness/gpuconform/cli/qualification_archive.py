"""The one file that ``qualify`` leaves: its runs, without names, and the verdict on them."""

import io
import socket
import sys
import tarfile
from contextlib import chdir
from pathlib import Path

import gpuconform
import gpuconform_fixtures
from gpuconform import verdict
from gpuconform.areas import SUITE_ROOT
from gpuconform.cli.twice import Twice
from gpuconform.report.anonymous import Anonymiser
from gpuconform.report.store import Run, write_atomically
from gpuconform.verdict.qualification import Pair, Qualification, qualify
from gpuconform.views import publish
from gpuconform.views.content.document import DECISION_TONES, Document, Table, cells
from gpuconform.views.content.findings import RUN_LABELS, findings
from gpuconform.views.formats.markdown import render_markdown


def write_archive(
    path: Path, twice: Twice, policy: verdict.Policy, scratch: Path
) -> tuple[Qualification, Document]:
    """Return the verdict for the terminal, which keeps the devices' real ids."""
    judged = qualify(list(twice.pairs.values()), policy, twice.left_out)
    if not twice.pairs:
        return judged, _document(judged)
    anonymiser = Anonymiser(
        [run for pair in twice.pairs.values() for run in pair],
        hosts=[socket.gethostname()],
        folders={
            str(scratch.parent): "/tmp",
            str(Path.home()): "~",
            str(Path.cwd()): ".",
            sys.prefix: "PREFIX",
            sys.base_prefix: "PYTHON",
            str(Path(gpuconform.__file__).parent.parent): "PACKAGES",
            str(SUITE_ROOT.parent): "PACKAGES",
            str(gpuconform_fixtures.ROOT.parent): "PACKAGES",
        },
    )
    root, policy = scratch / "archive", anonymiser.scrubbed(policy, verdict.Policy)
    copies = [_copy(pair, root / name, anonymiser, policy) for name, pair in twice.pairs.items()]
    shared = qualify(copies, policy, twice.left_out)
    (root / "qualification.json").write_bytes(publish.verdict_json(shared))
    (root / "qualification.md").write_bytes(render_markdown(_document(shared)).encode())
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for member in sorted(root.iterdir()):
            archive.add(member, member.name, filter=_ownerless)
    write_atomically(path, packed.getvalue())
    return judged, _document(judged)


def _copy(pair: Pair, folder: Path, anonymiser: Anonymiser, policy: verdict.Policy) -> Pair:
    copies = Pair(
        anonymiser.copy(pair.first, folder), anonymiser.copy(pair.repeat, folder / "repeat")
    )
    # The views quote a run's folder, in the commands that replay its failures.
    shown = Pair(*(Run(r.folder.relative_to(folder.parent), r.info, r.devices) for r in copies))
    with chdir(folder.parent):
        gates = None, verdict.gate([shown.first], shown.repeat, policy)
        for run, gated in zip(shown, gates, strict=True):
            publish.write_run_views(run, verdict.judge_run(run, policy), gated)
    return copies


def _document(judged: Qualification) -> Document:
    rows = [cells(s.benchmark, s.device, f"{s.ratio - 1:.1%}") for s in judged.sensitivities]
    return Document(
        kind="Qualification",
        headline=judged.headline,
        tone=DECISION_TONES[judged.decision],
        summary=cells(judged.speed_summary, *judged.coverage),
        findings=findings(judged.reasons, None, RUN_LABELS),
        tables=[Table("Smallest slowdown shown", ["Benchmark", "Device", "Slowdown"], rows)],
    )


def _ownerless(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    return member
