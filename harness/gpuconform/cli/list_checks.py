"""``gpuconform list``."""

from typing import Annotated

import typer
from typer import Option

from gpuconform.cli.options import (
    CustomOption,
    KeywordOption,
    OnlyOption,
    absolute,
    split_at_commas,
)
from gpuconform.report.model import ProfileName


def list_checks(
    backend: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Only cuda's, opencl's or host's. Repeatable."),
    ] = None,
    profile: Annotated[ProfileName, Option(help="Leave out what only deeper ones have.")] = "full",
    only: OnlyOption = None,
    keyword: KeywordOption = "",
    custom: CustomOption = None,
    as_json: Annotated[bool, Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Print the id, area, profile, backends and clause of each check. No driver is loaded."""
    import msgspec

    from gpuconform.report.text import one_line
    from gpuconform.runner.options import RunOptions
    from gpuconform.runner.run import catalog_of
    from gpuconform.target import backend_named, registry

    options = RunOptions(
        profile=profile,
        areas=split_at_commas(only),
        keyword=keyword,
        custom=absolute(custom),
        disruptive=True,
    ).checked()
    names = [backend_named(name).name for name in backend or registry()]
    rows: dict[tuple[str, str, str, str], list[str]] = {}
    for name, checks in catalog_of(options, names).items():
        for check in checks:
            rows.setdefault((check.id, check.area, check.profile, check.clause), []).append(name)
    found = [
        {"id": check_id, "area": area, "profile": depth, "backends": backends, "clause": clause}
        for (check_id, area, depth, clause), backends in sorted(rows.items())
    ]
    if as_json:
        typer.echo(msgspec.json.format(msgspec.json.encode(found)))
        return
    for row in found:
        cells = (",".join(cell) if isinstance(cell, list) else str(cell) for cell in row.values())
        typer.echo("\t".join(map(one_line, cells)))
