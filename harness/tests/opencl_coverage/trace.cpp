// With the fault layer's layer.cpp: appends each function's name to TRACE when it is first called.
// ENTRY_POINTS is X(name) for each function.
#include <cstdio>
#include <cstdlib>

#include "../faults/layer/layer.h"

template <auto entry, class Result, class... Parameters>
static void trace_one(const char *name, Result (*)(Parameters...))
{
    static const char *pending = name;
    faulty.*entry = [](Parameters... arguments) {
        if (const char *first = __atomic_exchange_n(&pending, nullptr, __ATOMIC_RELAXED)) {
            FILE *file = fopen(getenv("TRACE"), "a");
            fprintf(file, "%s\n", first);
            fclose(file);
        }
        return (driver.*entry)(arguments...);
    };
}

FAULT(trace)
{
#define X(name) trace_one<&cl_icd_dispatch::name>(#name, driver.name);
    ENTRY_POINTS
}
