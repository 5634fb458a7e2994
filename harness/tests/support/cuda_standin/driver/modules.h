// Loaded code. A library is a module, and a kernel is a function.
#pragma once

#include <algorithm>

#include "compiler.h"

struct CUfunc_st {
    std::shared_ptr<ptx::Module> module;
    const ptx::Function *code;
    std::string name;
    int registers, most_dynamic_bytes;
    CUmodule owner;
    // Attributes that can be set, and have no effect.
    std::map<int, int> hints;

    // Registers go to a warp in units of 256, from each quarter of the register file.
    int most_threads() const
    {
        int warps = 16384 / (std::max(registers + 7, 8) / 8 * 256) * 4;
        return std::min<int>(warps * 32, code->most_threads);
    }
};

struct CUmod_st {
    std::shared_ptr<ptx::Module> parsed;
    std::string cubin;
    std::map<std::string, CUfunc_st> functions;
    // Loading is lazy: the code takes memory only once a kernel is asked for.
    std::shared_ptr<char> code;
    bool is_library = false;
};

// Return the status of a call that cannot look a name up in a module.
CUresult check_look_up(CUmodule, const void *name);
