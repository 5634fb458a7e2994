// Moves, loads, stores and atomics. Every access is checked for its bounds and its alignment.
#include <algorithm>
#include <cmath>

#include "thread.h"

namespace ptx {
namespace {

// A generic address names its state space in its top bits.
constexpr u64 SHARED = 1ull << 60, LOCAL = 2ull << 60, PARAMETERS = 3ull << 60;

u64 window_of(const Instruction &instruction)
{
    if (instruction.has(Mod::shared))
        return SHARED;
    return instruction.has(Mod::local) ? LOCAL : instruction.has(Mod::param) ? PARAMETERS : 0;
}

char *within(const char *start, std::size_t size, u64 offset, std::size_t bytes)
{
    if (offset > size || bytes > size - offset)
        throw Fault{ILLEGAL_ADDRESS, "an access outside shared, local or parameter memory"};
    return const_cast<char *>(start) + offset;
}

char *reach_generic(Thread &thread, u64 address, std::size_t bytes)
{
    if (address % bytes)
        throw Fault{MISALIGNED_ADDRESS,
                    "a misaligned access of " + std::to_string(bytes) + " bytes"};
    Block &block = *thread.block;
    u64 window = address >> 60 << 60, offset = address - window;
    if (window == SHARED) {
        auto &memory = offset < DYNAMIC_SHARED ? block.static_shared : block.dynamic_shared;
        offset -= offset < DYNAMIC_SHARED ? 0 : DYNAMIC_SHARED;
        return within(memory.data(), memory.size(), offset, bytes);
    }
    if (window == PARAMETERS && offset >= KERNEL_PARAMETERS) {
        const std::string &memory = block.launch.parameters;
        return within(memory.data(), memory.size(), offset - KERNEL_PARAMETERS, bytes);
    }
    if (window == LOCAL || window == PARAMETERS)
        return within(thread.local, block.module.local_bytes, offset, bytes);
    if (!is_allocated(address, bytes))
        throw Fault{ILLEGAL_ADDRESS, "an access outside every allocation"};
    return (char *)address;
}

// A vector's elements, or the one operand.
std::pair<const Operand *, std::size_t> elements(const Operand &operand)
{
    if (operand.list.empty())
        return {&operand, 1};
    return {operand.list.data(), operand.list.size()};
}

u64 peek(const char *from, Type type)
{
    u64 bits = 0;
    memcpy(&bits, from, type.bytes());
    return extend(bits, type);
}

void load(Thread &thread, const Instruction &instruction)
{
    Type type = instruction.types[0];
    auto [targets, count] = elements(instruction.operands[0]);
    char *from =
        thread.reach(instruction, thread.get(instruction.operands[1]), count * type.bytes());
    for (std::size_t index = 0; index < count; index++)
        thread.set(targets[index], peek(from + index * type.bytes(), type));
}

void store(Thread &thread, const Instruction &instruction)
{
    std::size_t bytes = instruction.types[0].bytes();
    auto [values, count] = elements(instruction.operands[1]);
    char *to = thread.reach(instruction, thread.get(instruction.operands[0]), count * bytes);
    for (std::size_t index = 0; index < count; index++) {
        u64 value = thread.get(values[index]);
        memcpy(to + index * bytes, &value, bytes);
    }
}

void move(Thread &thread, const Instruction &instruction)
{
    thread.set(instruction.operands[0], thread.get(instruction.operands[1]));
}

void repack(Thread &thread, const Instruction &instruction)
{
    auto [targets, target_count] = elements(instruction.operands[0]);
    auto [parts, part_count] = elements(instruction.operands[1]);
    int bits = instruction.types[0].bits;
    u64 whole = 0;
    for (std::size_t index = 0; index < part_count; index++)
        whole |= u64(thread.get(parts[index], {'b', int(bits / part_count)}))
                 << index * bits / part_count;
    for (std::size_t index = 0; index < target_count; index++)
        thread.set(targets[index], whole >> index * bits / target_count);
}

void convert_address(Thread &thread, const Instruction &instruction)
{
    u64 address = thread.get(instruction.operands[1]), window = window_of(instruction);
    thread.set(instruction.operands[0],
               instruction.has(Mod::to) ? address - window : address + window);
}

// The target is garbage from the start of a copy until the wait for its group.
void start_copy(Thread &thread, const Instruction &instruction)
{
    const auto &operands = instruction.operands;
    unsigned bytes = thread.get(operands[2]), given = thread.get(operands.back());
    char *to = thread.reach(instruction, thread.get(operands[0]), bytes);
    std::string data(given ? reach_generic(thread, thread.get(operands[1]), bytes) : "", given);
    data.resize(bytes);
    memset(to, GARBAGE, bytes);
    thread.copies.push_back({to, data, thread.copy_groups});
}

void copy_async(Thread &thread, const Instruction &instruction)
{
    if (instruction.operands.size() >= 3)
        return start_copy(thread, instruction);
    bool is_wait = instruction.has("wait_group");
    thread.copy_groups += !is_wait;
    if (instruction.has("commit_group"))
        return;
    long left_pending = is_wait ? thread.get(instruction.operands[0]) : 0;
    std::erase_if(thread.copies, [&](const Thread::Copy &copy) {
        bool is_due = copy.group < thread.copy_groups - left_pending;
        if (is_due)
            copy.data.copy(copy.to, copy.data.size());
        return is_due;
    });
}

u64 add_floats(const Instruction &instruction, u64 a, u64 b)
{
    Type type = instruction.types[0], lane{type.kind, type.bits};
    bool flushes = type.bits == 32 && !instruction.has(Mod::shared);
    auto flush = [&](long double x) {
        return flushes && fabsl(x) < 0x1p-126 ? copysignl(0, x) : x;
    };
    u64 sum = 0;
    for (int shift = 0; shift < type.bits * type.lanes; shift += type.bits) {
        long double x = flush(decode(a >> shift, lane)), y = flush(decode(b >> shift, lane));
        sum |= encode(type.bits == 64 ? double(x) + double(y) : flush(x + y), lane) << shift;
    }
    return sum;
}

using Update = i128 (*)(i128 old, i128 b, i128 c);
const std::pair<const char *, Update> UPDATES[] = {
    {"add", [](i128 old, i128 b, i128) { return old + b; }},
    {"and", [](i128 old, i128 b, i128) { return old & b; }},
    {"or", [](i128 old, i128 b, i128) { return old | b; }},
    {"xor", [](i128 old, i128 b, i128) { return old ^ b; }},
    {"min", [](i128 old, i128 b, i128) { return std::min(old, b); }},
    {"max", [](i128 old, i128 b, i128) { return std::max(old, b); }},
    {"exch", [](i128, i128 b, i128) { return b; }},
    {"cas", [](i128 old, i128 b, i128 c) { return old == b ? c : old; }},
    {"inc", [](i128 old, i128 b, i128) { return old >= b ? 0 : old + 1; }},
    {"dec", [](i128 old, i128 b, i128) { return old == 0 || old > b ? b : old - 1; }},
};

void atomic(Thread &thread, const Instruction &instruction)
{
    Type type = instruction.types[0];
    bool returns = instruction.opcode[0] == 'a';
    const Operand *operands = &instruction.operands[returns];
    char *cell = thread.reach(instruction, thread.get(operands[0]), type.bytes());
    i128 old = extend(peek(cell, type), type), b = thread.get(operands[1], type);
    i128 c = thread.get(instruction.operands.back(), type);
    u64 updated = type.is_float() ? add_floats(instruction, old, b)
                                  : UPDATES[instruction.variant].second(old, b, c);
    memcpy(cell, &updated, type.bytes());
    if (returns)
        thread.set(instruction.operands[0], old);
}

// Of its operations, only stores and sums of integers are known.
void multimem(Thread &thread, const Instruction &instruction)
{
    Type type = instruction.types[0];
    bool loads = instruction.has("ld_reduce"), stores = instruction.has("st");
    if (type.is_float() || !(stores || instruction.has("add")))
        throw Unsupported("this form of multimem");
    u64 address = thread.get(instruction.operands[loads]), sum = 0;
    thread.reach(instruction, address, type.bytes());
    for (char *cell : replicas_of(address)) {
        u64 old = peek(cell, type);
        u64 updated = loads ? old : thread.get(instruction.operands[1]) + (stores ? 0 : old);
        memcpy(cell, &updated, type.bytes());
        sum += old;
    }
    if (loads)
        thread.set(instruction.operands[0], extend(sum, type));
}

}  // namespace

char *Thread::reach(const Instruction &instruction, u64 address, std::size_t bytes)
{
    u64 window = window_of(instruction);
    return reach_generic(*this, window ? window + std::uint32_t(address) : address, bytes);
}

Handler memory_handler(Instruction &instruction)
{
    static const std::map<std::string, Handler> table{
        {"ld", load},
        {"ldu", load},
        {"st", store},
        {"mov", move},
        {"cvta", convert_address},
        {"cp", copy_async},
        {"atom", atomic},
        {"red", atomic},
        {"multimem", multimem},
    };
    Handler handler = look_up(table, instruction);
    if (handler == move &&
        instruction.operands[0].list.size() + instruction.operands[1].list.size())
        return repack;
    while (handler == atomic && !instruction.has(UPDATES[instruction.variant].first))
        instruction.variant++;
    return handler;
}

}  // namespace ptx
