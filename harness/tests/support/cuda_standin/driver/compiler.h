// The driver's compiler, played by NVIDIA's nvJitLink.
#pragma once

#include <filesystem>

#include "standin.h"

struct Compiled {
    CUresult status = CUDA_SUCCESS;
    std::string ptx, cubin, log;
};

// The image is PTX, a cubin or a fat binary.
Compiled load_image(const char *image);
std::string read_file(const std::filesystem::path &);
int registers_of(const std::string &cubin, const std::string &kernel);
