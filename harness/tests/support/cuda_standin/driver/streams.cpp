// Streams, events and graphs. Commands run when they are submitted, which is one valid order.
#include <chrono>
#include <cstdio>

#include "standin.h"

using Clock = std::chrono::steady_clock;

struct CUgraph_st {
    std::vector<std::function<void()>> commands;
    bool is_capturing = true;
};
struct CUgraphExec_st : CUgraph_st {};

struct CUstream_st {
    std::shared_ptr<CUgraph_st> capture;
    bool is_capturing() const { return capture && capture->is_capturing; }
};

struct CUevent_st {
    Clock::time_point recorded;
    std::shared_ptr<CUgraph_st> capture;
};

namespace {

CUresult succeed(const std::function<void()> &body)
{
    return in_context([&] { return body(), CUDA_SUCCESS; });
}

}  // namespace

// As on a GPU, a command's fault is the status of the calls that follow it.
CUresult submit(CUstream stream, std::function<void()> command)
{
    if (stream && stream->is_capturing())
        return stream->capture->commands.push_back(command), CUDA_SUCCESS;
    try {
        command();
    } catch (const ptx::Fault &fault) {
        fprintf(stderr, "stand-in: the kernel faulted: %s\n", fault.reason.c_str());
        lose_context(fault.status);
    } catch (const ptx::Unsupported &limit) {
        fprintf(stderr, "stand-in: cannot interpret %s\n", limit.what());
        return CUDA_ERROR_NOT_SUPPORTED;
    }
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned) { return succeed([&] { *stream = new CUstream_st; }); }
CUresult cuStreamDestroy(CUstream stream) { return succeed([&] { delete stream; }); }

CUresult cuStreamSynchronize(CUstream stream)
{
    return stream && stream->is_capturing() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : cuCtxSynchronize();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned)
{
    return succeed([&] {
        if (event->capture)
            stream->capture = event->capture;
    });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    return in_context([&] { return submit(stream, [=] { function(data); }); });
}

CUresult cuEventCreate(CUevent *event, unsigned) { return succeed([&] { *event = new CUevent_st; }); }
CUresult cuEventDestroy(CUevent event) { return succeed([&] { delete event; }); }
CUresult cuEventQuery(CUevent event) { return event->capture ? CUDA_ERROR_CAPTURED_EVENT : cuCtxSynchronize(); }
CUresult cuEventSynchronize(CUevent event) { return cuEventQuery(event); }

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return succeed([&] { *event = {Clock::now(), stream && stream->is_capturing() ? stream->capture : nullptr}; });
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    if (start->recorded == Clock::time_point() || end->recorded == Clock::time_point())
        return CUDA_ERROR_INVALID_HANDLE;
    return succeed([&] { *milliseconds = std::chrono::duration<float, std::milli>(end->recorded - start->recorded).count(); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
{
    if (!stream || stream->is_capturing())
        return CUDA_ERROR_ILLEGAL_STATE;
    return succeed([&] { stream->capture = std::make_shared<CUgraph_st>(); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    if (!stream || !stream->is_capturing())
        return CUDA_ERROR_ILLEGAL_STATE;
    return succeed([&] {
        stream->capture->is_capturing = false;
        *graph = new CUgraph_st(*stream->capture);
    });
}

CUresult cuGraphDestroy(CUgraph graph) { return succeed([&] { delete graph; }); }
CUresult cuGraphExecDestroy(CUgraphExec graph) { return succeed([&] { delete graph; }); }

CUresult cuGraphInstantiate(CUgraphExec *instance, CUgraph graph, unsigned long long)
{
    return succeed([&] { *instance = new CUgraphExec_st{*graph}; });
}

CUresult cuGraphExecUpdate(CUgraphExec instance, CUgraph graph, CUgraphExecUpdateResultInfo *)
{
    if (instance->commands.size() != graph->commands.size())
        return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
    return succeed([&] { instance->commands = graph->commands; });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
    return in_context([&] {
        return submit(stream, [commands = graph->commands] {
            for (const auto &command : commands)
                command();
        });
    });
}
