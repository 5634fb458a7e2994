// What the parts of the stand-in for libcuda share.
#pragma once

#include <cuda.h>

#include <functional>
#include <string>

#include "../ptx/program.h"

// The value of the variable STANDIN_<name>.
std::string setting(const std::string &name, const std::string &fallback = "");
int number_setting(const std::string &name, int fallback);

int device_attribute(CUdevice_attribute);
int architecture();
std::size_t total_memory();

constexpr int GREATEST_PRIORITY = -5;
constexpr std::size_t GRANULE = 2 << 20;

extern bool is_initialised;

// Leave a driver function with a status, unless a condition holds.
#define REFUSE_UNLESS(condition, status)                                                           \
    if (!(condition))                                                                              \
    return CUDA_ERROR_##status
#define REQUIRE(condition) REFUSE_UNLESS(condition, INVALID_VALUE)
#define REQUIRE_HANDLE(condition) REFUSE_UNLESS(condition, INVALID_HANDLE)
#define REQUIRE_INITIALISED() REFUSE_UNLESS(is_initialised, NOT_INITIALIZED)

// Write an output that may be null.
template <class T> void put(T *output, std::type_identity_t<T> value)
{
    if (output)
        *output = value;
}

CUcontext current_context();
CUcontext new_context(CUdevice);
// Why a context cannot be used, if it cannot.
CUresult state_of(CUcontext);
CUdevice ordinal_of(CUcontext);
CUdevice current_ordinal();
// A device's place among all of the machine's GPUs, visible or not.
int machine_index(CUdevice);
// The device on which cuMemAlloc made the allocation that holds an address, or -1.
CUdevice owner_of(CUdeviceptr);
// Whether no argument points to a GPU to which the current one has not enabled access.
bool reaches_arguments(const ptx::Function &, const ptx::Launch &);

// Run a driver function's body, unless there is no context or it is lost.
CUresult in_context(const std::function<CUresult()> &body);
// The same for a body that cannot fail.
CUresult succeed(const std::function<void()> &body);
// Run a command, and lose the context if it faults.
void attempt(const std::function<void()> &command);

// Let kernels and copies reach memory that the stand-in did not allocate, or no longer.
void adopt(ptx::u64 start, std::size_t bytes);
void disown(ptx::u64 start);
// The start and the size of the allocation that holds an address.
std::pair<ptx::u64, std::size_t> extent_of(ptx::u64 address);
// Copy between linear memory.
CUresult copy_box(const CUDA_MEMCPY3D *, CUstream);

// What cuMemCreate made, by its handle or by where it is mapped. Otherwise the device is -1.
struct Physical {
    CUmemGenericAllocationHandle handle = 0;
    CUdevice device = -1;
};

Physical physical_of(CUmemGenericAllocationHandle);
Physical physical_at(CUdeviceptr);
// These two do nothing with a handle that is not a multicast object's.
void map_multicast(CUdeviceptr, CUmemGenericAllocationHandle);
void release_multicast(CUmemGenericAllocationHandle);

struct CUgraph_st {
    std::vector<std::function<void()>> commands;
    // By the index of a command. One that has no entry was captured, and follows the one before.
    std::map<std::size_t, std::vector<std::size_t>> dependencies;
    bool is_capturing = true;
};

struct CUgraphExec_st : CUgraph_st {};

// Add a command to a stream, or to the graph that the stream is capturing.
CUresult submit(CUstream, std::function<void()> command);
bool is_capturing(CUstream);
