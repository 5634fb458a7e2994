// The driver's compiler, played by NVIDIA's nvJitLink.
#pragma once

#include "standin.h"

struct Compiled {
    CUresult status = CUDA_SUCCESS;
    std::string ptx, cubin, log;
};

Compiled compile(const std::string &ptx);
// A cubin cannot be interpreted, so the PTX that it was made from is looked up.
Compiled recall(const char *cubin);
int registers_of(const std::string &cubin, const std::string &kernel);
