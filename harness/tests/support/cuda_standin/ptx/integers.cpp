// Integer and bit instructions, worked out in 128 bits so that nothing overflows on the way.
#include <algorithm>

#include "thread.h"

namespace ptx {
namespace {

constexpr Type U32{'u', 32};

struct Inputs {
    Thread &thread;
    const Instruction &instruction;
    Type type = instruction.types[0];

    i128 as(int index, Type other) const { return thread.get(instruction.operands[index], other); }

    i128 operator[](int index) const { return as(index, type); }

    bool has(Mod modifier) const { return instruction.has(modifier); }

    int amount(int index, int most) const { return std::min<i128>(as(index, U32), most); }
};

i128 product(const Inputs &in)
{
    i128 whole = (unsigned __int128)in[1] * in[2];
    return in.has(Mod::hi) ? whole >> in.type.bits : whole;
}

// Add, with the carry flag or saturation where the instruction asks for them.
i128 sum(const Inputs &in, i128 a, i128 b, int sign, bool takes_carry)
{
    int carry = takes_carry && in.thread.carry;
    if (in.has(Mod::cc)) {
        Type plain{'u', in.type.bits};
        in.thread.carry = (extend(a, plain) + sign * (extend(b, plain) + carry)) >> plain.bits;
    }
    i128 exact = a + sign * (b + carry);
    return in.has(Mod::sat) ? std::clamp<i128>(exact, INT32_MIN, INT32_MAX) : exact;
}

i128 multiply_add(const Inputs &in, bool takes_carry)
{
    Type wide{in.type.kind, in.type.bits * (in.has(Mod::wide) ? 2 : 1)};
    return sum(in, product(in), in.as(3, wide), 1, takes_carry);
}

i128 product24(const Inputs &in)
{
    Type narrow{in.type.kind, 24};
    return in.as(1, narrow) * in.as(2, narrow) >> (in.has(Mod::hi) ? 16 : 0);
}

i128 rectified(const Inputs &in, i128 value) { return in.has(Mod::relu) && value < 0 ? 0 : value; }

int bit_length(u64 value) { return value ? 64 - __builtin_clzll(value) : 0; }

i128 find_bit(const Inputs &in)
{
    int length = bit_length(in[1] < 0 ? ~in[1] : in[1]);
    return length && in.has(Mod::shiftamt) ? in.type.bits - length : length - 1;
}

i128 reverse_bits(const Inputs &in)
{
    u64 reversed = 0;
    for (int bit = 0; bit < in.type.bits; bit++)
        reversed = reversed << 1 | (in[1] >> bit & 1);
    return reversed;
}

i128 extract_bits(const Inputs &in)
{
    int start = std::min<int>(in[2] & 255, 64), length = std::min<int>(in[3] & 255, 64);
    return length ? extend(in[1] >> start, {in.type.kind, length}) : 0;
}

i128 insert_bits(const Inputs &in)
{
    int start = std::min<int>(in[3] & 255, 64), length = std::min<int>(in[4] & 255, 64);
    i128 mask = ((i128(1) << length) - 1) << start;
    return (in[2] & ~mask) | (in[1] << start & mask);
}

i128 funnel_shift(const Inputs &in)
{
    int amount = in.has(Mod::wrap) ? in[3] & 31 : in.amount(3, 32);
    return (in[2] << 32 | in[1]) >> (in.has(Mod::l) ? 32 - amount : amount);
}

i128 permute_bytes(const Inputs &in)
{
    u64 bytes = in[2] << 32 | in[1], result = 0;
    for (int index = 0; index < 4; index++) {
        int selector = in[3] >> 4 * index & 15;
        u64 byte = bytes >> 8 * (selector & 7) & 255;
        result |= (selector & 8 ? (byte >> 7) * 255 : byte) << 8 * index;
    }
    return result;
}

i128 look_up_bits(const Inputs &in)
{
    i128 result = 0;
    for (int row = 0; row < 8; row++)
        if (in[4] >> row & 1)
            result |= (row & 4 ? in[1] : ~in[1]) & (row & 2 ? in[2] : ~in[2]) &
                      (row & 1 ? in[3] : ~in[3]);
    return result;
}

i128 dot(const Inputs &in, int count)
{
    Type a{in.type.kind, 32 / count}, b{in.instruction.types[1].kind, 8};
    i128 total = in[3], bytes = in[2] >> (in.has(Mod::hi) ? 16 : 0);
    for (int index = 0; index < count; index++)
        total += extend(in[1] >> a.bits * index, a) * extend(bytes >> 8 * index, b);
    return total;
}

// The plain form only: unsigned bytes, with no selector and no accumulation.
i128 byte_distances(const Inputs &in)
{
    if (in.instruction.words != std::vector<std::string>(3, "u32"))
        throw Unsupported("this form of vabsdiff4");
    i128 result = 0;
    for (int shift = 0; shift < 32; shift += 8)
        result |= i128(abs(int(in[1] >> shift & 255) - int(in[2] >> shift & 255))) << shift;
    return result;
}

#define RULE(opcode, value)                                                                        \
    {opcode, [](Thread &thread, const Instruction &instruction) {                                  \
         Inputs in{thread, instruction};                                                           \
         thread.set(instruction.operands[0], value);                                               \
     }}

const std::map<std::string, Handler> RULES{
    RULE("add", sum(in, in[1], in[2], 1, false)),
    RULE("addc", sum(in, in[1], in[2], 1, true)),
    RULE("sub", sum(in, in[1], in[2], -1, false)),
    RULE("subc", sum(in, in[1], in[2], -1, true)),
    RULE("mul", product(in)),
    RULE("mad", multiply_add(in, false)),
    RULE("madc", multiply_add(in, true)),
    RULE("mul24", product24(in)),
    RULE("mad24", product24(in) + in[3]),
    RULE("div", in[2] ? in[1] / in[2] : -1),
    RULE("rem", in[2] ? in[1] % in[2] : -1),
    RULE("sad", std::max(in[1] - in[2], in[2] - in[1]) + in[3]),
    RULE("abs", std::max(in[1], -in[1])),
    RULE("neg", -in[1]),
    RULE("min", rectified(in, std::min(in[1], in[2]))),
    RULE("max", rectified(in, std::max(in[1], in[2]))),
    RULE("and", in[1] & in[2]),
    RULE("or", in[1] | in[2]),
    RULE("xor", in[1] ^ in[2]),
    RULE("not", ~in[1]),
    RULE("cnot", !in[1]),
    RULE("shl", in[1] << in.amount(2, 64)),
    RULE("shr", in[1] >> in.amount(2, 64)),
    RULE("shf", funnel_shift(in)),
    RULE("popc", __builtin_popcountll(in[1])),
    RULE("clz", in.type.bits - bit_length(in[1])),
    RULE("bfind", find_bit(in)),
    RULE("brev", reverse_bits(in)),
    RULE("bfe", extract_bits(in)),
    RULE("bfi", insert_bits(in)),
    RULE("prmt", permute_bytes(in)),
    RULE("lop3", look_up_bits(in)),
    RULE("vabsdiff4", byte_distances(in)),
    RULE("dp4a", dot(in, 4)),
    RULE("dp2a", dot(in, 2)),
};

// Sums and extremes of two 16-bit lanes.
void on_pairs(Thread &thread, const Instruction &instruction)
{
    Type lane{instruction.types[0].kind, 16};
    u64 result = 0;
    for (int shift : {0, 16}) {
        i128 a = extend(thread.get(instruction.operands[1]) >> shift, lane);
        i128 b = extend(thread.get(instruction.operands[2]) >> shift, lane);
        i128 value = instruction.opcode == "add"                ? a + b
                     : (instruction.opcode == "max") == (a < b) ? b
                                                                : a;
        result |= u64(instruction.has(Mod::relu) && value < 0 ? 0 : value & 0xffff) << shift;
    }
    thread.set(instruction.operands[0], result);
}

}  // namespace

Handler integer_handler(Instruction &instruction)
{
    if (instruction.types.empty() || instruction.types[0].is_float())
        return nullptr;
    if (instruction.types[0].lanes == 2)
        return look_up({{"add", on_pairs}, {"min", on_pairs}, {"max", on_pairs}}, instruction);
    return look_up(RULES, instruction);
}

}  // namespace ptx
