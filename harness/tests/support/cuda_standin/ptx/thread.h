// One GPU thread's state, and what the families of instructions share.
#pragma once

#include <cstring>

#include "program.h"

namespace ptx {

enum Status { ILLEGAL_ADDRESS = 700, ASSERT = 710, MISALIGNED_ADDRESS = 716, LAUNCH_FAILED = 719 };

constexpr char GARBAGE = 0x5b;

struct Block {
    const Module &module;
    const Launch &launch;
    std::vector<char> static_shared, dynamic_shared;
};

// Widen the low bits of a register, as the type says.
inline i128 extend(u64 bits, Type type)
{
    int spare = 64 - type.bits * type.lanes;
    return type.kind == 's' ? i128(std::int64_t(bits << spare) >> spare)
                            : i128(bits << spare >> spare);
}

struct Thread {
    enum State { NEW, RUNNING, AT_BARRIER, AT_WARP_INSTRUCTION, DONE } state = NEW;

    struct Position {
        const Function *function;
        const Instruction *next;
    } position;

    std::vector<Position> callers;
    Block *block;
    u64 *registers = nullptr;
    char *local;
    bool carry = false;

    struct Copy {
        char *to;
        std::string data;
        long group;
    };

    std::vector<Copy> copies;
    long copy_groups = 0;

    u64 get(const Operand &from) const { return registers[from.reg] + from.constant; }

    i128 get(const Operand &from, Type type) const { return extend(get(from), type); }

    bool holds(const Operand &predicate) const { return (get(predicate) & 1) != predicate.negated; }

    void set(const Operand &to, u64 value) { registers[to.reg] = value; }

    const Instruction &waiting_at() const { return position.next[-1]; }

    // The host's view of an address in the instruction's state space. Faults as a GPU would.
    char *reach(const Instruction &, u64 address, std::size_t bytes);
};

long double decode(u64 bits, Type);
u64 encode(long double value, Type);  // In the current rounding mode.

Handler control_handler(Instruction &);
Handler memory_handler(Instruction &);
Handler compare_handler(Instruction &);
Handler float_handler(Instruction &);
Handler integer_handler(Instruction &);
Handler warp_handler(Instruction &);
// Run the instruction at which this lane waits, unless some lane is yet to arrive.
bool try_warp_instruction(Thread *warp, int lanes, int lane);

// Pick an instruction's handler from a table by opcode.
inline Handler look_up(const std::map<std::string, Handler> &table, const Instruction &instruction)
{
    auto found = table.find(instruction.opcode);
    return found == table.end() ? nullptr : found->second;
}

}  // namespace ptx
