"""The edition of each document that the shipped checks cite."""

import re

EDITIONS = {
    "OpenCL API": "3.1",
    "OpenCL C": "3.1",
    "CUDA Driver API": "13.0",
    "CUDA Runtime API": "13.0",
    "CUDA Math API": "13.0",
    "CUDA Programming Guide": "13.0",
    "NVRTC": "13.0",
    "PTX ISA": "9.0",
    "IEEE 754": "(2019)",
    "C++": "17",
}
_CITED = re.compile(rf"(^|; )({'|'.join(map(re.escape, EDITIONS))})(?=[,;:]|$)")


def with_editions(clause: str) -> str:
    """Put its edition after each document's name: ``OpenCL C 3.1, Atomic Functions``."""
    return _CITED.sub(lambda cited: f"{cited[0]} {EDITIONS[cited[2]]}", clause)
