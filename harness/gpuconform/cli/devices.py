"""``gpuconform devices``."""

from typing import Annotated

import typer


def devices(
    as_json: Annotated[bool, typer.Option("--json", help="Print all that is known.")] = False,
) -> None:
    """List the devices, and the drivers that failed, with the reason."""
    import msgspec

    from gpuconform.cli.terminal import stop_on_signals
    from gpuconform.report.text import printable
    from gpuconform.runner.discovery.devices import discover
    from gpuconform.runner.discovery.prober import Prober

    found = discover(prober=Prober(stop=stop_on_signals()))
    infos = [device.info for device in found.devices]
    if as_json:
        document = {"devices": infos, "failures": found.failures, "notes": found.notes}
        print(msgspec.json.format(msgspec.json.encode(document)).decode())
    else:
        width = max((len(info.id) for info in infos), default=0)
        lines = [f"{i.id:{width}}  {i.kind}  {i.name}, driver {i.driver_version}" for i in infos]
        lines += [f"FAILED {failure.driver}: {failure.message}" for failure in found.failures]
        lines += [f"{'NOTE' if n.prominent else 'note'}: {n.message}" for n in found.notes]
        print("\n".join(map(printable, lines)))
    raise typer.Exit(3 if found.failures else 0)
