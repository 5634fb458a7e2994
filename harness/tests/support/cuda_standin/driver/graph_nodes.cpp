// Graphs that are built node by node. Nodes run as late as their dependencies allow.
#include "standin.h"

struct CUgraphNode_st {
    std::size_t index;
    std::function<void()> command;
};

namespace nodes {

// Give `use` one command that does all that `enqueue` submits to a stream.
CUresult record(const std::function<CUresult(CUstream)> &enqueue,
                const std::function<void(std::function<void()>)> &use)
{
    CUstream stream;
    CUgraph captured;
    if (CUresult status = cuStreamCreate(&stream, 0))
        return status;
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    CUresult status = enqueue(stream);
    cuStreamEndCapture(stream, &captured);
    use([commands = captured->commands] {
        for (const auto &command : commands)
            command();
    });
    cuGraphDestroy(captured);
    cuStreamDestroy(stream);
    return status;
}

CUresult add(CUgraphNode *node, CUgraph graph, const CUgraphNode *before, size_t count,
             const std::function<CUresult(CUstream)> &enqueue)
{
    auto &dependencies = graph->dependencies[graph->commands.size()];
    for (size_t at = 0; at < count; at++)
        dependencies.push_back(before[at]->index);
    return record(enqueue, [&](auto command) {
        *node = new CUgraphNode_st{graph->commands.size(), command};
        graph->commands.push_back(command);
    });
}

std::function<CUresult(CUstream)> launching(const CUDA_KERNEL_NODE_PARAMS *p)
{
    return [=](CUstream stream) {
        return cuLaunchKernel(p->func, p->gridDimX, p->gridDimY, p->gridDimZ, p->blockDimX,
                              p->blockDimY, p->blockDimZ, p->sharedMemBytes, stream,
                              p->kernelParams, nullptr);
    };
}

}  // namespace nodes

#define ADD_NODE(kind, ...)                                                                        \
    CUresult cuGraphAdd##kind##Node(CUgraphNode *node, CUgraph graph, const CUgraphNode *before,   \
                                    size_t count __VA_OPT__(, ) __VA_ARGS__)
#define SUBMITTING(call) nodes::add(node, graph, before, count, [&](CUstream s) { return call; })

ADD_NODE(Empty) { return SUBMITTING(CUDA_SUCCESS); }

ADD_NODE(Kernel, const CUDA_KERNEL_NODE_PARAMS *p) { return SUBMITTING(nodes::launching(p)(s)); }

ADD_NODE(Memcpy, const CUDA_MEMCPY3D *p, CUcontext) { return SUBMITTING(cuMemcpy3DAsync(p, s)); }

ADD_NODE(Memset, const CUDA_MEMSET_NODE_PARAMS *p, CUcontext)
{
    if (p->elementSize != 4 || p->height != 1)
        return CUDA_ERROR_NOT_SUPPORTED;
    return SUBMITTING(cuMemsetD32Async(p->dst, p->value, p->width, s));
}

ADD_NODE(Host, const CUDA_HOST_NODE_PARAMS *p)
{
    return SUBMITTING(cuLaunchHostFunc(s, p->fn, p->userData));
}

ADD_NODE(ChildGraph, CUgraph child)
{
    CUgraphExec_st instance{*child};
    return SUBMITTING(cuGraphLaunch(&instance, s));
}

// The memory keeps its address, and kernels reach it only between the two nodes.
ADD_NODE(MemAlloc, CUDA_MEM_ALLOC_NODE_PARAMS *p)
{
    auto memory = ptx::allocate(p->bytesize);
    disown(p->dptr = CUdeviceptr(memory.get()));
    return SUBMITTING(submit(s, [memory, n = p->bytesize] { adopt(ptx::u64(memory.get()), n); }));
}

ADD_NODE(MemFree, CUdeviceptr address) { return SUBMITTING(submit(s, [=] { disown(address); })); }

CUresult cuDeviceGraphMemTrim(CUdevice) { return CUDA_SUCCESS; }

CUresult cuGraphUpload(CUgraphExec, CUstream) { return CUDA_SUCCESS; }

CUresult cuGraphCreate(CUgraph *graph, unsigned)
{
    return succeed([&] { *graph = new CUgraph_st; });
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph)
{
    return succeed([&] { *clone = new CUgraph_st(*graph); });
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *, size_t *count)
{
    return succeed([&] { *count = graph->commands.size(); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec instance, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS *p)
{
    return nodes::record(nodes::launching(p),
                         [&](auto command) { instance->commands[node->index] = command; });
}

CUresult cuGraphNodeSetEnabled(CUgraphExec instance, CUgraphNode node, unsigned is_enabled)
{
    return succeed([&] { instance->commands[node->index] = is_enabled ? node->command : [] {}; });
}
