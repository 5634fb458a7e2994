"""The objects and numbers that the table's cases name. Each is made when a case first needs it."""

from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpuconform.backends import ClStatus, DriverError
from gpuconform.backends.opencl import constants as cl
from gpuconform.backends.opencl.api import NO_OP, Api, Handle
from gpuconform.checks import OpenCLDevice, require, skip_for
from gpuconform.loader import Source
from gpuconform_suite.shared.opencl import newer
from gpuconform_suite.shared.opencl_work import complete, user_event
from gpuconform_suite.shared.spirv import module

PROBES = Source(Source.from_fixture("runtime/probes.ocl").text, prelude=False)


@cache
def _host_memory(purpose: str) -> NDArray[np.uint8]:
    """It is never freed, since a driver that wrongly took a command may use it at any time."""
    whole = np.full(2**17, 0x5A, np.uint8)
    return whole[-whole.ctypes.data % 4096 :]


@cache
def _probes(api: Api) -> Handle:
    return api.build(api.program(PROBES.text), "-cl-kernel-arg-info")


@cache
def _taking(device: OpenCLDevice, parameter: str, feature: str) -> Handle:
    source = newer(device, Source(f"kernel void k({parameter}) {{}}", prelude=False), feature)
    options = " ".join([*source.options, "-cl-kernel-arg-info"])
    return device.api.build(device.api.program(source.text), options)


@cache
def _small(api: Api) -> Handle:
    return api.build(api.program(Scene.source))


@cache
def _second_context(api: Api) -> Api:
    try:
        return api.with_new_context()
    except DriverError:
        skip_for("a second context")  # As in NVIDIA's exclusive mode.


@cache
def _compiled(api: Api) -> Handle:
    program = api.program(Scene.source)
    api.clCompileProgram(program, 0, None, "", 0, None, None, None, None)
    return program


