"""The real OpenCL drivers that tests select through OCL_ICD_VENDORS."""

from importlib.util import find_spec
from pathlib import Path

EMBEDDED = str(next(Path(find_spec("pyopencl").origin).parent.glob(".libs/libpocl*"), ""))
DEBIAN_POCL = "/etc/OpenCL/vendors/pocl.icd"
RUSTICL = "/etc/OpenCL/vendors/rusticl.icd"
OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
POCL = DEBIAN_POCL if Path(DEBIAN_POCL).exists() else EMBEDDED
INTEL_GPU = "/etc/OpenCL/vendors/intel.icd"
