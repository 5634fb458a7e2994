// Comparisons and selections.
#include <cmath>

#include "thread.h"

namespace ptx {
namespace {

// A comparison is the set of relations for which it holds, with how it joins a further predicate.
enum { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8, AND = 16, OR = 32, XOR = 64 };

const std::map<std::string, int> WORDS{
    {"eq", EQUAL},
    {"ne", LESS | GREATER},
    {"lt", LESS},
    {"le", LESS | EQUAL},
    {"gt", GREATER},
    {"ge", GREATER | EQUAL},
    {"lo", LESS},
    {"ls", LESS | EQUAL},
    {"hi", GREATER},
    {"hs", GREATER | EQUAL},
    {"num", LESS | EQUAL | GREATER},
    {"nan", UNORDERED},
    {"and", AND},
    {"or", OR},
    {"xor", XOR},
};

template <class Number> int relation(Number a, Number b)
{
    return a < b ? LESS : a == b ? EQUAL : a > b ? GREATER : UNORDERED;
}

bool holds(Thread &thread, const Instruction &instruction, int lane)
{
    Type type = instruction.types.back();
    u64 a = thread.get(instruction.operands[1]), b = thread.get(instruction.operands[2]);
    if (!type.is_float())
        return instruction.variant & relation(extend(a, type), extend(b, type));
    auto read = [&](u64 bits) {
        long double value = decode(bits >> lane * type.bits, type);
        return instruction.has(Mod::ftz) && fabsl(value) < 0x1p-126 ? 0 : value;
    };
    return instruction.variant & relation(read(a), read(b));
}

bool joined(Thread &thread, const Instruction &instruction, bool outcome)
{
    if (instruction.variant < AND)
        return outcome;
    bool other = thread.holds(instruction.operands[3]);
    return instruction.variant & AND  ? outcome && other
           : instruction.variant & OR ? outcome || other
                                      : outcome != other;
}

void set_predicate(Thread &thread, const Instruction &instruction)
{
    const Operand &target = instruction.operands[0];
    bool first = holds(thread, instruction, 0), result = joined(thread, instruction, first);
    if (!target.list.empty()) {
        bool second = instruction.types[0].lanes == 2 ? holds(thread, instruction, 1) : !first;
        thread.set(target.list[1], joined(thread, instruction, second));
    }
    thread.set(target, result);
}

void set_value(Thread &thread, const Instruction &instruction)
{
    int lanes = instruction.types[1].lanes;
    Type type{instruction.types[0].kind, lanes == 2 ? 16 : instruction.types[0].bits};
    u64 truth = type.is_float() ? encode(1, type) : extend(-1, {'u', type.bits}), result = 0;
    for (int lane = 0; lane < lanes; lane++)
        if (joined(thread, instruction, holds(thread, instruction, lane)))
            result |= truth << 16 * lane;
    thread.set(instruction.operands[0], result);
}

void select(Thread &thread, const Instruction &instruction)
{
    const auto &operands = instruction.operands;
    thread.set(operands[0], thread.get(operands[thread.holds(operands[3]) ? 1 : 2]));
}

void test_class(Thread &thread, const Instruction &instruction)
{
    long double value = decode(thread.get(instruction.operands[1]), instruction.types[0]);
    bool is_tiny =
        value != 0 && fabsl(value) < (instruction.types[0].bits == 32 ? 0x1p-126 : 0x1p-1022);
    const std::map<std::string, bool> classes{
        {"finite", std::isfinite(value)},
        {"infinite", std::isinf(value)},
        {"number", !std::isnan(value)},
        {"notanumber", std::isnan(value)},
        {"normal", std::isfinite(value) && !is_tiny},
        {"subnormal", is_tiny},
    };
    thread.set(instruction.operands[0], classes.at(instruction.words[0]));
}

}  // namespace

Handler compare_handler(Instruction &instruction)
{
    static const std::map<std::string, Handler> table{
        {"setp", set_predicate},
        {"set", set_value},
        {"selp", select},
        {"testp", test_class},
    };
    Handler handler = look_up(table, instruction);
    for (const std::string &word : handler ? instruction.words : std::vector<std::string>{}) {
        bool or_unordered = word.size() == 3 && word[2] == 'u';
        if (auto found = WORDS.find(word.substr(0, word.size() - or_unordered));
            found != WORDS.end())
            instruction.variant |= found->second | (or_unordered ? UNORDERED : 0);
    }
    return handler;
}

}  // namespace ptx
