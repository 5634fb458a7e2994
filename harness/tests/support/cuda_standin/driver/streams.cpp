// Streams, events and graphs.
//
// A command runs as late as it may: when something waits for it. So a missing wait, which a GPU
// would punish now and then, gives a wrong result every time.
#include <algorithm>
#include <chrono>
#include <deque>
#include <set>

#include "standin.h"

using Clock = std::chrono::steady_clock;

struct Queue {
    std::deque<std::function<void()>> pending;
    std::size_t started = 0;

    std::size_t submitted() const { return started + pending.size(); }

    void run_until(std::size_t count)
    {
        while (started < count) {
            auto command = std::move(pending.front());
            pending.pop_front();
            started++;
            attempt(command);
        }
    }
};

struct CUstream_st {
    std::shared_ptr<Queue> queue = std::make_shared<Queue>();
    std::shared_ptr<CUgraph_st> capture;
    CUcontext context = current_context();
};

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    std::shared_ptr<Queue> queue;
    std::size_t position;
    std::shared_ptr<Clock::time_point> reached;
    std::shared_ptr<CUgraph_st> capture;

    bool is_pending() const { return queue && queue->started < position; }

    void wait() const
    {
        if (queue)
            queue->run_until(position);
    }
};

namespace {

auto &streams = *new std::set<CUstream>;

void finish(CUstream stream) { stream->queue->run_until(stream->queue->submitted()); }

}  // namespace

// The null stream, CU_STREAM_LEGACY and CU_STREAM_PER_THREAD all wait for every other.
static bool is_default(CUstream stream) { return std::uintptr_t(stream) <= 2; }

bool is_capturing(CUstream stream)
{
    return !is_default(stream) && stream->capture && stream->capture->is_capturing;
}

CUresult submit(CUstream stream, std::function<void()> command)
{
    if (is_default(stream)) {
        cuCtxSynchronize();
        attempt(command);
    } else if (is_capturing(stream)) {
        stream->capture->commands.push_back(std::move(command));
    } else {
        stream->queue->pending.push_back(std::move(command));
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize()
{
    return succeed([] {
        for (CUstream stream : streams)
            finish(stream);
    });
}

CUresult cuStreamCreate(CUstream *stream, unsigned)
{
    return succeed([&] { streams.insert(*stream = new CUstream_st); });
}

CUresult cuStreamDestroy(CUstream stream)
{
    return succeed([&] {
        finish(stream);
        streams.erase(stream);
        delete stream;
    });
}

CUresult cuStreamSynchronize(CUstream stream)
{
    if (is_capturing(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    return stream ? succeed([&] { finish(stream); }) : cuCtxSynchronize();
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned)
{
    return succeed([&] {
        if (event->capture)
            stream->capture = event->capture;
        else
            submit(stream, [recorded = *event] { recorded.wait(); });
    });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *data)
{
    return succeed([&] { submit(stream, [=] { function(data); }); });
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    REQUIRE(event && flags < 2 * CU_EVENT_INTERPROCESS);
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || flags & CU_EVENT_DISABLE_TIMING);
    return succeed([&] { *event = new CUevent_st{current_context(), flags}; });
}

CUresult cuEventDestroy(CUevent event)
{
    REQUIRE_HANDLE(event);
    return succeed([&] { delete event; });
}

CUresult cuEventSynchronize(CUevent event)
{
    REQUIRE_HANDLE(event);
    return event->capture ? CUDA_ERROR_CAPTURED_EVENT : succeed([&] { event->wait(); });
}

// Polling has to end, so a query waits too.
CUresult cuEventQuery(CUevent event) { return cuEventSynchronize(event); }

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return in_context([&] {
        CUcontext context = is_default(stream) ? current_context() : stream->context;
        REQUIRE_HANDLE(event && event->context == context);
        *event = {context, event->flags};
        if (is_capturing(stream)) {
            event->capture = stream->capture;
            return CUDA_SUCCESS;
        }
        auto reached = std::make_shared<Clock::time_point>();
        submit(stream, [reached] { *reached = Clock::now(); });
        event->reached = reached;
        if (!is_default(stream))
            event->position = (event->queue = stream->queue)->submitted();
        return CUDA_SUCCESS;
    });
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream stream, unsigned flags)
{
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL);
    if (!flags)
        return cuEventRecord(event, stream);
    REFUSE_UNLESS(is_capturing(stream), ILLEGAL_STATE);
    return submit(stream, [=] { event->reached.reset(new auto(Clock::now())); });
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    if (CUresult status = state_of(context))
        return status;
    REFUSE_UNLESS(std::ranges::none_of(streams, is_capturing), STREAM_CAPTURE_UNSUPPORTED);
    return cuEventRecord(event, nullptr);
}

CUresult cuCtxWaitEvent(CUcontext context, CUevent event)
{
    if (CUresult status = state_of(context))
        return status;
    REFUSE_UNLESS(!event || !event->capture, STREAM_CAPTURE_UNSUPPORTED);
    return cuEventSynchronize(event);
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
{
    REQUIRE_HANDLE(milliseconds && start && end && start->reached && end->reached);
    REQUIRE_HANDLE(!((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING));
    if (start->is_pending() || end->is_pending())
        return CUDA_ERROR_NOT_READY;
    return succeed([&] {
        *milliseconds =
            std::chrono::duration<float, std::milli>(*end->reached - *start->reached).count();
    });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode)
{
    if (!stream || is_capturing(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    return succeed([&] { stream->capture = std::make_shared<CUgraph_st>(); });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    if (!is_capturing(stream))
        return CUDA_ERROR_ILLEGAL_STATE;
    return succeed([&] {
        stream->capture->is_capturing = false;
        *graph = new CUgraph_st(*stream->capture);
    });
}

CUresult cuGraphDestroy(CUgraph graph)
{
    return succeed([&] { delete graph; });
}

CUresult cuGraphExecDestroy(CUgraphExec graph)
{
    return succeed([&] { delete graph; });
}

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

static void run_node(const CUgraph_st &graph, std::size_t node, std::set<std::size_t> &done)
{
    if (!done.insert(node).second)
        return;
    if (graph.dependencies.contains(node))
        for (std::size_t before : graph.dependencies.at(node))
            run_node(graph, before, done);
    graph.commands[node]();
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream)
{
    return in_context([&] {
        return submit(stream, [launched = CUgraph_st(*graph)] {
            std::size_t count = launched.commands.size();
            std::set<std::size_t> done;
            for (std::size_t at = 0; at < count; at++)
                run_node(launched, launched.dependencies.empty() ? at : count - 1 - at, done);
        });
    });
}
