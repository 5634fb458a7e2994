"""Finding every device, with each driver in a process of its own."""

import os
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gpuconform.device import pci
from gpuconform.device.identity import Backend
from gpuconform.errors import InputError
from gpuconform.report import selection
from gpuconform.report.identity import by_hardware, has_serial_uuid
from gpuconform.report.model import DeviceInfo, DiscoveryFailure, Note
from gpuconform.runner import visibility
from gpuconform.runner.discovery.prober import Discovery, Found, Prober
from gpuconform.runner.job import Target
from gpuconform.target import backend_named, icd, registry


def discover(selectors: Sequence[str] = (), prober: Prober | None = None) -> Discovery:
    """Return the selected devices, and the failures and notes that bear on the selection."""
    wanted = {backend for selector in selectors for backend in selection.backends_of(selector)}
    prober = prober or Prober()
    everything = _ask_drivers(wanted or set(selection.BACKENDS), prober)
    _name_devices([found.info for found in everything.devices])
    result = _select(everything, selectors)
    gpus = [found for found in result.devices if found.info.kind != "cpu"]
    for card in by_hardware([found.info for found in everything.devices]):
        for device in card:
            device.in_use = next(filter(None, (each.in_use for each in card)), None)
    free = [found for found in gpus if not found.info.in_use]
    for driver in {_driver(found) for found in free}:
        introduce_peers([found.target for found in free if _driver(found) == driver])
    counts = Counter(map(_driver, everything.devices))
    prober.narrow([found for found in gpus if counts[_driver(found)] > 1])
    result.notes += _untested_gpus([found.info for found in result.devices])
    return result


def _driver(found: Found) -> tuple[object, ...]:
    """Devices for which this is equal are listed in one process."""
    return found.target.backend, *sorted(found.target.variables.items())


def introduce_peers(targets: Sequence[Target]) -> None:
    """Give each target all the others as its peers, and the next one in a ring as its peer."""
    for target, following in zip(targets, [*targets[1:], *targets[:1]], strict=True):
        target.peer = None if following is target else following.index
        target.peers = [other.index for other in targets if other is not target]


def discover_one(selector: str | None) -> Found:
    """Return the first device that matches, for work that takes a single one."""
    result = discover([selector] if selector else [])
    if not result.devices:
        raise InputError("; ".join(f"{f.driver}: {f.message}" for f in result.failures))
    return result.devices[0]


def _ask_drivers(backends: set[Backend], prober: Prober) -> Discovery:
    records = [record for record in registry().values() if record.name in backends]
    drivers = [(record.name, driver) for record in records for driver in record.drivers()]
    result = Discovery()
    # A probe that looks for a GPU's other users must not find another probe.
    has_gpus = bool(pci.gpus_on_bus() or visibility.accessible_device_nodes())
    with ThreadPoolExecutor(1 if has_gpus else prober.workers) as pool:
        answers = list(pool.map(lambda driver: prober.ask(*driver), drivers))
    # Images list a driver twice: as libpocl.so.2 in a variable, and as libpocl.so.2.12.0 in a file.
    seen = []
    for (backend, _), answer in zip(drivers, answers, strict=True):
        if not answer.devices or (backend, answer.libraries) not in seen:
            seen.append((backend, answer.libraries))
            result.extend(answer)
    served = {found.info.backend for found in result.devices}
    if "opencl" in backends and served <= {"host"} and not icd.names_one_driver():
        if fallback := icd.embedded_driver():
            result.extend(prober.ask("opencl", fallback))
        else:
            result.notes.append(Note(message="There is no OpenCL device: install a driver."))
    if "cuda" in backends and not any(failure.backend == "cuda" for failure in result.failures):
        result.failures += _silent_nvidia_nodes([found.info for found in result.devices])
    result.devices.sort(key=lambda found: selection.BACKENDS.index(found.info.backend))
    return result


