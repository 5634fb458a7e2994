// A PTX module, parsed into what the interpreter runs.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace ptx {

using u64 = std::uint64_t;
using i128 = __int128;

// What would stop a GPU, with the driver's status for it.
struct Fault {
    int status;
    std::string reason;
};

// Valid PTX that the interpreter does not know: a limit of the stand-in.
struct Unsupported : std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Type {
    char kind = 'b';  // b, u, s, f, or g for bfloat16
    int bits = 64;
    int lanes = 1;  // 2 for f16x2

    bool is_float() const { return kind == 'f' || kind == 'g'; }

    int bytes() const { return bits * lanes / 8; }
};

// clang-format off
#define PTX_MODIFIERS(X) \
    X(lo) X(hi) X(wide) X(sat) X(cc) X(ftz) X(relu) X(NaN) X(rz) X(rm) \
    X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(shared) X(local) X(param) X(to) X(l) \
    X(wrap) X(shiftamt) X(up) X(down) X(bfly) X(all) X(any) X(ballot) X(popc) X(red) \
    X(trans) X(warp) X(satfinite)
// clang-format on

enum class Mod {
#define X(name) name,
    PTX_MODIFIERS(X)
#undef X
};

// The value of a register plus a constant. Register 0 is always zero.
struct Operand {
    int reg = 0;
    u64 constant = 0;
    bool negated = false;
    int bytes = 0;              // Of a parameter that a call copies.
    std::vector<Operand> list;  // {a, b}, (a, b) or a|b
};

// Registers that the machine sets, before those that a module declares.
enum Special {
    ZERO,
    SINK,
    TID,
    NTID = TID + 3,
    CTAID = NTID + 3,
    NCTAID = CTAID + 3,
    LANE = NCTAID + 3,
    WARP,
    LANES_BELOW,
    DYNAMIC_BYTES,
    FIRST_DECLARED
};

struct Thread;
struct Function;
struct Instruction;
using Handler = void (*)(Thread &, const Instruction &);

struct Instruction {
    Handler run = nullptr;
    Operand guard{ZERO, 1};
    u64 modifiers = 0;
    std::vector<Type> types;
    std::vector<Operand> operands;
    int variant = 0;  // Chosen with the handler, to spare it the look-up.
    std::string opcode;
    std::vector<std::string> words;  // Every modifier, in order.
    std::string target;              // A label or a function.
    const Function *callee = nullptr;

    bool has(Mod modifier) const { return modifiers >> int(modifier) & 1; }

    bool has(const std::string &word) const;
};

struct Parameter {
    std::size_t offset, bytes;
};

struct Function {
    bool is_entry = false;
    std::vector<Parameter> parameters, results;
    std::vector<Instruction> code;
    std::size_t shared_start = 0, shared_bytes = 0;
    unsigned most_threads = 1024;
};

struct Variable {
    std::shared_ptr<char> memory;
    std::size_t bytes;
};

// Nothing recurses, so every register and local variable has one place for the whole module.
struct Module {
    std::map<std::string, Function> functions;
    std::multimap<std::string, Variable> variables;
    int registers = FIRST_DECLARED;
    std::size_t local_bytes = 0, shared_bytes = 0, constant_bytes = 0;
};

// Where in their state spaces a kernel's parameters and its dynamic shared memory begin.
constexpr u64 KERNEL_PARAMETERS = 1 << 30, DYNAMIC_SHARED = 1 << 24;

struct Launch {
    unsigned grid[3], block[3], dynamic_bytes;
    std::string parameters;
};

std::unique_ptr<Module> parse(const std::string &text);
Handler handler_for(Instruction &);
void run(const Module &, const Function &, const Launch &);

// The driver's side: memory that kernels may reach, and the test of each access.
std::shared_ptr<char> allocate(std::size_t bytes);
bool is_allocated(u64 address, std::size_t bytes);
// What a multicast address stands for.
std::vector<char *> replicas_of(u64 address);

}  // namespace ptx
