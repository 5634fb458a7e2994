// Floating-point arithmetic and conversions. Approximate instructions give the nearest value.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "thread.h"

namespace ptx {
namespace {

template <class To, class From> To bit_cast(From from)
{
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

class Rounding {
  public:
    explicit Rounding(const Instruction &in)
        : mode(in.has(Mod::rz) || in.has(Mod::rzi)   ? FE_TOWARDZERO
               : in.has(Mod::rm) || in.has(Mod::rmi) ? FE_DOWNWARD
               : in.has(Mod::rp) || in.has(Mod::rpi) ? FE_UPWARD
                                                     : FE_TONEAREST)
    {
        if (mode != FE_TONEAREST)
            fesetround(mode);
    }

    ~Rounding()
    {
        if (mode != FE_TONEAREST)
            fesetround(FE_TONEAREST);
    }

  private:
    int mode;
};

int fraction_bits(Type type)
{
    return type.bits == 64 ? 52 : type.bits == 32 ? 23 : type.kind == 'f' ? 10 : 7;
}

u64 sign_bit(Type type) { return u64(1) << (type.bits - 1); }

int bias(Type type) { return (1 << (type.bits - fraction_bits(type) - 2)) - 1; }

u64 flushed(const Instruction &instruction, u64 bits, Type type)
{
    if (!instruction.has(Mod::ftz) || (bits & (sign_bit(type) - 1)) >> fraction_bits(type))
        return bits;
    return bits & sign_bit(type);
}

u64 encode_16_bits(long double value, Type type)
{
    int fraction = fraction_bits(type), least = 1 - bias(type);
    u64 sign = std::signbit(value) ? 0x8000 : 0, infinity = u64(2 * bias(type) + 1) << fraction;
    if (std::isinf(value))
        return sign | infinity;
    int exponent = std::max(ilogbl(value), least);
    u64 bits =
        (u64(exponent - least) << fraction) + u64(fabsl(rintl(ldexpl(value, fraction - exponent))));
    int mode = fegetround();
    bool overflows = mode == FE_TONEAREST || mode == (sign ? FE_DOWNWARD : FE_UPWARD);
    return sign | std::min(bits, infinity - !overflows);
}

template <class Real> Real limited(const Instruction &instruction, Real value)
{
    if (instruction.has(Mod::sat))
        return value > 0 ? std::min<Real>(value, 1) : 0;
    return instruction.has(Mod::relu) && value < 0 ? 0 : value;
}

template <class Real> Real extreme(const Instruction &instruction, Real a, Real b, bool is_max)
{
    if (std::isnan(a) || std::isnan(b))
        return instruction.has(Mod::NaN) ? NAN : std::isnan(a) ? b : a;
    return (a == b ? std::signbit(a) : a < b) == is_max ? b : a;
}

#define FLOAT_RULES(X)                                                                             \
    X(add, a + b)                                                                                  \
    X(sub, a - b)                                                                                  \
    X(mul, (a) * b)                                                                                \
    X(div, a / b)                                                                                  \
    X(rcp, 1 / a)                                                                                  \
    X(fma, std::fma(a, b, c))                                                                      \
    X(mad, std::fma(a, b, c))                                                                      \
    X(abs, std::abs(a))                                                                            \
    X(neg, -a)                                                                                     \
    X(min, extreme(in, a, b, false))                                                               \
    X(max, extreme(in, a, b, true))                                                                \
    X(sqrt, std::sqrt(a))                                                                          \
    X(rsqrt, 1 / sqrtl(a))                                                                         \
    X(copysign, std::copysign(b, a))                                                               \
    X(sin, sin(double(a)))                                                                         \
    X(cos, cos(double(a)))                                                                         \
    X(tanh, tanh(double(a)))                                                                       \
    X(lg2, log2(double(a)))                                                                        \
    X(ex2, exp2(double(a)))

#define X(name, value) name##_rule,

enum Rule { FLOAT_RULES(X) };

#undef X

// Not inlined, so that the compiler cannot move the arithmetic past a change of rounding mode.
template <class Real> [[gnu::noinline]] Real evaluate(const Instruction &in, Real a, Real b, Real c)
{
    switch (in.variant) {
#define X(name, value)                                                                             \
    case name##_rule:                                                                              \
        return limited<Real>(in, value);
        FLOAT_RULES(X)
#undef X
    }
    __builtin_unreachable();
}

u64 evaluate_bits(const Instruction &in, const u64 (&x)[3], Type type)
{
    if (type.bits == 64)
        return bit_cast<u64>(
            evaluate(in, bit_cast<double>(x[0]), bit_cast<double>(x[1]), bit_cast<double>(x[2])));
    if (type.bits == 16)
        return encode(evaluate(in, decode(x[0], type), decode(x[1], type), decode(x[2], type)),
                      type);
    float result =
        evaluate(in, bit_cast<float>(x[0]), bit_cast<float>(x[1]), bit_cast<float>(x[2]));
    return std::isnan(result) ? 0x7fffffff : bit_cast<std::uint32_t>(result);
}

void arithmetic(Thread &thread, const Instruction &instruction)
{
    Rounding rounding(instruction);
    Type type = instruction.types[0];
    u64 result = 0, inputs[3] = {};
    for (int shift = 0; shift < type.bits * type.lanes; shift += type.bits) {
        for (std::size_t index = 1; index < instruction.operands.size(); index++)
            inputs[index - 1] =
                flushed(instruction, thread.get(instruction.operands[index]) >> shift, type);
        result |= flushed(instruction, evaluate_bits(instruction, inputs, type), type) << shift;
    }
    thread.set(instruction.operands[0], result);
}

i128 saturate(i128 value, Type type)
{
    i128 span = i128(1) << type.bits, least = type.kind == 's' ? -span / 2 : 0;
    return std::clamp(value, least, least + span - 1);
}

u64 convert_one(const Instruction &in, u64 bits, Type to, Type from)
{
    if (!from.is_float()) {
        i128 value = extend(bits, from);
        if (to.is_float())
            return encode(limited<long double>(in, value), to);
        return extend(in.has(Mod::sat) ? saturate(value, to) : value, to);
    }
    long double value = decode(from.bits == 32 ? flushed(in, bits, from) : bits, from);
    if (in.has(Mod::rni) || in.has(Mod::rzi) || in.has(Mod::rmi) || in.has(Mod::rpi))
        value = rintl(value);
    if (to.is_float()) {
        u64 result = encode(limited(in, value), to);
        return to.bits == 32 ? flushed(in, result, to) : result;
    }
    if (std::isnan(value))  // PTX ISA, cvt: zero, but for the 64-bit cases.
        return from.bits == 64 || to.bits == 64 ? sign_bit(to) : 0;
    return saturate(std::clamp(value, -0x1p100L, 0x1p100L), to);
}

void convert(Thread &thread, const Instruction &instruction)
{
    Rounding rounding(instruction);
    Type to{instruction.types[0].kind, instruction.types[0].bits}, from = instruction.types[1];
    u64 result = convert_one(instruction, thread.get(instruction.operands[1]), to, from);
    if (instruction.types[0].lanes == 2)
        result =
            result << 16 | convert_one(instruction, thread.get(instruction.operands[2]), to, from);
    thread.set(instruction.operands[0], result);
}

}  // namespace

long double decode(u64 bits, Type type)
{
    if (type.bits == 64)
        return bit_cast<double>(bits);
    if (type.bits == 32 || type.kind == 'g')
        return bit_cast<float>(bits << (32 - type.bits));
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31
                     ? (fraction ? NAN : INFINITY)
                     : ldexpf(fraction + (exponent ? 1024 : 0), std::max(exponent, 1) - 25);
    return bits & 0x8000 ? -size : size;
}

[[gnu::noinline]] u64 encode(long double value, Type type)
{
    if (std::isnan(value))
        return sign_bit(type) - 1;
    if (type.bits == 16)
        return encode_16_bits(value, type);
    return type.bits == 64 ? bit_cast<u64>(double(value)) : bit_cast<std::uint32_t>(float(value));
}

Handler float_handler(Instruction &instruction)
{
#define X(name, value) {#name, name##_rule},
    static const std::map<std::string, Rule> rules { FLOAT_RULES(X) };
#undef X
    if (instruction.opcode == "cvt")
        return instruction.types.size() == 2 && !instruction.has(Mod::satfinite) ? convert
                                                                                 : nullptr;
    auto rule = rules.find(instruction.opcode);
    if (rule == rules.end() || !instruction.types[0].is_float())
        return nullptr;
    instruction.variant = rule->second;
    return arithmetic;
}

}  // namespace ptx