def _silent_nvidia_nodes(devices: list[DeviceInfo]) -> list[DiscoveryFailure]:
    """Report GPUs that this process may use, but that CUDA does not list."""
    nodes = visibility.accessible_device_nodes()
    listed = len({d.pci_address or d.id for d in devices if d.backend == "cuda"})
    excluded = visibility.restricted_by_variables if listed else visibility.hidden_by_variables
    if listed >= len(nodes) or excluded(os.environ):
        return []
    message = (
        f"CUDA lists {listed} of the {len(nodes)} GPUs with an accessible node "
        f"({', '.join(map(str, nodes))}): see the kernel log, or set CUDA_VISIBLE_DEVICES"
    )
    return [DiscoveryFailure(backend="cuda", driver="libcuda", message=message)]


def _name_devices(devices: list[DeviceInfo]) -> None:
    """Give each a position, and an id that does not depend on which other GPUs are visible."""
    positions: Counter[tuple[str, ...]] = Counter()
    stems: Counter[str] = Counter()
    for device in devices:
        group = (device.backend, device.family, device.kind)
        device.position = positions[group]
        positions[group] += 1
        stem = _id_stem(device)
        stems[stem] += 1
        device.id = stem if stems[stem] == 1 else f"{stem}-{stems[stem]}"


def _id_stem(device: DeviceInfo) -> str:
    if device.backend == "host":
        return "host"
    one_family = backend_named(device.backend).one_family
    prefix = device.backend if one_family else f"{device.backend}-{device.family}"
    if has_serial_uuid(device):
        return f"{prefix}-{str(device.uuid)[:8]}"
    if device.kind != "cpu" and device.pci_address:
        return f"{prefix}-{device.pci_address.replace(':', '-')}"
    if device.kind != "cpu" and device.uuid:
        return f"{prefix}-{device.uuid}"
    return f"{prefix}-{device.kind}{device.position}"


def _select(everything: Discovery, selectors: Sequence[str]) -> Discovery:
    if not selectors:
        return everything
    chosen = [f for f in everything.devices if any(selection.matches(s, f.info) for s in selectors)]
    unmatched = [s for s in selectors if not any(selection.matches(s, f.info) for f in chosen)]
    # A broken driver matters unless it is certain to have held no selected device.
    open_ended = [s for s in selectors if selection.is_group(s) or s in unmatched]
    at_stake = {backend for selector in open_ended for backend in selection.backends_of(selector)}
    failures = [failure for failure in everything.failures if failure.backend in at_stake]
    seen = ", ".join(found.info.id for found in everything.devices) or "none"
    failures += [
        DiscoveryFailure(
            backend=selection.backends_of(selector)[0],
            driver=f"--device {selector}",
            message=f"no device matches (found: {seen})",
        )
        for selector in unmatched
    ]
    return Discovery(chosen, failures, everything.notes, everything.fallback_failed)


def _is_someone_elses(address: str, tested: list[DeviceInfo]) -> bool:
    """NVIDIA's nodes do not tell their address, so they are counted."""
    if pci.driver_of(address) != "nvidia":
        return pci.is_withheld(address)
    ours = {device.pci_address for device in tested if device.family == "nvidia"}
    is_allotted = visibility.restricted_by_variables(os.environ)
    return bool(ours) and (is_allotted or len(visibility.accessible_device_nodes()) <= len(ours))


def _untested_gpus(tested: list[DeviceInfo]) -> list[Note]:
    """A tested GPU whose address is unknown may be any one of its vendor's."""
    addresses = {device.pci_address for device in tested}
    unplaced = Counter(
        pci.GPU_VENDORS.get(device.queries.get("VENDOR_ID", 0))
        for device in tested
        if device.kind != "cpu" and not device.pci_address
    )
    others = [gpu for gpu in pci.gpus_on_bus() if gpu.address not in addresses]
    others = [gpu for gpu in others if not _is_someone_elses(gpu.address, tested)]
    unaccounted = Counter(gpu.vendor for gpu in others)
    return [
        Note(message=f"The {gpu.vendor} GPU at {gpu.address} was not tested.", prominent=True)
        for gpu in others
        if unaccounted[gpu.vendor] > unplaced[gpu.vendor]
    ]
