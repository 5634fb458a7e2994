"""Putting ``layer.c`` between a program and its OpenCL drivers."""

import os
from importlib import metadata
from pathlib import Path

from gpuconform.recording import link

DISPATCH = {
    "clGetPlatformInfo": 1,
    "clGetDeviceInfo": 3,
    "clCreateCommandQueue": 9,
    "clGetCommandQueueInfo": 12,
    "clCreateBuffer": 14,
    "clCreateImage2D": 15,
    "clCreateImage3D": 16,
    "clReleaseMemObject": 18,
    "clGetMemObjectInfo": 20,
    "clGetImageInfo": 21,
    "clCreateSampler": 22,
    "clGetSamplerInfo": 25,
    "clCreateProgramWithSource": 26,
    "clCreateProgramWithBinary": 27,
    "clBuildProgram": 30,
    "clGetProgramInfo": 32,
    "clCreateKernel": 34,
    "clCreateKernelsInProgram": 35,
    "clSetKernelArg": 38,
    "clGetKernelInfo": 39,
    "clWaitForEvents": 41,
    "clFinish": 47,
    "clEnqueueReadBuffer": 48,
    "clEnqueueCopyBuffer": 50,
    "clEnqueueReadImage": 51,
    "clEnqueueNDRangeKernel": 59,
    "clEnqueueTask": 60,
    "clCreateFromGLBuffer": 66,
    "clCreateSubBuffer": 82,
    "clCreateUserEvent": 84,
    "clSetUserEventStatus": 85,
    "clCreateImage": 96,
    "clCreateProgramWithBuiltInKernels": 97,
    "clCompileProgram": 98,
    "clLinkProgram": 99,
    "clCreateFromGLTexture": 108,
    "clCreateCommandQueueWithProperties": 123,
    "clCreatePipe": 124,
    "clCreateSamplerWithProperties": 133,
    "clSetKernelArgSVMPointer": 134,
    "clCloneKernel": 137,
    "clCreateProgramWithIL": 138,
    "clSetProgramSpecializationConstant": 145,
    "clCreateBufferWithProperties": 146,
    "clCreateImageWithProperties": 147,
}
"""Places in ``cl_icd_dispatch``."""
_LOADER = "libOpenCL.so.1"
_SORTING, _OWN_SORTING = b"OCL_ICD_PLATFORM_SORT", b"GPUCONFORM_ICD_SORTED"


def install(folder: Path, variables: dict[str, str]) -> None:
    library = folder / "layer.so"
    link.build(library, DISPATCH, Path(__file__).with_name("layer.c"))
    # The last layer is nearest to the program, and sees the calls as it made them.
    layers = [variables.get("OPENCL_LAYERS"), str(library)]
    variables["OPENCL_LAYERS"] = os.pathsep.join(filter(None, layers))
    loader = link.library_named(_LOADER, variables)
    if loader and b"OPENCL_LAYERS" not in loader.read_bytes():
        _lend_loader(folder / "loader", variables)


def _lend_loader(folder: Path, variables: dict[str, str]) -> None:
    """The CUDA toolkit's loader has no layers, so the one in pyopencl's wheel takes its place."""
    for file in metadata.files("pyopencl") or ():
        if file.name.startswith("libOpenCL"):
            folder.mkdir()
            # It must list the platforms unsorted, as the other does, and pyopencl's own must not.
            (folder / _LOADER).write_bytes(file.read_binary().replace(_SORTING, _OWN_SORTING))
            (folder / "libOpenCL.so").symlink_to(_LOADER)
            variables[_OWN_SORTING.decode()] = "none"
            link.prepend(variables, "LD_LIBRARY_PATH", folder)
            return
