// Instructions that the lanes of a warp run together, with the layouts of the PTX ISA.
#include <algorithm>
#include <cstdio>

#include "thread.h"

namespace ptx {
namespace {

// The lanes that take part. Results are kept back until every lane has read its inputs.
struct Warp {
    Thread *threads;
    std::uint32_t mask;
    const Instruction &instruction;

    struct Result {
        int lane;
        const Operand *target;
        u64 value;
    };

    std::vector<Result> results;

    bool includes(int lane) const { return mask >> lane & 1; }

    const Operand &operand(int lane, int index) const
    {
        return threads[lane].waiting_at().operands[index];
    }

    i128 get(int lane, int index, Type type = {'u', 32}) const
    {
        return threads[lane].get(operand(lane, index), type);
    }

    void set(int lane, const Operand &target, u64 value)
    {
        results.push_back({lane, &target, value});
    }
};

void shuffle(Warp &warp, int lane)
{
    const Instruction &in = warp.instruction;
    int step = warp.get(lane, 2) & 31, clamp = warp.get(lane, 3) & 31,
        segment = warp.get(lane, 3) >> 8 & 31;
    int first = lane & segment, last = first | (clamp & ~segment);
    int source = in.has(Mod::up)     ? lane - step
                 : in.has(Mod::down) ? lane + step
                 : in.has(Mod::bfly) ? lane ^ step
                                     : first | (step & ~segment);
    bool is_valid = in.has(Mod::up) ? source >= last : source <= last;
    source = is_valid ? source : lane;
    const Operand &target = warp.operand(lane, 0);
    warp.set(lane, target, warp.includes(source) ? warp.get(source, 1) : 0xdeadbeef);
    if (!target.list.empty())
        warp.set(lane, target.list[1], is_valid);
}

template <class Test> std::uint32_t lanes_where(const Warp &warp, Test test)
{
    std::uint32_t found = 0;
    for (int lane = 0; lane < 32; lane++)
        found |= std::uint32_t(warp.includes(lane) && test(lane)) << lane;
    return found;
}

void vote(Warp &warp, int lane)
{
    const Instruction &in = warp.instruction;
    auto votes = lanes_where(
        warp, [&](int other) { return warp.threads[other].holds(warp.operand(other, 1)); });
    bool all = votes == warp.mask;
    u64 outcome = in.has(Mod::all) ? all : in.has(Mod::any) ? votes != 0 : all || !votes;
    warp.set(lane, warp.operand(lane, 0), in.has(Mod::ballot) ? votes : outcome);
}

void match(Warp &warp, int lane)
{
    Type type = warp.instruction.types[0];
    auto same = lanes_where(
        warp, [&](int other) { return warp.get(other, 1, type) == warp.get(lane, 1, type); });
    const Operand &target = warp.operand(lane, 0);
    warp.set(lane, target, warp.instruction.has(Mod::any) || same == warp.mask ? same : 0);
    if (!target.list.empty())
        warp.set(lane, target.list[1], same == warp.mask);
}

void reduce(Warp &warp, int lane)
{
    const Instruction &in = warp.instruction;
    i128 total = warp.get(lane, 1, in.types[0]);
    for (int other = 0; other < 32; other++) {
        if (other == lane || !warp.includes(other))
            continue;
        i128 value = warp.get(other, 1, in.types[0]);
        total = in.has("add")   ? total + value
                : in.has("min") ? std::min(total, value)
                : in.has("max") ? std::max(total, value)
                : in.has("and") ? total & value
                : in.has("or")  ? total | value
                                : total ^ value;
    }
    warp.set(lane, warp.operand(lane, 0), total);
}

void load_matrices(Warp &warp, int lane)
{
    const auto &targets = warp.operand(lane, 0).list;
    for (std::size_t matrix = 0; matrix < targets.size(); matrix++) {
        std::uint16_t pair[2];
        for (int half = 0; half < 2; half++) {
            int row = lane / 4, column = lane % 4 * 2 + half;
            if (warp.instruction.has(Mod::trans))
                std::swap(row, column);
            u64 address = warp.get(8 * matrix + row, 1, {'u', 64});
            memcpy(&pair[half],
                   warp.threads[lane].reach(warp.instruction, address, 16) + 2 * column, 2);
        }
        warp.set(lane, targets[matrix], std::uint32_t(pair[1]) << 16 | pair[0]);
    }
}

// Element k of a row of A (operand 1) or of a column of B (operand 2).
long double factor(const Warp &warp, int index, int line, int k, int lines)
{
    Type type = warp.instruction.types[index];
    int per_word = 32 / type.bits, lane = line % 8 * 4 + k / per_word % 4;
    int word = k / (4 * per_word) * (lines / 8) + line / 8;
    u64 bits =
        warp.threads[lane].get(warp.operand(lane, index).list[word]) >> k % per_word * type.bits;
    return type.is_float() ? decode(bits, type) : extend(bits, type);
}

void multiply_matrices(Warp &warp, int lane)
{
    int m = 0, n = 0, depth = 0;
    for (const std::string &word : warp.instruction.words)
        sscanf(word.c_str(), "m%dn%dk%d", &m, &n, &depth);
    Type type = warp.instruction.types[0];
    if (type.bits != 32 || warp.instruction.types.size() != 4 || depth < 8)
        throw Unsupported("this form of mma");
    const auto &targets = warp.operand(lane, 0).list;
    for (std::size_t index = 0; index < targets.size(); index++) {
        int row = lane / 4 + index / 2 * 8, column = lane % 4 * 2 + index % 2;
        u64 start = warp.threads[lane].get(warp.operand(lane, 3).list[index]);
        long double sum = type.is_float() ? decode(start, type) : extend(start, type);
        for (int k = 0; k < depth; k++)
            sum += factor(warp, 1, row, k, m) * factor(warp, 2, column, k, n);
        warp.set(lane, targets[index],
                 type.is_float() ? encode(sum, type) : u64(std::int64_t(sum)));
    }
}

struct Collective {
    const char *opcode;
    void (*run)(Warp &, int lane);
    bool has_mask;
};

const Collective COLLECTIVES[] = {
    {"shfl", shuffle, true},
    {"vote", vote, true},
    {"match", match, true},
    {"redux", reduce, true},
    {"bar", [](Warp &, int) {}, true},
    {"ldmatrix", load_matrices, false},
    {"mma", multiply_matrices, false},
};

void wait_for_warp(Thread &thread, const Instruction &)
{
    thread.state = Thread::AT_WARP_INSTRUCTION;
}

}  // namespace

bool try_warp_instruction(Thread *threads, int lanes, int lane)
{
    const Instruction &instruction = threads[lane].waiting_at();
    const Collective &collective = COLLECTIVES[instruction.variant];
    std::uint32_t named =
        collective.has_mask ? threads[lane].get(instruction.operands.back()) : ~0u;
    Warp warp{threads, 0, instruction};
    for (int other = lanes - 1; other >= 0; other--) {
        const Thread &thread = threads[other];
        if (!(named >> other & 1) || thread.state == Thread::DONE)
            continue;
        if (thread.state != Thread::AT_WARP_INSTRUCTION ||
            thread.waiting_at().variant != instruction.variant)
            return false;
        warp.mask |= 1u << other;
    }
    if (!warp.includes(lane) || (!collective.has_mask && warp.mask != ~0u))
        throw Fault{LAUNCH_FAILED, "a lane is missing from " + instruction.opcode};
    for (int other = 0; other < lanes; other++)
        if (warp.includes(other)) {
            collective.run(warp, other);
            threads[other].state = Thread::RUNNING;
        }
    for (const auto &result : warp.results)
        threads[result.lane].set(*result.target, result.value);
    return true;
}

Handler warp_handler(Instruction &instruction)
{
    if (instruction.opcode == "bar" && !instruction.has(Mod::warp))
        return nullptr;
    for (const Collective &collective : COLLECTIVES)
        if (instruction.opcode == collective.opcode) {
            instruction.variant = &collective - COLLECTIVES;
            return wait_for_warp;
        }
    return nullptr;
}

}  // namespace ptx
