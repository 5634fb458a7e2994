// An OpenCL layer that makes a sound driver faulty in one chosen way. It sees only API calls and
// source text, and knows nothing of the suite's kernels.
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <CL/cl_layer.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <string>
#include <vector>

extern cl_icd_dispatch driver;  // What lies beneath.
extern cl_icd_dispatch faulty;  // What the application calls.

// Registers a function that replaces entries of `faulty`, under the name that selects it.
struct Fault {
    Fault(const char *name, void (*install)());
};
#define FAULT(name)                         \
    static void name();                     \
    static Fault name##_entry(#name, name); \
    static void name()

// The three arguments with which every command ends.
#define EVENTS cl_uint waits, const cl_event *wait_list, cl_event *event
#define PASS_EVENTS waits, wait_list, event

// A launch that a fault may alter before it goes on.
struct Launch {
    cl_command_queue queue;
    cl_kernel kernel;
    std::vector<size_t> offset, global, local;  // Empty where the caller passed null.
    bool dropped = false;
};
void alter_launches(void (*alter)(Launch &));

// Lets a fault edit a value on its way into a kernel, or out of a device query.
void alter_arguments(void (*alter)(cl_kernel, cl_uint index, std::vector<unsigned char> &value));
void alter_device_info(void (*alter)(cl_device_info, void *value));
