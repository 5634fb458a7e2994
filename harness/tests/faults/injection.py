"""Building the layer, and gating a run under one fault against a clean one."""

import json
import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

from support.commands import Shell

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Fault:
    name: str
    area: str
    silent: bool = False
    replaces: str = ""
    prelude: str = ""

    @property
    def variables(self):
        if not self.prelude:
            return {"FAULTS": self.name}
        renaming = f"#undef X\n#undef {self.replaces}\n#define {self.replaces} faulty"
        prelude = "\n".join([(HERE / "overloads.cl").read_text(), self.prelude, renaming])
        return {"FAULTS": "prelude", "FAULT_PRELUDE": prelude}


FAULTS = {
    name: Fault(name, **entry)
    for name, entry in tomllib.loads((HERE / "faults.toml").read_text()).items()
}


def build_layer(folder):
    library = folder / "libfaults.so"
    sources = sorted(HERE.glob("layer/*.cpp"))
    subprocess.run(["g++", "-std=c++17", "-shared", "-fPIC", *sources, "-o", library], check=True)
    return library


class Injector:
    """Runs each fault's own area; the clean baseline of an area is made once."""

    def __init__(self, folder):
        self.shell = Shell(folder)
        self.shell.variables["OPENCL_LAYERS"] = str(build_layer(folder))

    def findings(self, fault, profile):
        """Return what the gate gave as its grounds for NO-GO in the fault's area."""
        clean, faulty = f"{profile}/clean-{fault.area}", f"{profile}/{fault.name}"
        run = ["run", "--device", "opencl", "--profile", profile, "--only", fault.area, "--out"]
        if not (self.shell.folder / clean).exists():
            baseline = self.shell(*run, clean)
            assert baseline.returncode == 0, baseline.stdout
        self.shell(*run, faulty, **fault.variables)
        reasons = json.loads(self.shell("gate", clean, faulty, "--json").stdout)["reasons"]
        subjects = [reason["subject"] or "" for reason in reasons if reason["effect"] == "no-go"]
        return [subject for subject in subjects if subject.startswith(f"{fault.area}.")]
