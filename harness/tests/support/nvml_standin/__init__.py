"""A stand-in for NVML that answers from a file in the form of ``nvidia-smi -q -x``.

The values in these files are made up. Which fields exist, and which are N/A, follows real output.
A line in the file ``xids`` beside it is an event: a number, and optionally a GPU instance.
"""

import os
import shutil
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).parent


class Machine:
    def __init__(self, folder, kind):
        self.file = Path(shutil.copy(HERE / f"{kind}.xml", folder / "nvidia-smi.xml"))

    def variables(self, inherited=os.environ):
        """Return those under which a new process has this machine."""
        path = [str(HERE / "site"), *filter(None, [inherited.get("PYTHONPATH")])]
        return {"NVML_STANDIN": str(self.file), "PYTHONPATH": os.pathsep.join(path)}

    def set(self, **texts):
        tree = ElementTree.parse(self.file)
        for tag, text in texts.items():
            tree.find(f".//{tag}").text = text
        tree.write(self.file)

    def start(self, pid, kind, name="", percent=0):
        tree = ElementTree.parse(self.file)
        entry = ElementTree.SubElement(tree.find(".//processes"), "process_info")
        for tag, text in {"pid": pid, "type": kind, "process_name": name, "sm": percent}.items():
            ElementTree.SubElement(entry, tag).text = str(text)
        tree.write(self.file)

    def refuse(self, function):
        self.file.with_name(f"refuses-{function}").touch()

    def log_xid(self, *numbers):
        with self.file.with_name("xids").open("a") as events:
            print(*numbers, file=events)
