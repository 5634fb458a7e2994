"""pynvml's functions, each answered from the element that nvidia-smi fills from it."""

import inspect
import re
from types import SimpleNamespace
from xml.etree import ElementTree

NOT_SUPPORTED, NO_PERMISSION, NOT_FOUND, TIMEOUT = 3, 4, 6, 10
NUMBERS = {
    "GetMaxPcieLinkGeneration": "max_link_gen",
    "GetCurrPcieLinkGeneration": "current_link_gen",
    "GetMaxPcieLinkWidth": "max_link_width",
    "GetCurrPcieLinkWidth": "current_link_width",
    "GetGpuInstanceId": "gpu_instance_id",
    "GetTemperature": "gpu_temp",
}
TEXTS = {"GetVbiosVersion": "vbios_version"}
CLOCKS = {
    "GetClockInfo": "clocks",
    "GetApplicationsClock": "applications_clocks",
    "GetDefaultApplicationsClock": "default_applications_clocks",
}
PROCESSES = {"Compute": "C", "Graphics": "G", "MPSCompute": "M"}
REASONS = {"applications_clocks_setting": 0x02, "sw_power_cap": 0x04, "hw_thermal_slowdown": 0x40}
COUNTERS = {74: "sw_power_cap", 269: "sw_therm_slowdown", 271: "hw_power_brake"}


class Answers:
    """A handle is a UUID."""

    def __init__(self, pynvml, file):
        self.nvml, self.file = pynvml, file

    def root(self):
        return ElementTree.parse(self.file).getroot()

    def first(self, items, status=NOT_FOUND):
        for item in items:
            return item
        raise self.nvml.NVMLError(status)

    def element(self, handle):
        return self.first(self.root().iterfind(f".//*[uuid='{handle}']"))

    def text(self, handle, path):
        text = self.element(handle).findtext(f".//{path}", "N/A")
        return self.first([text] * (text != "N/A" and "deprecated" not in text), NOT_SUPPORTED)

    def number(self, handle, path):
        return int(re.match(r"\d+", self.text(handle, path))[0])

    def processes(self, handle, kind=""):
        entries = self.element(handle).iter("process_info")
        return [
            SimpleNamespace(pid=int(entry.findtext("pid")), smUtil=int(entry.findtext("sm", 0)))
            for entry in entries
            if kind in entry.findtext("type")
        ]

    def slices(self, handle):
        return [uuid.text for uuid in self.element(handle).iterfind("mig_devices/*/uuid")]

    def fields(self, handle, ids):
        values = (self.nvml.c_nvmlFieldValue_t * len(ids))()
        for value, field in zip(values, ids, strict=True):
            value.fieldId, tag = field, f"clocks_event_reasons_counters_{COUNTERS.get(field)}"
            try:
                value.value.ullVal = 1000 * self.number(handle, tag)
            except self.nvml.NVMLError:
                value.nvmlReturn = NOT_SUPPORTED
        return values

    def reasons(self, handle):
        states = {name: self.text(handle, f"clocks_event_reason_{name}") for name in REASONS}
        return sum(bit for name, bit in REASONS.items() if states[name] == "Active")

    def rows(self, handle):
        counts = [self.number(handle, f"remapped_row_{kind}") for kind in ("corr", "unc")]
        flags = [self.text(handle, f"remapped_row_{kind}") for kind in ("pending", "failure")]
        return (*counts, *(int(flag == "Yes") for flag in flags))

    def firmware(self, handle, buffer=None):
        version = self.text(handle, "gsp_firmware_version").encode()
        if buffer is None:
            return version
        buffer.value = version
        return 0

    def memory(self, handle):
        free = self.number(handle, "free")
        return SimpleNamespace(free=free << 20, total=free + self.number(handle, "used") << 20)

    def xids(self):
        file = self.file.with_name("xids")
        return file.read_text().splitlines() if file.exists() else []

    def event(self, events, _milliseconds):
        numbers = [*map(int, self.first(self.xids()[events.taken :], TIMEOUT).split()), 2**32 - 1]
        events.taken += 1
        kind = self.nvml.nvmlEventTypeXidCriticalError
        return self.nvml.c_nvmlEventData_t(
            eventType=kind, eventData=numbers[0], gpuInstanceId=numbers[1]
        )

    def of_a_device(self):
        gpus = [uuid.text for uuid in self.root().iterfind("gpu/uuid")]
        number, text = self.number, self.text
        return {
            **{name: lambda h, *_, tag=tag: number(h, tag) for name, tag in NUMBERS.items()},
            **{name: lambda h, tag=tag: text(h, tag) for name, tag in TEXTS.items()},
            **{
                name: lambda h, at, tag=tag: number(h, f"{tag}/{'mem' if at == 2 else 'sm'}_clock")
                for name, tag in CLOCKS.items()
            },
            **{
                f"Get{name}RunningProcesses": lambda h, kind=kind: self.processes(h, kind)
                for name, kind in PROCESSES.items()
            },
            "GetCount": lambda: len(gpus),
            "GetHandleByIndex": gpus.__getitem__,
            "GetHandleByUUID": lambda uuid: self.element(uuid).findtext("uuid"),
            "GetUUID": lambda h: h,
            "GetMaxMigDeviceCount": lambda h: 7 * (text(h, "current_mig") == "Enabled"),
            "GetMigDeviceHandleByIndex": lambda h, at: self.first(self.slices(h)[at:]),
            "GetDeviceHandleFromMigDeviceHandle": lambda h: self.first(
                gpu for gpu in gpus if h in self.slices(gpu)
            ),
            "GetEnforcedPowerLimit": lambda h: 1000 * number(h, "current_power_limit"),
            "GetPersistenceMode": lambda h: int(text(h, "persistence_mode") == "Enabled"),
            "GetMemoryInfo": self.memory,
            "GetGspFirmwareVersion": self.firmware,
            "RegisterEvents": lambda *_: None,
            "GetTotalEccErrors": lambda h, kind, _: number(h, f"dram_{'un' * kind}correctable"),
            "GetNvLinkState": lambda h, link: int(text(h, f"nvlink_{link}") == "Active"),
            "GetProcessUtilization": lambda h, _since: self.processes(h),
            "GetCurrentClocksThrottleReasons": self.reasons,
            "GetFieldValues": self.fields,
            "GetRemappedRows": self.rows,
        }

    def functions(self):
        return {f"nvmlDevice{name}": answer for name, answer in self.of_a_device().items()} | {
            "nvmlInit": lambda: None,
            "nvmlEventSetCreate": lambda: SimpleNamespace(taken=len(self.xids())),
            "nvmlEventSetWait_v2": self.event,
            "nvmlSystemGetProcessName": lambda pid: self.first(
                e.text for e in self.root().iterfind(f".//*[pid='{pid}']/process_name") if e.text
            ),
        }


def install(pynvml, file, assign):
    """Replace the functions, each of which still takes only what the real one does."""

    def like(name, real, answer):
        def call(*arguments):
            if file.with_name(f"refuses-{name}").exists():
                raise pynvml.NVMLError(NO_PERMISSION)
            inspect.signature(real).bind(*arguments)
            return answer(*arguments)

        return call

    def unsupported(_name):
        raise pynvml.NVMLError(NOT_SUPPORTED)

    assign(pynvml, "_nvmlGetFunctionPointer", unsupported)
    for name, answer in Answers(pynvml, file).functions().items():
        assign(pynvml, name, like(name, getattr(pynvml, name), answer))
