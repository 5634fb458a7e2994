// A kernel's printf: each conversion goes to the host's, with the next aligned argument.
#include "../ptx/thread.h"

namespace ptx {

void print(Thread &thread, const Instruction &call)
{
    auto argument = [&](int index) {
        return *(u64 *)(thread.local + call.operands.back().list[index].constant);
    };
    u64 values = argument(1);
    auto next = [&]<class T>(T) {
        values = (values + sizeof(T) - 1) / sizeof(T) * sizeof(T) + sizeof(T);
        return *(T *)thread.reach(call, values - sizeof(T), sizeof(T));
    };
    for (auto text = (const char *)argument(0); *text;) {
        if (*text != '%' || *++text == '%') {
            putchar(*text++);
            continue;
        }
        std::size_t length = strcspn(text, "cdiouxXpeEfgGaAs") + 1;
        std::string format = "%" + std::string(text, length);
        text += length;
        if (strchr("eEfgGaA", format.back()))
            printf(format.c_str(), next(0.0));
        else if (format.find_first_of("lsp") != format.npos)
            printf(format.c_str(), next(u64()));
        else
            printf(format.c_str(), next(0));
    }
}

}  // namespace ptx
