"""Graphs that are trees of child graphs and conditional nodes, beside their interpreter.

A node depends only on the last ones that used its buffers, so the others may run beside it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from hypothesis import strategies as st

from gpuconform.checks import CudaDevice
from gpuconform.device import Dim3, Launch
from gpuconform_suite.runtime import cuda_words
from gpuconform_suite.runtime.cuda_words import COUNT, NBYTES, SHAPE, Words
from gpuconform_suite.runtime.programs import CONDITIONS

_BUFFERS = range(3)
_DEPTH = 3
_ONE = Launch(Dim3(1), Dim3(1))
_BODIES = {"child": (1, 1), "if": (1, 1), "while": (1, 1), "if_else": (2, 2), "switch": (1, 3)}


@dataclass(frozen=True)
class Node:
    kind: str
    target: int
    source: int
    bodies: Sequence[Sequence["Node"]] = ()

    @property
    def outcomes(self) -> int:
        """How many values its condition takes. The last of a switch's runs no body."""
        return {"switch": len(self.bodies) + 1, "while": 4}.get(self.kind, 2)


def trees(kinds: Sequence[str], depth: int = _DEPTH) -> st.SearchStrategy[list[Node]]:
    buffer = st.sampled_from(_BUFFERS)
    nodes = [st.builds(Node, st.sampled_from(["kernel", "kernel", "fill", "copy"]), buffer, buffer)]
    for kind in kinds if depth > 1 else ():
        # A child graph may hold no conditional node.
        body = trees(["child"] if kind == "child" else kinds, depth - 1)
        bodies = st.lists(body, min_size=_BODIES[kind][0], max_size=_BODIES[kind][1])
        nodes.append(st.builds(Node, st.just(kind), buffer, buffer, bodies))
    return st.lists(st.one_of(nodes), min_size=1, max_size=4)


class Graphs:
    """Builds and interprets a tree. Graphs of one tree differ only in their ``salt``."""

    def __init__(self, cuda: CudaDevice) -> None:
        self._cuda, self._api, self._context = cuda, cuda.api, cuda.api.cuCtxGetCurrent()
        self.words = [Words(cuda, seed=seed) for seed in _BUFFERS]
        self._turns = cuda.upload(np.zeros(_DEPTH, np.uint32))

    def interpret(self, nodes: Sequence[Node], salt: int) -> None:
        for node in nodes:
            target, source = self.words[node.target], self.words[node.source]
            value = (int(source.expected[-1]) >> 16) % node.outcomes
            chosen = {
                "child": node.bodies,
                "while": list(node.bodies) * value,
                "switch": node.bodies[value : value + 1],
            }.get(node.kind, node.bodies[1 - value : 2 - value])
            for body in chosen:
                self.interpret(body, salt)
            if node.kind == "kernel":
                target.expected = cuda_words.advanced(source.expected, salt)
            elif node.kind == "fill":
                target.expected[:7] = salt
            elif node.kind == "copy":
                target.expected[COUNT // 2 :] = source.expected[: COUNT // 2]

    def build(self, nodes: Sequence[Node], salt: int) -> Any:
        graph = self._api.cuGraphCreate(0)
        self._add_all(graph, nodes, salt, depth=0)
        return graph

    def _add_all(self, graph: Any, nodes: Sequence[Node], salt: int, depth: int) -> list[Any]:
        """Return the nodes that used each buffer last."""
        last: dict[int, Any] = {}
        for node in nodes:
            used = _BUFFERS if node.bodies else (node.target, node.source)
            before = _distinct([last[buffer] for buffer in used if buffer in last])
            last |= dict.fromkeys(used, self._add(graph, before, node, salt, depth))
        return _distinct(list(last.values()))

    def _add(self, graph: Any, before: list[Any], node: Node, salt: int, depth: int) -> Any:
        api, place = self._api, (graph, before, len(before))
        target, source = self.words[node.target].buffer, self.words[node.source].buffer
        if node.kind == "kernel":
            packed = cuda_words.advance_arguments(self._cuda, target, source, salt)
            return self._kernel(graph, before, cuda_words.advance_function(self._cuda), packed)
        if node.kind == "fill":
            fill = {"dst": target, "value": salt, "elementSize": 4, "width": 7, "height": 1}
            filling = api.struct("CUDA_MEMSET_NODE_PARAMS", **fill)
            return api.cuGraphAddMemsetNode(*place, filling, self._context)
        if node.kind == "copy":
            half = NBYTES // 2
            copy = dict[str, Any](WidthInBytes=half, Height=1, Depth=1)
            for side, buffer in (("src", source), ("dst", target.view(half, half))):
                fields = {"MemoryType": "CU_MEMORYTYPE_DEVICE", "Device": buffer, "Pitch": half}
                copy |= {side + name: value for name, value in (fields | {"Height": 1}).items()}
            copying = api.struct("CUDA_MEMCPY3D", **copy)
            return api.cuGraphAddMemcpyNode(*place, copying, self._context)
        if node.kind == "child":
            child = self.build(node.bodies[0], salt)
            added = api.cuGraphAddChildGraphNode(*place, child)
            api.cuGraphDestroy(child)
            return added
        return self._conditional(graph, before, node, salt, depth)

    def _conditional(self, graph: Any, before: list[Any], node: Node, salt: int, depth: int) -> Any:
        api, turns = self._api, self._turns.view(4 * depth, 4)
        handle = api.cuGraphConditionalHandleCreate(graph, self._context, 0, 0)
        word = self.words[node.source].buffer.view(NBYTES - 4, 4)
        packed = api.pack(np.uint64(int(handle)), turns, word, np.uint32(node.outcomes))
        decided = self._kernel(graph, before, self._function("decide"), packed, _ONE)
        kind = f"CU_GRAPH_COND_TYPE_{node.kind.removesuffix('_else').upper()}"
        fields = {"handle": handle, "type": kind, "size": len(node.bodies), "ctx": self._context}
        parameters = api.struct(
            "CUgraphNodeParams", type="CU_GRAPH_NODE_TYPE_CONDITIONAL", conditional=fields
        )
        added = api.cuGraphAddNode(graph, [decided], None, 1, parameters)
        for inner, body in zip(parameters.conditional.phGraph_out, node.bodies, strict=True):
            ends = self._add_all(inner, body, salt, depth + 1)
            if node.kind == "while":
                packed = api.pack(np.uint64(int(handle)), turns)
                self._kernel(inner, ends, self._function("count_down"), packed, _ONE)
        return added

    def _function(self, name: str) -> Any:
        return self._cuda.kernel(CONDITIONS, name).handle

    def _kernel(
        self, graph: Any, before: list[Any], function: Any, packed: Any, shape: Launch = SHAPE
    ) -> Any:
        fields = {"func": function, "kernelParams": packed.address, **cuda_words.dimensions(shape)}
        parameters = self._api.struct("CUDA_KERNEL_NODE_PARAMS", **fields)
        return self._api.cuGraphAddKernelNode(graph, before, len(before), parameters)


def _distinct(nodes: list[Any]) -> list[Any]:
    return list({int(node): node for node in nodes}.values())
