"""What ``cupy.cuda.nccl`` offers, computed in the stand-in's memory, which is the host's.

With ``STANDIN_NCCL=wrong``, the last rank's first element is off by one.
"""

import ctypes
import os
from itertools import permutations

import numpy as np

available = True
NCCL_FLOAT32, NCCL_SUM = 7, 0
_calls = []


class NcclError(RuntimeError):
    pass


def get_version():
    return 22707


def _floats(address, count):
    return np.ctypeslib.as_array((ctypes.c_float * count).from_address(address))


def _submit(rank, send, sent_count, receive, stream, combine):
    assert ctypes.CDLL("libcuda.so.1").cuStreamSynchronize(ctypes.c_void_p(stream)) == 0
    _calls.append((rank, _floats(send, sent_count), receive, combine))


def _enable_peer_access(devices):
    """As the real one does among the ranks of one process. Nothing disables it again."""
    libcuda, current = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    contexts = [ctypes.c_void_p() for _ in devices]
    libcuda.cuCtxGetCurrent(ctypes.byref(current))
    for context, device in zip(contexts, devices, strict=True):
        libcuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    for context, peer in permutations(contexts, 2):
        libcuda.cuCtxSetCurrent(context)
        libcuda.cuCtxEnablePeerAccess(peer, 0)
    libcuda.cuCtxSetCurrent(current)


class NcclCommunicator:
    def __init__(self, rank, ranks):
        self._rank, self._ranks = rank, ranks

    @staticmethod
    def initAll(devices):  # noqa: N802
        assert isinstance(devices, list)
        _enable_peer_access(devices)
        return [NcclCommunicator(rank, len(devices)) for rank in range(len(devices))]

    def destroy(self):
        self._rank = None

    def allReduce(self, send, receive, count, datatype, op, stream):  # noqa: N802
        _submit(self._rank, send, count, receive, stream, sum)

    def allGather(self, send, receive, count, datatype, stream):  # noqa: N802
        _submit(self._rank, send, count, receive, stream, np.concatenate)

    def broadcast(self, send, receive, count, datatype, root, stream):
        _submit(self._rank, send, count, receive, stream, lambda sent: sent[root])

    def reduceScatter(self, send, receive, count, datatype, op, stream):  # noqa: N802
        def own_share(sent):
            return sum(sent).reshape(self._ranks, count)[self._rank]

        _submit(self._rank, send, count * self._ranks, receive, stream, own_share)


def groupStart():  # noqa: N802
    _calls.clear()


def groupEnd():  # noqa: N802
    assert [rank for rank, *_ in _calls] == list(range(len(_calls)))
    sent = [data for _, data, _, _ in _calls]
    for _, _, receive, combine in _calls:
        result = combine(sent)
        received = _floats(receive, result.size)
        received[:] = result
    received[0] += os.environ["STANDIN_NCCL"] == "wrong"