class Scene:
    """A part that the device lacks raises the skip that names it."""

    source = "kernel void k(global int *out) { *out = 1; }"
    library_options = "-create-library -enable-link-options"
    ignore = NO_OP

    def __init__(self, opencl: OpenCLDevice, held: bool = False) -> None:
        """With ``held``, nothing that is enqueued on the scene's queues starts before ``close``."""
        self.opencl, self.api, self._held = opencl, opencl.api, held
        self.platform, self.device = self.api.platform, self.api.device
        self.context, self.alignment = self.api.context, opencl.view_alignment
        self.buffer_size = 2 * max(self.alignment, 2048)
        self.host, self.out = _host_memory("input"), _host_memory("output")
        self.host_at_alignment = self.host[self.alignment :]
        self._gates: list[Handle] = []
        self._queues: list[Handle] = []
        self._allocations: list[int] = []

    def close(self) -> None:
        for gate in self._gates:
            complete(self.api, gate)
        for queue in self._queues:
            self.api.clFinish(queue)
        for pointer in self._allocations:
            self.api.result("clSVMFree", self.context, pointer)

    def _queue_of(self, api: Api) -> Handle:
        own = api.with_new_queue(cl.QUEUE_PROFILING_ENABLE)
        if self._held:
            self._gates.append(user_event(api))
            own.clEnqueueBarrierWithWaitList(own.queue, 1, self._gates[-1:], None)
        self._queues.append(own.queue)
        return own.queue

    def _claim(
        self, feature: str, query: int, bits: int = -1, since: tuple[int, int] = (1, 0)
    ) -> int:
        if self.opencl.version < since or not (claimed := self.api.limit(query) & bits):
            skip_for(feature)
        return claimed

    def _buffer(self, flags: int, pointer: Any = None) -> Handle:
        return self.api.create("clCreateBuffer", self.context, flags, self.buffer_size, pointer)

    def _image(self, flags: int, channel_type: int) -> Handle:
        require(self.opencl, "images")
        layout = np.array([cl.RGBA, channel_type], np.uint32)
        description = cl.MEM_OBJECT_IMAGE2D, 8, 8, 0, 0, 0, 0, 0, 0
        return self.api.create("clCreateImage", self.context, flags, layout, description, None)

    def _kernel(self, name: str) -> Handle:
        kernel = self.api.kernel(self.program, name)
        self.api.set_arguments(kernel, self.buffer)
        return kernel

    def _svm(self, flags: int = cl.MEM_READ_WRITE) -> int:
        self._claim("shared virtual memory", cl.DEVICE_SVM_CAPABILITIES, since=(2, 0))
        pointer: int = self.api.result("clSVMAlloc", self.context, flags, 4096, 0)
        if not pointer:
            raise DriverError("clSVMAlloc", ClStatus.OUT_OF_RESOURCES)
        self._allocations.append(pointer)
        return pointer

    def _ended(self, api: Api, status: int) -> Handle:
        complete(api, event := user_event(api), status)
        return event

    def _filled(self, api: Api) -> Handle:
        api.wait(
            event := api.enqueue("clEnqueueWriteBuffer", self._buffer(0), False, 0, 4, self.host)
        )
        return event

    def _count(self, device_type: int) -> int:
        count = np.zeros(1, np.uint32)
        self.api.result("clGetDeviceIDs", self.platform, device_type, 0, None, count)
        return int(count[0])

    @cached_property
    def device_type(self) -> int:
        return self.api.limit(cl.DEVICE_TYPE) & ~cl.DEVICE_TYPE_DEFAULT

    @cached_property
    def absent_type(self) -> int:
        kinds = cl.DEVICE_TYPE_ACCELERATOR, cl.DEVICE_TYPE_GPU, cl.DEVICE_TYPE_CPU
        absent = [kind for kind in kinds if not kind & self.device_type and not self._count(kind)]
        return absent[0] if absent else skip_for("a platform without some type of device")

    @cached_property
    def sole_device(self) -> Api:
        """A context made from a type would reach devices that the run may not have been given."""
        if self._count(cl.DEVICE_TYPE_ALL) > 1:
            skip_for("a platform on which it is the only device")
        return self.foreign

    @cached_property
    def sub_device(self) -> None:
        require(self.opencl, "sub_devices")

    @cached_property
    def by_counts(self) -> int:
        kinds = self.api.query("clGetDeviceInfo", self.device, cl.DEVICE_PARTITION_PROPERTIES)
        if cl.DEVICE_PARTITION_BY_COUNTS not in np.frombuffer(kinds, np.uintp):
            skip_for("partitions by counts")
        return cl.DEVICE_PARTITION_BY_COUNTS

    @cached_property
    def timers(self) -> None:
        if not self.api.number(
            "clGetPlatformInfo", self.platform, cl.PLATFORM_HOST_TIMER_RESOLUTION
        ):
            skip_for("synchronized timers")

    @cached_property
    def out_of_order(self) -> int:
        bit = cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE
        return self._claim("out-of-order queues", cl.DEVICE_QUEUE_PROPERTIES, bit)

    @cached_property
    def queue_size(self) -> int:
        query = cl.DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        return self._claim("queues on the device", query, since=(2, 0))

    @cached_property
    def on_device(self) -> int:
        self._claim("queues on the device", cl.DEVICE_MAX_ON_DEVICE_QUEUES, since=(2, 0))
        return cl.QUEUE_ON_DEVICE | cl.QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE

    @cached_property
    def replaceable_queue(self) -> int:
        query, bit = cl.DEVICE_DEVICE_ENQUEUE_CAPABILITIES, cl.DEVICE_QUEUE_REPLACEABLE_DEFAULT
        return self._claim("a replaceable queue on the device", query, bit, (3, 0))

    @cached_property
    def native_kernels(self) -> int:
        return self._claim(
            "native kernels", cl.DEVICE_EXECUTION_CAPABILITIES, cl.EXEC_NATIVE_KERNEL
        )

    @cached_property
    def spirv(self) -> int:
        return self._claim("SPIR-V", cl.DEVICE_IL_VERSION, since=(2, 1))

    @cached_property
    def module(self) -> NDArray[np.uint32]:
        return module(0, self.api.limit(cl.DEVICE_ADDRESS_BITS))

    @cached_property
    def module_size(self) -> int:
        return self.module.nbytes

    @cached_property
    def linker(self) -> int:
        return self._claim("a linker", cl.DEVICE_LINKER_AVAILABLE)

    @cached_property
    def sub_groups(self) -> int:
        return self._claim("sub-groups", cl.DEVICE_MAX_NUM_SUB_GROUPS, since=(2, 1))

    @cached_property
    def volumes(self) -> int:
        require(self.opencl, "images")
        return self._claim("3D images", cl.DEVICE_IMAGE3D_MAX_DEPTH)

    @cached_property
    def too_wide(self) -> int:
        return self.api.limit(cl.DEVICE_IMAGE2D_MAX_WIDTH) + 1

    @cached_property
    def queue(self) -> Handle:
        return self._queue_of(self.api)

    @cached_property
    def foreign(self) -> Api:
        return _second_context(self.api)

    @cached_property
    def foreign_context(self) -> Handle:
        return self.foreign.context

    @cached_property
    def foreign_queue(self) -> Handle:
        return self._queue_of(self.foreign)

    @cached_property
    def foreign_buffer(self) -> Handle:
        return self.foreign.buffer(self.host[:64])

    @cached_property
    def foreign_event(self) -> Handle:
        return self._ended(self.foreign, cl.COMPLETE)

    @cached_property
    def buffer(self) -> Handle:
        buffer, zeros = self._buffer(cl.MEM_READ_WRITE), np.zeros(self.buffer_size, np.uint8)
        self.api.run("clEnqueueWriteBuffer", buffer, True, 0, zeros.nbytes, zeros)
        return buffer

    @cached_property
    def host_buffer(self) -> Handle:
        return self._buffer(cl.MEM_READ_WRITE | cl.MEM_USE_HOST_PTR, self.host)

    @cached_property
    def read_only_buffer(self) -> Handle:
        return self._buffer(cl.MEM_READ_ONLY)

    @cached_property
    def hidden_buffer(self) -> Handle:
        return self._buffer(cl.MEM_READ_WRITE | cl.MEM_HOST_NO_ACCESS)

    @cached_property
    def sub_buffer(self) -> Handle:
        region = cl.BUFFER_CREATE_TYPE_REGION, (self.alignment, 128)
        return self.api.create("clCreateSubBuffer", self.buffer, 0, *region)

    @cached_property
    def first_part(self) -> Handle:
        """What overruns its 1024 bytes still lies within the buffer."""
        region = cl.BUFFER_CREATE_TYPE_REGION, (0, 1024)
        return self.api.create("clCreateSubBuffer", self.buffer, 0, *region)

    @cached_property
    def misaligned(self) -> int:
        return 1 if self.alignment > 1 else skip_for("an alignment rule for sub-buffers")

    @cached_property
    def mapping(self) -> int:
        part = self.buffer, True, cl.MAP_WRITE, 0, 64
        return self.api.address("clEnqueueMapBuffer", self.api.queue, *part, 0, None, None)

    @cached_property
    def image(self) -> Handle:
        return self._image(cl.MEM_READ_WRITE, cl.UNORM_INT8)

    @cached_property
    def hidden_image(self) -> Handle:
        return self._image(cl.MEM_READ_WRITE | cl.MEM_HOST_NO_ACCESS, cl.UNORM_INT8)

    @cached_property
    def float_image(self) -> Handle:
        return self._image(cl.MEM_READ_WRITE, cl.FLOAT)

    @cached_property
    def integer_image(self) -> Handle:
        return self._image(cl.MEM_READ_WRITE, cl.UNSIGNED_INT8)

    @cached_property
    def sampler(self) -> Handle:
        require(self.opencl, "images")
        settings = False, cl.ADDRESS_NONE, cl.FILTER_NEAREST
        return self.api.create("clCreateSampler", self.context, *settings)

    @cached_property
    def pipe(self) -> Handle:
        self._claim("pipes", cl.DEVICE_MAX_PIPE_ARGS, since=(2, 0))
        return self.api.create("clCreatePipe", self.context, 0, 4, 8, None)

    @cached_property
    def svm(self) -> int:
        return self._svm()

    @cached_property
    def spare_svm(self) -> int:
        return self._svm()

    @cached_property
    def loose_svm(self) -> int:
        """The case is to free it."""
        self._allocations.remove(pointer := self._svm())
        return pointer

    @cached_property
    def atomic_svm(self) -> int:
        for bit in (cl.DEVICE_SVM_FINE_GRAIN_BUFFER, cl.DEVICE_SVM_ATOMICS):
            self._claim("atomics in shared memory", cl.DEVICE_SVM_CAPABILITIES, bit, (2, 0))
        return self._svm(cl.MEM_READ_WRITE | cl.MEM_SVM_FINE_GRAIN_BUFFER | cl.MEM_SVM_ATOMICS)

    @cached_property
    def mapped_svm(self) -> int:
        self.api.run("clEnqueueSVMMap", True, cl.MAP_WRITE, self.svm, 64)
        return self.svm

    @cached_property
    def program(self) -> Handle:
        return _probes(self.api)

    @cached_property
    def unbuilt_program(self) -> Handle:
        return self.api.program(self.source)

    @cached_property
    def broken_program(self) -> Handle:
        return self.api.program("kernel void k(no_such_type t) {}")

    @cached_property
    def compiled_program(self) -> Handle:
        return _compiled(self.api)

    @cached_property
    def program_with_a_kernel(self) -> Handle:
        self._attached = self.api.kernel(self.api.build(self.unbuilt_program), "k")
        return self.unbuilt_program

    @cached_property
    def binary_size(self) -> int:
        return self.api.number("clGetProgramInfo", _small(self.api), cl.PROGRAM_BINARY_SIZES)

    @cached_property
    def binary(self) -> NDArray[np.uint8]:
        binary = np.zeros(self.binary_size, np.uint8)
        self.api.clGetProgramInfo(_small(self.api), cl.PROGRAM_BINARIES, 8, [binary], None)
        return binary

    @cached_property
    def kernel(self) -> Handle:
        return self._kernel("probe")

    @cached_property
    def kernel_in_fives(self) -> Handle:
        return self._kernel("in_fives")

    @cached_property
    def bare_kernel(self) -> Handle:
        return self.api.kernel(self.program, "probe")

    @cached_property
    def sampling_kernel(self) -> Handle:
        require(self.opencl, "images")
        return self.api.kernel(self.program, "sampling")

    @cached_property
    def read_write_kernel(self) -> Handle:
        require(self.opencl, "images")
        feature = "__opencl_c_read_write_images"
        return self.api.kernel(_taking(self.opencl, "read_write image2d_t out", feature), "k")

    @cached_property
    def pipe_kernel(self) -> Handle:
        program = _taking(self.opencl, "write_only pipe int out", "__opencl_c_pipes")
        return self.api.kernel(program, "k")

    @cached_property
    def user_event(self) -> Handle:
        return user_event(self.api)

    @cached_property
    def completed_user_event(self) -> Handle:
        return self._ended(self.api, cl.COMPLETE)

    @cached_property
    def failed_event(self) -> Handle:
        return self._ended(self.api, -1)

    @cached_property
    def done_event(self) -> Handle:
        return self._filled(self._timed)

    @cached_property
    def _timed(self) -> Api:
        return self.api.with_new_queue(cl.QUEUE_PROFILING_ENABLE)

    @cached_property
    def untimed_event(self) -> Handle:
        return self._filled(self._untimed)

    @cached_property
    def _untimed(self) -> Api:
        return self.api.with_new_queue()
